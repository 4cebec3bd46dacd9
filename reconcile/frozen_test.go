package reconcile_test

import (
	"net/http"
	"sync/atomic"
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

func TestARunWritesToAMemberThatOnlySeemsSilent(t *testing.T) {
	r := newRig(t, "eu").save(keep)
	var ignoresProbes atomic.Bool
	r.intercept(WithQuietWatches(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		isProbe := request.URL.Path == "/version" || request.URL.Path == "/apis"
		if ignoresProbes.Load() && isProbe {
			<-request.Context().Done()
			return
		}
		server.ServeHTTP(w, request)
	}))
	members, err := fleet.Open(t.Context(), fleet.Options{Kubeconfigs: []string{Kubeconfig(t, r.contexts...)}, Live: true})
	Check(t, err)
	t.Cleanup(members.Close)
	engine := reconcile.New(members, r.options)
	plan, err := engine.Plan(t.Context(), r.spec)
	Check(t, err)

	ignoresProbes.Store(true)
	t.Cleanup(members.Focus([]string{"eu"}))
	Eventually(t, func() error { return Equal(members.Snapshot().Member("eu").Problem(), "unreachable: silent for 5s") })
	awaitSuccess(t, shownPlan{Plan: plan, t: t, engine: engine}.start(approveAll))
	ignoresProbes.Store(false)
	Eventually(t, func() error { return Equal(members.Snapshot().Member("eu").State, "ready") })
}
