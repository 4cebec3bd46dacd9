package manifest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/manifest"
)

func folder(t testing.TB, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	for name, text := range files {
		Write(t, filepath.Join(root, name), text)
	}
	return root
}

// read gives each object as "name@place", or the errors, with paths relative to the folder.
func read(t *testing.T, files map[string]string) string {
	t.Helper()
	root := folder(t, files)
	bundle, err := manifest.Read(t.Context(), manifest.Source{Paths: []string{root}}, manifest.Options{Namespace: "default"})
	text := fmt.Sprint(err)
	if err == nil {
		var names []string
		for _, object := range bundle.Objects {
			names = append(names, object.GetName()+"@"+object.Place())
		}
		text = strings.Join(names, " ")
	}
	return strings.ReplaceAll(text, root+string(filepath.Separator), "")
}

func content(t *testing.T, text string) string {
	t.Helper()
	bundle, err := manifest.Read(t.Context(), manifest.Source{Text: []byte(text)}, manifest.Options{})
	Check(t, err)
	return string(kube.JSON(bundle.Objects[0].Object))
}

const head = "apiVersion: v1\nkind: ConfigMap\n"

func flow(name string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}"
}

func asJSON(name string) string {
	return `{"apiVersion": "v1",` + "\n\t" + `"kind": "ConfigMap", "metadata": {"name": "` + name + `"}, ` +
		`"data": {"url": "a\/b \ud83d\ude00"}}`
}

var shapes = map[string]struct{ text, want string }{
	"list": {
		"apiVersion: v1\nkind: List\nitems:\n- " + flow("a") + "\n- kind: List\n  items:\n  - " + flow("b"),
		"a@f.yaml:4 b@f.yaml:7",
	},
	"typed list": {
		"apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: a}",
		"a@f.yaml:4",
	},
	"empty list": {
		"apiVersion: v1\nkind: List\nitems: null",
		"",
	},
	"not a list": {
		"apiVersion: a.example/v1\nkind: AllowList\nmetadata: {name: a}\nitems: [1]",
		"a@f.yaml:1",
	},
	"json stream": {
		asJSON("a") + "\n" + asJSON("b") + asJSON("c"),
		"a@f.yaml:1 b@f.yaml:3 c@f.yaml:4",
	},
	"flow style": {
		flow("a"),
		"a@f.yaml:1",
	},
	"markers": {
		"%YAML 1.2\n--- # note\n# nothing\n---\n" + flow("a") + "\n...\n--- " + flow("b") + "\n---\n",
		"a@f.yaml:5 b@f.yaml:7",
	},
	"block scalar": {
		head + "metadata: {name: a}\ndata:\n  x: |\n    ---\n    kind: Other\n",
		"a@f.yaml:1",
	},
	"twice": {
		flow("a") + "\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default}}",
		"f.yaml:3: ConfigMap default/a is already defined at f.yaml:1",
	},
	"duplicate key": {
		"---\n" + head + "metadata:\n  name: a\n  name: b",
		`f.yaml:6: key "name" is given twice`,
	},
	"json twice": {
		"{\"kind\": \"A\",\n\"kind\": \"B\"}",
		`f.yaml:2: key "kind" is given twice`,
	},
	"unquoted": {
		head + "metadata:\n  name: a\n  labels:\n    on: true\n    a.b/version: 1.10",
		"f.yaml:7: ConfigMap: metadata.labels[\"a.b/version\"] must be text; put its value in quotes\n" +
			"f.yaml:6: ConfigMap: metadata.labels.on must be text; put its value in quotes",
	},
	"all errors": {
		"a: [\n---\n" + head + "---\nplain text",
		"f.yaml:1: did not find expected node content\n" +
			"f.yaml:3: ConfigMap has no metadata.name\n" +
			"f.yaml:6: expected a Kubernetes object, with apiVersion, kind and metadata",
	},
	"path in name": {
		flow("../x"),
		"f.yaml:1: ConfigMap: metadata.name may not be . or .., or hold / or %",
	},
	"starred value": {
		"kind: Secret\nstringData:\n  password: *hunter2",
		"f.yaml:3: an alias names no anchor; quote a value that starts with *",
	},
	"tagged value": {
		"kind: Secret\nstringData:\n  password: !hunter2",
		"f.yaml:3: Kubernetes has no custom YAML tags; quote a value that starts with !",
	},
	"not base64": {
		"apiVersion: v1\nkind: Secret\nmetadata: {name: s}\ndata:\n  password: hunter-2",
		"f.yaml:5: Secret: data.password is not base64; plain text belongs under stringData",
	},
	"fenced": {
		"```yaml\n" + flow("a") + "\n```",
		"f.yaml:1: a Markdown code fence was copied with the text; remove it",
	},
	"no-break space": {
		"apiVersion:\u00a0v1\nkind: A",
		"f.yaml:1: a no-break space stands where YAML needs a plain one",
	},
	"latin-1": {
		head + "# caf\xe9",
		"f.yaml: line 3 is not UTF-8; save the file as UTF-8",
	},
}

