package reconcile_test

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
	"fleetdeck/reconcile/manifest"
)

// askingChart has objects that depend on the API group GROUP in each way, and one that does not.
const askingChart = `{apiVersion: v1, kind: ConfigMap, metadata: {name: unrelated}, data: {value: "{{ .Values.value }}"}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: differs}
data: {value: "{{ .Capabilities.APIVersions.Has "GROUP/v1" }}"}
{{- if .Capabilities.APIVersions.Has "GROUP/v1" }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: needs-group}}
{{- else }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: fallback}}
{{- end }}
{{- if .Capabilities.APIVersions.Has (printf "%s/Widget" "GROUP/v1") }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: needs-kind}}
{{- end }}
`

func runHelm(t *testing.T, args ...string) {
	t.Helper()
	if output, err := exec.Command("helm", args...).CombinedOutput(); err != nil {
		t.Fatalf("helm %v: %v\n%s", args, err, output)
	}
}

// inRepository packs a chart, and serves it on loopback.
func inRepository(t *testing.T, folder string) manifest.Chart {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	packed := t.TempDir()
	runHelm(t, "package", folder, "--destination", packed)
	runHelm(t, "repo", "index", packed)
	server := httptest.NewServer(http.FileServer(http.Dir(packed)))
	t.Cleanup(server.Close)
	return manifest.Chart{Repository: server.URL, Name: "asking", Version: "1.0.0"}
}

func TestAChartChangesNothingThatRestsOnAnUnknownGroup(t *testing.T) {
	t.Setenv("PATH", HelmPath(t))
	t.Setenv("HELM_CACHE_HOME", t.TempDir())
	sources := map[string]func(*testing.T, string) manifest.Chart{
		"in a folder":     func(_ *testing.T, folder string) manifest.Chart { return manifest.Chart{Path: folder} },
		"in a repository": inRepository,
	}
	for name, source := range sources {
		t.Run(name, func(t *testing.T) {
			// A rig is parallel, which a test that sets the environment cannot be.
			eu := Get(t, "eu")
			r := &rig{t: t, first: eu, Space: NewSpace(eu)}
			r.bundle = r.addBundle()
			checkChartWithUnknownGroup(r.named(), source)
		})
	}
}

func checkChartWithUnknownGroup(r *rig, source func(*testing.T, string) manifest.Chart) {
	t := r.t
	group := Unique() + ".example.com"
	r.first.Apply("test", CRD(group))
	var failingPath atomic.Value
	failingPath.Store("")
	r.contexts = append(r.contexts, r.first.Through(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		RefuseAggregatedDiscovery(request)
		if request.URL.Path == failingPath.Load() {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		server.ServeHTTP(w, request)
	}))
	folder := t.TempDir()
	Write(t, filepath.Join(folder, "Chart.yaml"), "{apiVersion: v2, name: asking, version: 1.0.0}")
	Write(t, filepath.Join(folder, "templates", "all.yaml"), strings.ReplaceAll(askingChart, "GROUP", group))
	chart := source(t, folder)
	chart.Release = "asking"
	chart.Values = []string{Write(t, filepath.Join(t.TempDir(), "values.yaml"), "value: 1")}
	r.bundle.Manifests = manifest.Source{Chart: &chart}
	Eventually(t, func() error { return Contains(rows(r.plan().Plan), "create ConfigMap needs-kind") })
	r.plan().apply()

	r.options.Allow = reconcile.AllowEmpty | reconcile.AllowCascade
	Write(t, chart.Values[0], "value: 2")
	held := []string{
		"blocked ConfigMap differs [eu]",
		"blocked ConfigMap fallback [eu]",
		"blocked ConfigMap needs-group [eu]",
		"blocked ConfigMap needs-kind [eu]",
	}
	failingPath.Store("/apis/" + group + "/v1")
	r.plan().is(append(held, "update ConfigMap unrelated [eu]")...).
		says("may depend on API group " + group + "/v1, which is unknown")

	failingPath.Store("/apis")
	r.plan().is(append(held, "blocked ConfigMap unrelated [eu]")...).says("the list of API groups cannot be read")

	failingPath.Store("")
	r.plan().is("update ConfigMap unrelated [eu]")
}
