package manifest_test

import (
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"fleetdeck/internal/base/faultlist"
	"fleetdeck/internal/base/realpath"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile/manifest"
)

// useHelm keeps helm from the user's own settings and clusters.
func useHelm(t *testing.T) {
	t.Setenv("PATH", HelmPath(t))
	t.Setenv("HELM_CACHE_HOME", t.TempDir())
	t.Setenv("HELM_CONFIG_HOME", t.TempDir())
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
}

// withChart adds the chart c, which shows all that it is given, to some files.
func withChart(home string, files map[string]string) map[string]string {
	const facts = `apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}-facts}
data:
  values: {{ toJson .Values | quote }}
  namespace: {{ .Release.Namespace }}
  cluster: {{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has "x.example/v1" }}
  word: {{ if eq .Values.word "bad" }}{{ fail (print "refused " .Values.password) }}{{ end }}{{ .Values.word }}
  folded: >
    one
      two
    three
`
	hook := func(name, events string) string {
		return Annotated(ConfigMap("{{ .Release.Name }}-"+name, "1"), "helm.sh/hook", events)
	}
	all := map[string]string{
		home + "/c/Chart.yaml":           "{apiVersion: v2, name: c, version: 1.0.0}",
		home + "/c/values.yaml":          "word: default\nnested: {a: 1, b: 2}\nlist: [1, 2]\nswitch: yes\nlarge: 12345678",
		home + "/c/crds/crd.yaml":        CRD("a.example"),
		home + "/c/templates/facts.yaml": facts,
		home + "/c/templates/hooks.yaml": hook("migrate", "pre-upgrade") + hook("probe", "test"),
	}
	maps.Copy(all, files)
	return all
}

// serveChart returns the address of a repository with the chart c, the path of its archive, and a count of its downloads.
func serveChart(t *testing.T) (address, archive string, pulls *atomic.Int32) {
	root := folder(t, withChart(".", map[string]string{"remote.yaml": "word: remote"}))
	for _, args := range [][]string{{"package", "c"}, {"repo", "index", "."}} {
		cmd := exec.Command("helm", args...)
		cmd.Dir = root
		Check(t, cmd.Run())
	}
	pulls = &atomic.Int32{}
	repository := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/index.yaml" {
			pulls.Add(1)
		}
		http.FileServer(http.Dir(root)).ServeHTTP(w, r)
	}))
	t.Cleanup(repository.Close)
	return repository.URL, filepath.Join(root, "c-1.0.0.tgz"), pulls
}

// filesBelow gives the path and text of each file.
func filesBelow(t *testing.T, root string) string {
	var all strings.Builder
	Check(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		all.WriteString(path + "\n")
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		all.Write(text)
		return err
	}))
	return all.String()
}

