package fleet_test

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
)

func TestABusyMemberIsSlowAndNotDown(t *testing.T) {
	t.Parallel()
	var refusalsLeft atomic.Int32
	refusalsLeft.Store(6)
	busy := Get(t, "eu").Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.URL.Path == "/version" && refusalsLeft.Add(-1) >= 0 {
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		server.ServeHTTP(w, r)
	})
	path := Kubeconfig(t, busy)
	Check(t, Equal(openSettled(t, fleet.Options{}, path).Member("eu").State, "ready"))

	f := openLive(t, fleet.Options{}, path)
	epoch := awaitStates(t, f, "eu=ready").Member("eu").Epoch
	refusalsLeft.Store(4)
	f.Refresh()
	Eventually(t, func() error { return Equal(refusalsLeft.Load() < 0, "true") })
	Check(t, Equal(awaitStates(t, f, "eu=ready").Member("eu").Epoch == epoch, "true"))
}

func TestASlowRequestIsToldFromASilentMember(t *testing.T) {
	t.Parallel()
	const slowPath = "/api/v1/namespaces/default"
	var isSilent atomic.Bool
	through := Get(t, "eu").Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.URL.Path == slowPath || isSilent.Load() {
			<-r.Context().Done()
			return
		}
		server.ServeHTTP(w, r)
	})
	f := openLive(t, fleet.Options{Timeout: 3 * time.Second}, Kubeconfig(t, through))
	client := kube.Client{Transport: awaitStates(t, f, "eu=ready").Member("eu")}
	_, err := client.Get(t.Context(), slowPath)
	Check(t, Contains(err, "no answer within 3s, though the cluster answers other requests"))
	isSilent.Store(true)
	Check(t, Equal(awaitStates(t, f, "eu=unreachable").Member("eu").Cause, "no answer within 3s"))
}

func TestDiscoveryOfEachGroupHasTheWholeTimeout(t *testing.T) {
	t.Parallel()
	slow := Get(t, "eu").Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		RefuseAggregatedDiscovery(r)
		if r.URL.Path == "/apis/apps/v1" {
			time.Sleep(6 * time.Second) // a slow server
		}
		server.ServeHTTP(w, r)
	})
	member := openSettled(t, fleet.Options{Timeout: time.Minute}, Kubeconfig(t, slow)).Member("eu")
	Check(t, Equal(member.State, "ready"))
	Check(t, Equal(member.Catalog.Support(appsv1.SchemeGroupVersion.WithKind("Deployment")) == discovery.Served, "true"))
}

func TestAServerThatHasNoAPIIsNotReady(t *testing.T) {
	t.Parallel()
	other := Get(t, "eu").Through(func(w http.ResponseWriter, r *http.Request, _ http.Handler) { http.NotFound(w, r) })
	member := openSettled(t, fleet.Options{}, Kubeconfig(t, other)).Member("eu")
	Check(t, Contains(member.Problem(), "unreachable", "404"))
}

func TestAMemberThatTellsOnlyItsVersionIsSilent(t *testing.T) {
	t.Parallel()
	var hasLostEtcd atomic.Bool
	through := Get(t, "eu").Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if hasLostEtcd.Load() && r.URL.Path != "/version" {
			<-r.Context().Done()
			return
		}
		server.ServeHTTP(w, r)
	})
	member := openSettled(t, fleet.Options{Timeout: 3 * time.Second}, Kubeconfig(t, through)).Member("eu")
	client := kube.Client{Transport: member}
	hasLostEtcd.Store(true)
	go func() { // as the dashboard's probes do
		for async.Sleep(t.Context(), 100*time.Millisecond) {
			_, _ = client.Do(t.Context(), kube.Request{Path: "/version"})
		}
	}()
	_, err := client.Get(t.Context(), "/api/v1/namespaces/default")
	Check(t, Equal(err, "no answer within 3s"))
}
