package manifest_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile/manifest"
)

// nearTheAliasLimit returns a short manifest whose aliases expand to almost a million values.
func nearTheAliasLimit(name string) string {
	text := "apiVersion: a.example/v1\nkind: A\nmetadata: {name: " + name + "}\nspec:\n  a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 6; i++ {
		text += fmt.Sprintf("  a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	return text
}

func TestAliasesCountAcrossABundle(t *testing.T) {
	const want = "aliases expand to more than the limit"
	files := map[string]string{"a.yaml": nearTheAliasLimit("a")}
	Check(t, Equal(read(t, files), "a@a.yaml:1"))

	files["b.yaml"] = nearTheAliasLimit("b")
	files["c.yaml"] = nearTheAliasLimit("c")
	got := read(t, files)
	Check(t, Contains(got, "b.yaml:", want))
	Check(t, Lacks(got, "c.yaml"))

	// kustomize takes a resource from a file of any name, and a patch from the kustomization itself.
	Check(t, Contains(read(t, map[string]string{
		"kustomization.yaml": "resources: [a.txt]",
		"a.txt":              nearTheAliasLimit("a") + "---\n" + nearTheAliasLimit("b"),
	}), "a.txt:", want))
	Check(t, Contains(read(t, map[string]string{
		"kustomization.yaml": fmt.Sprintf("patches:\n- patch: %q\n- patch: %[1]q", nearTheAliasLimit("a")),
	}), "kustomization.yaml:3: "+want))
}

// The broken start of each input shows that it is refused before it is parsed.
func TestTooManyValuesAreRefusedUnparsed(t *testing.T) {
	list := func(items int) string { return "]\na: [" + strings.Repeat("1,", items) + "]" }
	Check(t, Equal(read(t, map[string]string{"f.yaml": list(2_000_001)}),
		"f.yaml:1: the document has more than the limit of 2 million values; split it"))
	Check(t, Equal(read(t, map[string]string{"a.yaml": list(1_900_000), "b.yaml": list(1_900_000), "c.yaml": list(1_900_000)}),
		"c.yaml:1: with this file, there are more than the limit of 5 million values in all; split the bundle"))
}

func TestCommasInTextDoNotCountForABundle(t *testing.T) {
	files := map[string]string{}
	for _, name := range []string{"a", "b", "c", "d", "e", "f"} {
		files[name+".yaml"] = head + "metadata: {name: " + name + "}\ndata:\n  csv: |\n    " + strings.Repeat(",", 900_000)
	}
	Check(t, Contains(read(t, files), "a@a.yaml:1", "f@f.yaml:1"))
}

func TestManyFaultsGiveTheFirstAndACount(t *testing.T) {
	var text strings.Builder
	text.WriteString(head + "metadata: {name: a}\ndata:\n")
	for i := range 40_000 {
		fmt.Fprintf(&text, "  k%05d: %d\n", i, i)
	}
	lines := strings.Split(read(t, map[string]string{"f.yaml": text.String()}), "\n")
	Check(t, Equal(len(lines), "101"))
	Check(t, Equal(lines[99], "f.yaml:104: ConfigMap: data.k00099 must be text; put its value in quotes"))
	Check(t, Equal(lines[100], "39900 more errors follow; mend these first"))
}

func TestAPatchCannotDoubleAnObjectWithoutEnd(t *testing.T) {
	base, err := manifest.Read(t.Context(), manifest.Source{Text: []byte(Widget("a.example/v1", "w", 1))}, manifest.Options{})
	Check(t, err)
	patch := "target: {kind: Widget}\npatch:\n"
	for i := range 40 {
		patch += fmt.Sprintf("- {op: copy, from: /spec, path: /spec/c%d}\n", i)
	}
	_, err = base.Patch([]string{Write(t, filepath.Join(t.TempDir(), "p.yaml"), patch)}, manifest.Options{})
	Check(t, Contains(err, "p.yaml:1: the patch does not fit Widget w", "exceeding the limit"))
}
