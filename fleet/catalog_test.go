package fleet_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/fleet"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
)

// awaitSupport waits until a member is ready, and its catalog says want of a kind.
func awaitSupport(t *testing.T, f *fleet.Fleet, member, apiVersion, kind, want string) {
	t.Helper()
	Eventually(t, func() error {
		if m := f.Snapshot().Member(member); m.State == fleet.Ready {
			return Equal(m.Catalog.Support(schema.FromAPIVersionAndKind(apiVersion, kind)), want)
		}
		return fmt.Errorf("%s is not ready", member)
	})
}

// matrixRows gives, by kind, whether it is namespaced, served everywhere and watchable, and whether the members differ.
func matrixRows(f *fleet.Fleet) map[string]string {
	rows := map[string]string{}
	for _, row := range f.Snapshot().Catalogs().Matrix() {
		rows[row.Kind] = fmt.Sprint(row.Namespaced, row.Everywhere, row.Watchable, row.Differs)
	}
	return rows
}

func TestCatalogsTellVersionsApart(t *testing.T) {
	t.Parallel()
	f := openLive(t, fleet.Options{}, Kubeconfig(t, Get(t, "eu").Context(), Get(t, "old").Context()))
	awaitSupport(t, f, "old", "v1", "Pod", "served")
	awaitSupport(t, f, "eu", "autoscaling/v2beta2", "HorizontalPodAutoscaler", "other-version")
	awaitSupport(t, f, "eu", "policy/v1beta1", "PodSecurityPolicy", "absent")
	rows := matrixRows(f)
	Check(t, Equal(rows["Pod"], "true true true false"))
	Check(t, Equal(rows["TokenReview"], "false true false false"))
	Check(t, Equal(rows["Scale"], ""))

	t.Run("1.24", func(t *testing.T) {
		NeedsOldest(t)
		awaitSupport(t, f, "old", "autoscaling/v2beta2", "HorizontalPodAutoscaler", "served")
		Check(t, Equal(matrixRows(f)["PodSecurityPolicy"], "false false false true"))
	})
}

func TestACRDShowsWhenInstalledAndRemoved(t *testing.T) {
	t.Parallel()
	OnNewestAndOldest(t, func(t *testing.T, name string) {
		t.Parallel()
		c := Get(t, name)
		group := Unique() + ".example"
		viewer := sandbox.Context{Name: "viewer", Address: c.Address, User: "viewer"} // who may not watch CRDs
		f := openLive(t, fleet.Options{}, Kubeconfig(t, c.Context(), viewer))
		both := func(want string) {
			awaitSupport(t, f, name, group+"/v1", "Widget", want)
			awaitSupport(t, f, "viewer", group+"/v1", "Widget", want)
		}
		both("absent")
		c.Apply("test", CRD(group))
		both("served")
		c.Delete(CRDPath(group))
		both("absent")
	})
}

// danglingAPIService gives an API group to a Service that does not exist.
const danglingAPIService = `apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.%[1]s}
spec:
  group: %[1]s
  version: v1
  groupPriorityMinimum: 1
  versionPriority: 1
  insecureSkipTLSVerify: true
  service: {namespace: default, name: nothing}
`

func TestAnAPIServiceThatPointsAtNothingIsUnknown(t *testing.T) {
	t.Parallel()
	OnNewestAndOldest(t, func(t *testing.T, name string) {
		c := Get(t, name)
		group := Unique() + ".example"
		c.Apply("test", fmt.Sprintf(danglingAPIService, group))
		defer c.Delete("/apis/apiregistration.k8s.io/v1/apiservices/v1." + group)
		f := openLive(t, fleet.Options{}, Kubeconfig(t, c.Context()))
		awaitSupport(t, f, name, group+"/v1", "Thing", "unknown")
		awaitSupport(t, f, name, "apps/v1", "Deployment", "served")
		awaitSupport(t, f, name, "other.example/v1", "Thing", "absent")
	})
}

func TestAFailedDiscoveryMakesAServedKindUnknown(t *testing.T) {
	t.Parallel()
	var failing atomic.Bool
	old := Get(t, "old").Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		RefuseAggregatedDiscovery(r)
		if failing.Load() && strings.HasPrefix(r.URL.Path, "/apis/apps/") {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		server.ServeHTTP(w, r)
	})
	f := openLive(t, fleet.Options{}, Kubeconfig(t, old))
	awaitSupport(t, f, "old", "apps/v1", "Deployment", "served")
	failing.Store(true)
	f.Refresh()
	awaitSupport(t, f, "old", "apps/v1", "Deployment", "unknown")
	awaitSupport(t, f, "old", "batch/v1", "Job", "served")
	failing.Store(false)
	awaitSupport(t, f, "old", "apps/v1", "Deployment", "served")
}