func TestChartsInflateAsUnderKustomize(t *testing.T) {
	useHelm(t)
	repository, archive, _ := serveChart(t)
	const local = "helmGlobals: {chartHome: ../vendor}\nhelmCharts:\n"
	const inline = "valuesInline: {word: inline, nested: {a: null, c: 'no'}, list: [9], big: 10000000}"
	tests := map[string]string{
		"defaults": local + "- name: c",
		"flags": local + "- {name: c, releaseName: r, namespace: shop, includeCRDs: true, skipTests: true, " +
			"kubeVersion: 1.24.3, apiVersions: [x.example/v1]}\n- {name: c, nameTemplate: named, skipHooks: true}",
		"values": local + "- {name: c, releaseName: a, valuesFile: ../one.yaml, additionalValuesFiles: ['../two.yaml']}\n" +
			"- {name: c, releaseName: b, " + inline + "}\n" +
			"- {name: c, releaseName: c, valuesFile: ../one.yaml, valuesMerge: merge, " + inline + "}\n" +
			"- {name: c, releaseName: d, valuesFile: ../one.yaml, valuesMerge: replace, " + inline + "}\n" +
			"- {name: c, releaseName: e, valuesFile: ../one.yaml, additionalValuesFiles: [../two.yaml], " + inline + "}",
		"an overlay": "namespace: outer\nnamePrefix: eu-\nresources: [../own, ../base]\n" +
			"buildMetadata: [originAnnotations]\npatches: [{target: {name: base-facts}, " +
			"patch: '- {op: add, path: /data/added, value: x}'}]\n" + local + "- {name: c, releaseName: top}",
		"a repository": fmt.Sprintf("helmCharts:\n- {name: c, repo: '%[1]s', version: 1.0.0, %[2]s}\n"+
			"- {name: c, releaseName: r, repo: '%[1]s', valuesFile: '%[1]s/remote.yaml'}", repository, inline),
		"the old field": "helmChartInflationGenerator: [{chartName: c, chartHome: ../vendor, releaseName: r}]",
	}
	if runtime.GOOS == "linux" { // macOS and Windows take no certificate authority from the environment
		tests["a registry"] = fmt.Sprintf("helmCharts: [{name: c, repo: '%s', version: 1.0.0}]", registry(t, archive))
	}
	for name, text := range tests {
		t.Run(name, func(t *testing.T) {
			root := folder(t, withChart("vendor", map[string]string{
				"app/kustomization.yaml":  text,
				"own/kustomization.yaml":  "namespace: own\n" + local + "- {name: c, releaseName: own}",
				"base/kustomization.yaml": local + "- {name: c, releaseName: base}",
				"one.yaml":                "word: one\nnested: {b: 5, d: on}\nlist: [3]\ntext: \"\\n  indented\\n\"",
				"two.yaml":                "word: two\nnested: {b: null, e: 0755}\nlist: {now: mapping}",
			}))
			app := filepath.Join(root, "app")
			before := filesBelow(t, root)
			member := manifest.Options{Namespace: "other", KubeVersion: "v1.20.0", APIVersions: []string{"x.example/v1"}}
			got := kustomized(t, app, manifest.Kustomize{Root: root, Helm: true}, member)
			Check(t, Equal(filesBelow(t, root), before))
			Check(t, Equal(got, byKustomizeAlone(t, app)))
		})
	}
}

func TestOddScalarsOfAChartAreAsUnderKustomize(t *testing.T) {
	useHelm(t)
	const object = "apiVersion: a.example/v1\nkind: X\nmetadata: {name: x}\nspec:\n"
	const patch = "patches: [{patch: '{apiVersion: a.example/v1, kind: X, metadata: {name: x}, spec: {gone: null}}'}]"
	for name, test := range map[string]struct{ spec, values, edit string }{
		"an empty value, patched":         {spec: "  empty:\n  none: null", edit: patch},
		"a key given twice, patched away": {spec: "  gone: {a: 1, a: 2}", edit: patch},
		"a number, copied": {
			spec: "  from: 1.10\n  to: text",
			edit: "replacements: [{source: {kind: X, fieldPath: spec.from}, targets: [{select: {}, fieldPaths: [spec.to]}]}]",
		},
		"blocks": {spec: "  a: |+\n\n    one\n\n  b: >-\n    one\n\n      two\n  c: one\n\n    two", edit: patch},
		"values of YAML 1.1": {
			spec:   "  values: {{ toJson .Values | quote }}",
			values: "grid: {x: 1, y: 2}\nraw: !!binary aGk=\nlarge: 12345678\n---\n# none\n---\nlast: 1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			root := folder(t, map[string]string{
				"kustomization.yaml":        "helmCharts: [{name: c}]\n" + test.edit,
				"charts/c/Chart.yaml":       "{apiVersion: v2, name: c, version: 1.0.0}",
				"charts/c/values.yaml":      test.values,
				"charts/c/templates/a.yaml": object + test.spec,
			})
			Check(t, Equal(kustomized(t, root, manifest.Kustomize{Helm: true}, manifest.Options{}), byKustomizeAlone(t, root)))
		})
	}
}

func TestAChartIsPulledOnceForACache(t *testing.T) {
	useHelm(t)
	repository, _, pulls := serveChart(t)
	onDisk := watchDownloads(t)
	cache := &manifest.Cache{}
	for _, word := range []string{"eu", "us", "ap"} {
		app := overlayOf(t, "helmCharts: [{name: c, repo: '%s', version: 1.0.0, valuesInline: {word: %s}}]", repository, word)
		Check(t, Contains(kustomized(t, app, manifest.Kustomize{Helm: true}, manifest.Options{Cache: cache}), `"word":"`+word))
	}
	Check(t, Equal(pulls.Load(), "1"))
	Check(t, Equal(len(onDisk()), "1"))
	cache.Close()
	Check(t, Equal(onDisk(), "[]"))
}

