package fleet_test

import (
	"errors"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
)

func TestTheRegistrySaysWhyAKindCannotBeUsed(t *testing.T) {
	t.Parallel()
	down := sandbox.Context{Name: "down", Address: sandbox.FreeAddress()}
	f := openLive(t, fleet.Options{}, Kubeconfig(t, Get(t, "eu").Context(), Get(t, "old").Context(), down))
	catalogs := awaitStates(t, f, "down=unreachable eu=ready old=ready").Catalogs()
	registry := discovery.NewRegistry()
	accessor, err := discovery.Paths{Desired: "spec.size", Ready: "status.ready"}.Accessor()
	Check(t, err)
	beta := schema.FromAPIVersionAndKind("batch/v1beta1", "CronJob")
	review := schema.FromAPIVersionAndKind("authentication.k8s.io/v1", "TokenReview")
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			registry.Register(beta, accessor)
			registry.Register(review, accessor)
			registry.Delete(schema.FromAPIVersionAndKind("batch/v1", "Job"))
			registry.Watchables(catalogs)
		})
	}
	all.Wait()

	_, err = registry.Get(beta, catalogs)
	fault, _ := errors.AsType[*discovery.KindError](err)
	Check(t, Equal(fault.NotRegistered, "false"))
	Check(t, Contains(fault.NotServed, "eu"))
	Check(t, Equal(fault.Unknown, "[down]"))
	_, err = registry.Get(schema.FromAPIVersionAndKind("batch/v1", "Job"), catalogs)
	Check(t, Equal(err, "batch/v1/Job is not registered"))

	delete(catalogs, "down")
	kinds, leftOut := registry.Watchables(catalogs)
	Check(t, Equal(kinds, "[apps/v1, Kind=DaemonSet apps/v1, Kind=Deployment apps/v1, Kind=StatefulSet batch/v1, Kind=CronJob]"))
	Check(t, Contains(leftOut, "CollaSet is not served by eu, old",
		"TokenReview cannot be watched", "v1beta1/CronJob is not served by eu"))

	t.Run("1.24", func(t *testing.T) {
		NeedsOldest(t)
		Check(t, Equal(fault.NotServed, "[eu]"))
	})
}
