package reconcile_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
	"fleetdeck/reconcile/manifest"
)

func TestALivePlanNoticesAWatchThatAProxyHasDropped(t *testing.T) {
	r := newRig(t, "eu")
	r.converge(ConfigMap("a", "1"))
	r.fleetOptions.Timeout = 3 * time.Second
	var hasDropped atomic.Bool
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		isWatch := request.URL.Query().Has("watch") && request.URL.Path == r.ConfigMap("")
		if isWatch && hasDropped.CompareAndSwap(false, true) {
			_ = http.NewResponseController(w).Flush() // it seems to be open, and nothing ever comes
			<-request.Context().Done()
			return
		}
		server.ServeHTTP(w, request)
	})
	live := r.watch()
	awaitPlan(t, live)
	r.first.Edit("other", r.ConfigMap("a"), `{"data":{"value":"2"}}`)
	awaitPlan(t, live, "update ConfigMap a [eu]")
	Check(t, Equal(hasDropped.Load(), "true"))
}

// awaitText waits until some text is in a live plan.
func awaitText(t *testing.T, live *reconcile.Live, part string) {
	t.Helper()
	Eventually(t, func() error { return Contains(details(live.Plan()), part) })
}

func TestALivePlanRunsHelmAgainAfterItHasFailed(t *testing.T) {
	programs := t.TempDir()
	t.Setenv("PATH", HelmPath(t))
	t.Setenv("HELM_CACHE_HOME", t.TempDir())
	helm, err := exec.LookPath("helm")
	Check(t, err)
	// This helm fails at each command for which there is a file.
	const script = "#!/bin/sh\nif [ -e %q/$1 ]; then echo the repository is down >&2; exit 1; fi\nexec %q \"$@\"\n"
	Check(t, os.Chmod(Write(t, filepath.Join(programs, "helm"), fmt.Sprintf(script, programs, helm)), 0o700))
	t.Setenv("PATH", programs+string(os.PathListSeparator)+os.Getenv("PATH"))
	pullFails := Write(t, filepath.Join(programs, "pull"), "")

	// A rig is parallel, which a test that sets the environment cannot be.
	eu := Get(t, "eu")
	r := &rig{t: t, first: eu, Space: NewSpace(eu)}
	r.bundle = r.addBundle()
	r.contexts = append(r.contexts, eu.Context())
	folder := t.TempDir()
	Write(t, filepath.Join(folder, "Chart.yaml"), "{apiVersion: v2, name: asking, version: 1.0.0}")
	Write(t, filepath.Join(folder, "templates", "all.yaml"), ConfigMap("a", "1"))
	chart := inRepository(t, folder)
	chart.Release = "asking"
	r.bundle.Manifests = manifest.Source{Chart: &chart}

	live := r.watch()
	awaitText(t, live, "helm: the repository is down")
	Check(t, os.Remove(pullFails))
	awaitPlan(t, live, "create ConfigMap a [eu]")
}

func TestALivePlanFetchesARemoteResourceAgainAfterThatHasFailed(t *testing.T) {
	r := newRig(t, "eu")
	var isUp atomic.Bool
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !isUp.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprint(w, ConfigMap("a", "1"))
	}))
	t.Cleanup(remote.Close)
	Write(t, filepath.Join(r.bundle.Manifests.Paths[0], "kustomization.yaml"), "resources: ['"+remote.URL+"/a.yaml']")
	live := r.watch()
	awaitText(t, live, "kustomize: ")
	isUp.Store(true)
	awaitPlan(t, live, "create ConfigMap a [eu]")
}