func TestTheFilesOfALocalChartAreWatchedAndHeldToTheRoot(t *testing.T) {
	useHelm(t)
	root := realpath.Of(folder(t, withChart("charts", map[string]string{
		"kustomization.yaml": "helmCharts: [{name: c, valuesFile: one.yaml, additionalValuesFiles: [two.yaml]}]",
		"one.yaml":           "word: one",
		"two.yaml":           "word: two",
	})))
	var reported []string
	got := kustomized(t, root, manifest.Kustomize{Helm: true}, manifest.Options{
		OnRead: func(path string) { reported = append(reported, strings.TrimPrefix(path, root)) },
	})
	Check(t, Contains(got, `"word":"two"`))
	Check(t, Contains(reported, "/one.yaml", "/two.yaml", "/charts/c/templates ", "/charts/c/templates/facts.yaml"))

	private := realpath.Of(Write(t, filepath.Join(t.TempDir(), "a.yaml"), ConfigMap("a", "marker")))
	Check(t, os.Symlink(private, filepath.Join(root, "charts/c/templates/link.yaml")))
	Check(t, Contains(kustomized(t, root, manifest.Kustomize{Root: root, Helm: true}, manifest.Options{}), private+" is outside"))
}

func TestErrorsOfChartsHaveAPlaceAndNoValue(t *testing.T) {
	useHelm(t)
	repository, _, _ := serveChart(t)
	withPassword := strings.Replace(repository, "://", "://me:marker-password@", 1)
	build := func(chart string, settings manifest.Kustomize) error {
		root := folder(t, withChart("app/charts", map[string]string{
			"app/kustomization.yaml": "namePrefix: a-\nhelmCharts:\n- " + chart,
			"app/broken.yaml":        "a: b\npassword: *marker",
			"app/encrypted.yaml":     "password: ENC[AES256_GCM,data:x]\nsops: {mac: x, version: 3}",
			"outside.yaml":           "word: outside",
		}))
		source := manifest.Source{Kustomizations: []string{filepath.Join(root, "app")}, Kustomize: settings}
		_, err := manifest.Read(t.Context(), source, manifest.Options{})
		Check(t, Lacks(err, "marker"))
		return err
	}
	for chart, want := range map[string]string{
		"{name: c, valuesInline: {word: bad, password: marker}}": "refused (hidden)",
		"{name: c, releaseName: --post-renderer=x}":              "must not start with -",
		"{name: 'oci://me:marker@charts.example/c'}":             "name must not be an address",
		"{name: c, kubeVersion: --help}":                         "invalid kube version",
		"{name: c, valuesMerge: other}":                          "valuesMerge must be",
		"{name: c, valuesFile: broken.yaml}":                     "broken.yaml:",
		"{name: c, valuesFile: encrypted.yaml}":                  "encrypted with SOPS",
		"{name: c, valuesFile: missing.yaml}":                    "missing.yaml: no such file",
		"{name: c, additionalValuesFiles: [../outside.yaml]}":    "`kustomize: {root: …}`",
		"{name: d}": "has no repo to be pulled from",
	} {
		Check(t, Contains(build(chart, manifest.Kustomize{Helm: true}), "kustomization.yaml:3: kustomize: chart ", want))
	}
	err := build("{name: c, version: 9.9.9, repo: '"+withPassword+"'}", manifest.Kustomize{Helm: true})
	Check(t, Contains(err, "chart c: helm pull: ", "9.9.9"))
	Check(t, Equal(faultlist.HasTransient(err), "true"))
	Check(t, Contains(build("name: c", manifest.Kustomize{}), "kustomization.yaml:2: ", "`kustomize: {helm: true}`"))
	t.Setenv("PATH", t.TempDir())
	Check(t, Contains(build("name: c", manifest.Kustomize{Helm: true}), "needs helm, which is not on PATH"))
	Check(t, Contains(read(t, map[string]string{
		"kustomization.yaml": "generators: [chart.yaml]",
		"chart.yaml":         "{apiVersion: builtin, kind: HelmChartInflationGenerator, metadata: {name: c}, name: c}",
	}), "chart.yaml:1: a HelmChartInflationGenerator is not run; list its chart under helmCharts"))
}