func TestShapesOfFiles(t *testing.T) {
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) { Check(t, Equal(read(t, map[string]string{"f.yaml": shape.text}), shape.want)) })
	}
}

func TestClutterIsPassedOver(t *testing.T) {
	Check(t, Equal(read(t, map[string]string{
		"README.md": "# {", ".git/config.yaml": "{", ".a.yaml.swp": "{", "a.yaml~": "{", "#a.yaml#": "{",
		"fleetdeck.yaml": "bundles: []", "A.YML": flow("a"), "deep/er/b.json": asJSON("b"),
	}), "a@A.YML:1 b@deep/er/b.json:1"))
}

func TestValuesAreReadAsKubectlReadsThem(t *testing.T) {
	Check(t, Equal(content(t, `
apiVersion: a.example/v1
kind: A
metadata: {name: a, uid: x, resourceVersion: "5", creationTimestamp: null, annotations: null}
status: {ready: 1}
base: &base {a: 1, b: 2}
spec: {<<: *base, b: 3, mode: 0644, flag: yes, word: "yes", day: 2026-01-02, big: 9007199254740993, on: 0.5}`),
		`{"apiVersion":"a.example/v1","base":{"a":1,"b":2},"kind":"A","metadata":{"name":"a"},`+
			`"spec":{"a":1,"b":3,"big":9007199254740993,"day":"2026-01-02","flag":true,"mode":420,"on":0.5,"word":"yes"}}`))
}

func TestFilesAsWindowsSavesThem(t *testing.T) {
	const clean = head + "metadata: {name: a}\ndata:\n  text: |\n    grüße\n    two\n"
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	var little, big []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + crlf)) {
		little = append(little, byte(unit), byte(unit>>8))
		big = append(big, byte(unit>>8), byte(unit))
	}
	for _, saved := range []string{crlf, "\uFEFF" + clean, string(little), string(big), string(little[2:])} {
		Check(t, Equal(content(t, saved), content(t, clean)))
	}
}

func TestLimits(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	const tooMany = "more than the limit of 50,000 objects"
	for _, test := range []struct{ text, want string }{
		{bomb, "aliases expand to more than the limit"},
		{"a: &a [*a]", "nesting is deeper"},
		{"a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300), "nesting is deeper than the limit of 200"},
		{strings.Repeat("[", 100_000), "nesting is deeper than the limit of 200"},
		// The broken start shows that they are refused before they are parsed.
		{"]\n" + strings.Repeat(ConfigMap("a", "1"), 50_001), tooMany},
		{"kind: List\nmetadata: ]\nitems:\n" + strings.Repeat("- metadata:\n    name: a\n", 50_001), tooMany},
		{`{"metadata":,"items":[` + strings.Repeat(asJSON("a")+",", 50_001), tooMany},
	} {
		Check(t, Contains(read(t, map[string]string{"f.yaml": test.text}), test.want))
	}
	root := folder(t, map[string]string{"a/huge.yaml": ""})
	Check(t, os.Truncate(filepath.Join(root, "a", "huge.yaml"), 64<<20+1))
	Check(t, os.Symlink("..", filepath.Join(root, "a", "up")))
	_, err := manifest.Read(t.Context(), manifest.Source{Paths: []string{root}}, manifest.Options{})
	Check(t, Contains(err, "huge.yaml: is larger than the limit of 64 MiB", "up: a symlink loop"))
}

func TestObjectsAreCountedAcrossFilesBeforeAnyIsParsed(t *testing.T) {
	files := map[string]string{"a/broken.yaml": "]"}
	for i := range 51 {
		files[fmt.Sprintf("b/%d/f.yaml", i)] = strings.Repeat(ConfigMap("a", "1"), 1000)
	}
	got := read(t, files)
	Check(t, Contains(got, "more than the limit of 50,000 objects"))
	Check(t, Lacks(got, "broken.yaml"))

	// What lies inside an object is not counted.
	inner := head + "metadata: {name: a}\ndata:\n  text: |\n" + strings.Repeat("    metadata:\n", 50_001)
	Check(t, Equal(read(t, map[string]string{"f.yaml": inner}), "a@f.yaml:1"))
}

func FuzzRead(f *testing.F) {
	for _, shape := range shapes {
		f.Add([]byte(shape.text))
	}
	f.Add([]byte("\xff\xfea\x00:\x00 \x00&\x00a\x00"))
	f.Add([]byte(Secret("s", "a: b") + CRD("a.example") + Deployment("web", "web")))
	f.Fuzz(func(t *testing.T, text []byte) {
		bundle, err := manifest.Read(t.Context(), manifest.Source{Text: text}, manifest.Options{})
		if err != nil {
			return
		}
		for _, object := range bundle.Objects {
			// What was read must read the same again.
			once := string(kube.JSON(object.DeepCopy().Object))
			if object.GetKind() == "" || object.GetName() == "" || content(t, content(t, once)) != content(t, once) {
				t.Fatalf("a bad object was accepted: %s", once)
			}
		}
	})
}
