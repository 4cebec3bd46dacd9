package manifest_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/manifest"
)

func TestTemplatesAndEncryptedFilesAreNamed(t *testing.T) {
	const template, sops = "this is still a template", "this is encrypted with SOPS"
	for text, want := range map[string]string{
		"{{- if .Values.on }}\n" + head + "{{- end }}":                            template,
		head + "metadata:\n  name: {{ .Release.Name }}":                           "f.yaml:4: " + template,
		head + "metadata: {name: a}\ndata:\n  x: '{{ .Values.x }}'":               "f.yaml:5: " + template,
		Deployment("web", "web:${TAG}"):                                           "f.yaml:12: " + template,
		"#@ load(\"@ytt:data\", \"data\")\n" + flow("a"):                          "f.yaml:1: " + template,
		Secret("s", "a: 'ENC[AES256_GCM,data:x]'") + "sops: {mac: x, version: 3}": "f.yaml:2: " + sops,
		ConfigMap("a", "{{ $labels.pod }} in ${HOME}"):                            "a@f.yaml:2",
	} {
		Check(t, Contains(read(t, map[string]string{"f.yaml": text}), want))
	}
	Check(t, Contains(read(t, map[string]string{"c/Chart.yaml": "name: c"}), "c: is a Helm chart"))
	Check(t, Contains(read(t, map[string]string{
		"kustomization.yaml": "secretGenerator: [{name: s, envs: [env]}]",
		"env":                "A=ENC[AES256_GCM,data:x]",
	}), sops))
}

func TestKustomizeErrorsHaveAPlaceAndNoSecret(t *testing.T) {
	Check(t, Contains(read(t, map[string]string{
		"kustomization.yaml": "resources: [a.yaml]",
		"a.yaml":             head + "metadata:\n  name: a\n  name: b",
	}), `a.yaml:5: key "name" is given twice`))
	for _, files := range []map[string]string{
		{"kustomization.yaml": "secretGenerator: [{name: s, literals: [a=marker, marker]}]"},
		{"kustomization.yaml": "patches: [{patch: 'stringData: {a: marker}'}]"},
		{"kustomization.yaml": "resources: [s.yaml]", "s.yaml": "kind: Secret\nstringData: {a: *marker}"},
		{"kustomization.yaml": "resources: [s.yaml]", "s.yaml": "stringData: {a: marker}"},
	} {
		got := read(t, files)
		Check(t, Contains(got, "kustomize: "))
		Check(t, Lacks(got, "marker"))
	}
}

func TestTheSchemaOfOneKustomizationDoesNotReachAnother(t *testing.T) {
	const containers = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, " +
		"spec: {template: {spec: {containers: [%s]}}}}"
	const patched = "resources: [web.yaml]\npatches: [{path: patch.yaml}]\n"
	build := func(kustomization string) string {
		root := folder(t, map[string]string{
			"kustomization.yaml": kustomization,
			"schema.json":        `{"definitions": {"v1.Shard": {"type": "object"}}}`,
			"web.yaml":           fmt.Sprintf(containers, "{name: web, image: 'web:1'}, {name: proxy}"),
			"patch.yaml":         fmt.Sprintf(containers, "{name: web, image: 'web:2'}"),
		})
		bundle, err := manifest.Read(t.Context(), manifest.Source{Kustomizations: []string{root}}, manifest.Options{})
		Check(t, err)
		return string(kube.JSON(bundle.Objects[0].Object))
	}
	// A schema of its own replaces the built-in one, and with it the key by which containers merge.
	for range 2 {
		Check(t, Contains(build(patched), `[{"image":"web:2","name":"web"},{"name":"proxy"}]`))
		Check(t, Contains(build(patched+"openapi: {path: schema.json}"), `[{"image":"web:2","name":"web"}]`))
	}
}

func TestPatches(t *testing.T) {
	text := Deployment("web", "web:1", "env: [{name: A, value: a}]") + Secret("s", "a: b") + Widget("a.example/v1", "w", 1)
	base, err := manifest.Read(t.Context(), manifest.Source{Text: []byte(text)}, manifest.Options{})
	Check(t, err)
	for _, test := range []struct{ patch, want string }{
		{
			"{kind: Deployment, metadata: {name: web}, " +
				"spec: {template: {spec: {containers: [{name: web, env: [{name: B, value: b}]}]}}}}",
			`"env":[{"name":"B","value":"b"},{"name":"A","value":"a"}],"image":"web:1"`,
		},
		{"{kind: Secret, metadata: {name: s}, stringData: {a: c}}", `"data":{"a":"Yw=="}`},
		{
			"{apiVersion: a.example/v2, kind: Widget, metadata: {name: w}, spec: {size: 5}}",
			`{"apiVersion":"a.example/v1","kind":"Widget","metadata":{"name":"w"},"spec":{"size":5}}`,
		},
		{"{target: {kind: Deployment}, patch: [{op: replace, path: /spec/replicas, value: 9}]}", `"replicas":9`},
		{"{kind: Widget, metadata: {name: w}, $patch: delete}", "2 objects"},
		{
			"---\n{kind: Deployment, metadata: {name: api}}",
			"p.yaml:2: the patch matches nothing: the bundle has no Deployment api",
		},
		{
			"{target: {kind: Deployment}, patch: [{op: remove, path: /spec/none}]}",
			"p.yaml:1: the patch does not fit Deployment web",
		},
		{
			"{kind: Widget, metadata: {name: w, labels: {a: true}}}",
			"p.yaml:1: after the patch, Widget: metadata.labels.a must be text",
		},
		{"{target: {kind: Deployment, title: x}, patch: []}", `unknown key "title"`},
		{"- {op: remove, path: /spec}", "or else a target"},
	} {
		patched, err := base.Patch([]string{Write(t, filepath.Join(t.TempDir(), "p.yaml"), test.patch)}, manifest.Options{})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(len(patched.Objects), " objects")
			for _, object := range patched.Objects {
				got += string(kube.JSON(object.Object))
			}
		}
		Check(t, Contains(got, test.want))
	}
	Check(t, Contains(string(kube.JSON(base.Objects[0].Object)), `"replicas":2`))
}