// encryptInPlace makes a key that the test's sops then uses.
func encryptInPlace(t *testing.T, path string) {
	sops, err := sandbox.SOPS(t.Context(), os.Stderr)
	Check(t, err)
	keygen, err := sandbox.AgeKeygen(t.Context(), os.Stderr)
	Check(t, err)
	key := filepath.Join(t.TempDir(), "key")
	Check(t, exec.Command(keygen, "-o", key).Run())
	recipient, err := exec.Command(keygen, "-y", key).Output()
	Check(t, err)
	Check(t, exec.Command(sops, "encrypt", "--in-place", "--age", strings.TrimSpace(string(recipient)), path).Run())
	t.Setenv("SOPS_AGE_KEY_FILE", key)
	t.Setenv("PATH", filepath.Dir(sops)+string(os.PathListSeparator)+os.Getenv("PATH"))
}

func TestDecryptedValuesOfAChartAreMaskedAndStayOffTheDisk(t *testing.T) {
	useHelm(t)
	root := folder(t, withChart("charts", map[string]string{
		"kustomization.yaml": "helmCharts: [{name: c, valuesFile: secret.yaml, valuesInline: {other: open}}]",
		"secret.yaml":        "word: marker-of-a-password",
	}))
	encryptInPlace(t, filepath.Join(root, "secret.yaml"))
	helm, err := exec.LookPath("helm")
	Check(t, err)
	// This helm notes its arguments, and all temporary files as they are while it runs.
	temporary := t.TempDir()
	seen := filepath.Join(t.TempDir(), "seen")
	const script = "#!/bin/sh\n{ echo \"$@\"; find '%s' '%s' -type f -exec cat {} +; } >>'%s'\nexec '%s' \"$@\"\n"
	spy := Write(t, filepath.Join(t.TempDir(), "helm"), fmt.Sprintf(script, temporary, root, seen, helm))
	Check(t, os.Chmod(spy, 0o700))
	t.Setenv("PATH", filepath.Dir(spy)+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("TMPDIR", temporary)

	source := manifest.Source{Kustomizations: []string{root}, SOPS: true, Kustomize: manifest.Kustomize{Helm: true}}
	bundle, err := manifest.Read(t.Context(), source, manifest.Options{})
	Check(t, Contains(objectsOrErrors(bundle, err), `"word":"marker-of-a-password"`))
	for _, object := range bundle.Objects {
		Check(t, Lacks(string(kube.JSON(secret.Mask(object.Object))), "marker"))
	}
	Check(t, Contains(filesBelow(t, seen), "template --values=-"))
	Check(t, Lacks(filesBelow(t, seen), "marker"))

	Write(t, filepath.Join(root, "charts/c/templates/nameless.yaml"), head+"data: {a: {{ .Values.word }} }")
	got := objectsOrErrors(manifest.Read(t.Context(), source, manifest.Options{}))
	Check(t, Contains(got, "chart c: ", "metadata.name"))
	Check(t, Lacks(got, "marker"))
}

func TestAHookOfAnInflatedChartIsPointedOut(t *testing.T) {
	t.Setenv("PATH", HelmPath(t))
	root := folder(t, map[string]string{
		"kustomization.yaml":        "helmCharts: [{name: c, releaseName: a}]",
		"charts/c/Chart.yaml":       "{apiVersion: v2, name: c, version: 1.0.0}",
		"charts/c/values.yaml":      "{}",
		"charts/c/templates/a.yaml": Annotated(Job("clean-up", "job:1"), "helm.sh/hook", "pre-delete"),
	})
	source := manifest.Source{Paths: []string{root}, Kustomize: manifest.Kustomize{Helm: true}}
	bundle, err := manifest.Read(t.Context(), source, manifest.Options{})
	Check(t, err)
	Check(t, Contains(bundle.Notices, "Job clean-up is a pre-delete hook, and is applied as an ordinary object"))
}
