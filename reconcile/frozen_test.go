package reconcile_test

import (
	"testing"
	"time"

	"fleetdeck/fleet"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

func TestAMemberOfARunThatFreezesIsNoticedBeforeItsTimeout(t *testing.T) {
	r := newRig(t, "eu").inWaves(reconcile.Wave{Timeout: time.Hour, Soak: time.Hour}).save(keep)
	link := r.first.Link(0)
	kubeconfig := Kubeconfig(t, sandbox.Context{Name: "eu", Address: link.Address})
	members, err := fleet.Open(t.Context(), fleet.Options{Kubeconfigs: []string{kubeconfig}, Live: true})
	Check(t, err)
	t.Cleanup(members.Close)
	engine := reconcile.New(members, r.options)
	plan, err := engine.Plan(t.Context(), r.spec)
	Check(t, err)
	run := shownPlan{Plan: plan, t: t, engine: engine}.start(approveAll)
	awaitPhases(t, run, "eu=soaking")

	link.Freeze()
	Eventually(t, func() error { return Equal(members.Snapshot().Member("eu").Problem(), "unreachable: silent for 5s") })
	run.Abort()
	run.Wait()
}