// registry serves a packaged chart as c:1.0.0 of an OCI registry that helm trusts, and returns its address.
func registry(t *testing.T, archive string) string {
	chart, err := os.ReadFile(archive)
	Check(t, err)
	routes := http.NewServeMux()
	serve := func(kind, mediaType string, content []byte, tags ...string) string {
		digest := fmt.Sprintf("sha256:%x", sha256.Sum256(content))
		for _, name := range append(tags, digest) {
			routes.HandleFunc("/v2/c/"+kind+"/"+name, func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", mediaType)
				w.Header().Set("Docker-Content-Digest", digest)
				http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
			})
		}
		return fmt.Sprintf(`{"mediaType":%q,"digest":%q,"size":%d}`, mediaType, digest, len(content))
	}
	config := serve("blobs", "application/vnd.cncf.helm.config.v1+json",
		[]byte(`{"apiVersion":"v2","name":"c","version":"1.0.0"}`))
	layer := serve("blobs", "application/vnd.cncf.helm.chart.content.v1.tar+gzip", chart)
	serve("manifests", "application/vnd.oci.image.manifest.v1+json",
		fmt.Appendf(nil, `{"schemaVersion":2,"config":%s,"layers":[%s]}`, config, layer), "1.0.0")
	server := httptest.NewTLSServer(routes)
	t.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	t.Setenv("SSL_CERT_FILE", Write(t, filepath.Join(t.TempDir(), "ca.pem"), string(authority)))
	return "oci://" + server.Listener.Addr().String()
}

func TestCharts(t *testing.T) {
	t.Setenv("PATH", HelmPath(t))
	t.Setenv("HELM_CACHE_HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	hook := func(name, events string) string { return Annotated(ConfigMap(name, "1"), "helm.sh/hook", events) }
	const facts = "{{ .Values.word }} {{ .Release.Namespace }} {{ .Capabilities.KubeVersion.Minor }} " +
		"{{ .Capabilities.APIVersions.Has `x.example/v1/X` }}"
	root := folder(t, map[string]string{
		"c/Chart.yaml":    "{apiVersion: v2, name: c, version: 1.0.0}",
		"c/crds/crd.yaml": CRD("a.example"),
		"--a,b.yaml":      "word: given",
		"c/templates/all.yaml": ConfigMap("facts", facts) + ConfigMap("random", "{{ randAlpha 20 }}") +
			hook("migrate", "pre-upgrade") + hook("wipe", "pre-delete") + hook("probe", "test"),
	})
	repository := httptest.NewServer(http.FileServer(http.Dir(root)))
	defer repository.Close()
	for _, args := range [][]string{{"package", "c"}, {"repo", "index", "."}} {
		cmd := exec.Command("helm", args...)
		cmd.Dir = root
		Check(t, cmd.Run())
	}
	options := manifest.Options{
		Namespace: "shop", KubeVersion: "v1.24.3", APIVersions: []string{"x.example/v1", "x.example/v1/X"},
	}
	charts := []manifest.Chart{{Path: filepath.Join(root, "c")}, {Name: "c", Repository: repository.URL, Version: "1.0.0"}}
	if runtime.GOOS == "linux" { // macOS and Windows take no certificate authority from the environment
		charts = append(charts, manifest.Chart{Name: registry(t, filepath.Join(root, "c-1.0.0.tgz")) + "/c", Version: "1.0.0"})
	}
	for _, chart := range charts {
		chart.Release = "r"
		chart.Values = []string{filepath.Join(root, "--a,b.yaml")}
		bundle, err := manifest.Read(t.Context(), manifest.Source{Chart: &chart}, options)
		Check(t, err)
		var names []string
		for _, object := range bundle.Objects {
			names = append(names, object.GetName())
		}
		Check(t, Equal(names, "[widgets.a.example facts random migrate]"))
		Check(t, Equal(bundle.Objects[1].Object["data"], "map[value:given shop 24 true]"))
		Check(t, Contains(strings.Join(bundle.Notices, "\n"),
			"renders ConfigMap random differently each time",
			"migrate is a pre-upgrade hook; it is applied",
			"wipe is a pre-delete hook, and is left out"))
	}

	// A local chart needs no helm, and neither does an exact version that has been pulled before.
	t.Setenv("PATH", t.TempDir())
	repository.Close()
	for _, chart := range charts {
		chart.Release = "r"
		_, err := manifest.Read(t.Context(), manifest.Source{Chart: &chart}, options)
		Check(t, err)
	}
	_, err := manifest.Read(t.Context(), manifest.Source{Chart: &manifest.Chart{Name: "a/b"}}, options)
	Check(t, Contains(err, "chart a/b needs helm, which is not on PATH"))
}

func BenchmarkRead(b *testing.B) {
	for _, count := range []int{5_000, 50_000} {
		var text strings.Builder
		for i := range count {
			text.WriteString(Deployment(fmt.Sprint("web-", i), "web:1"))
		}
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, err := manifest.Read(b.Context(), manifest.Source{Text: []byte(text.String())}, manifest.Options{})
				Check(b, err)
			}
		})
	}
}
