package fleet_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/tools/clientcmd/api"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
)

// openAmongMany opens a fleet so large that a member out of focus waits for minutes between probes.
// The other members are invalid, and so cost no connection.
func openAmongMany(t *testing.T, member sandbox.Context) *fleet.Fleet {
	config := Sandbox(t).Config(member)
	for i := range 10_000 {
		config.Contexts[fmt.Sprint("invalid-", i)] = &api.Context{}
	}
	return openLive(t, fleet.Options{}, Write(t, filepath.Join(t.TempDir(), "config"), encode(t, config)))
}

func awaitProblem(t *testing.T, f *fleet.Fleet, want string) *fleet.Member {
	t.Helper()
	Eventually(t, func() error { return Equal(f.Snapshot().Member("eu").Problem(), want) })
	return f.Snapshot().Member("eu")
}

func TestAMemberInFocusIsUnreachableWhileItIsSilent(t *testing.T) {
	t.Parallel()
	var isFrozen atomic.Bool
	var probes atomic.Int32
	thawed := make(chan struct{})
	through := Get(t, "eu").Through(WithQuietWatches(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if isFrozen.Load() {
			select {
			case <-thawed:
			case <-r.Context().Done():
			}
		}
		server.ServeHTTP(w, r)
		if r.URL.Path == "/version" {
			probes.Add(1)
		}
	}))
	f := openAmongMany(t, through)
	before := awaitProblem(t, f, "")
	defer f.Focus([]string{"eu", "no member"})()
	f.Focus([]string{"eu"})() // the first call still holds it
	Eventually(t, func() error { return Equal(probes.Load() >= 2, "true") })

	isFrozen.Store(true)
	var requests async.Group
	for range 40 { // more than may be in flight
		requests.Go(func() {
			if _, err := (kube.Client{Transport: before}).Get(t.Context(), "/api/v1/namespaces/default"); err != nil {
				t.Errorf("a request has not outlasted the silence: %v", err)
			}
		})
	}
	awaitProblem(t, f, "unreachable: silent for 5s")
	close(thawed)
	requests.Wait()
	after := awaitProblem(t, f, "")
	Check(t, Equal(after.Epoch > before.Epoch && after.Catalog != nil, "true"))
}

func TestAMemberThatFreezesWhileItsCatalogIsReadIsSilentToo(t *testing.T) {
	t.Parallel()
	var isFrozen atomic.Bool
	through := Get(t, "eu").Through(WithQuietWatches(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if rereadsCatalog := r.Header.Get("If-None-Match") != ""; rereadsCatalog {
			isFrozen.Store(true)
		}
		if isFrozen.Load() {
			<-r.Context().Done()
			return
		}
		server.ServeHTTP(w, r)
	}))
	f := openLive(t, fleet.Options{}, Kubeconfig(t, through))
	defer f.Focus([]string{"eu"})()
	awaitProblem(t, f, "unreachable: silent for 5s")
}
