package ui

import (
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
	appsv1 "k8s.io/api/apps/v1"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

// workloadRig is a dashboard of 80 by 24 whose bundle has put the Deployment web on eu and us. Three further members are down.
type workloadRig struct {
	*driver
	Space
	eu, us Cluster
	web    inspect.Ref
}

func newWorkloadRig(t *testing.T) *workloadRig {
	t.Parallel()
	r := &workloadRig{eu: Get(t, "eu"), us: Get(t, "us")}
	r.Space = NewSpace(r.eu, r.us)
	kind := appsv1.SchemeGroupVersion.WithKind("Deployment")
	r.web = inspect.Ref{GroupVersionKind: kind, Namespace: string(r.Space), Name: "web"}
	contexts := []sandbox.Context{r.eu.Context(), r.us.Context()}
	for _, name := range []string{"x1", "x2", "x3"} {
		contexts = append(contexts, sandbox.Context{Name: name, Address: sandbox.FreeAddress()})
	}
	r.driver = newDriver(t, fleet.Options{Kubeconfigs: []string{Kubeconfig(t, contexts...)}}, r.Space)
	r.send(tea.WindowSizeMsg{Width: 80, Height: 24})
	r.saveManifests(Deployment("web", "web:1"))
	plan, err := r.backend.options.Engine.Plan(t.Context(), r.spec)
	Check(t, err)
	run, err := r.backend.options.Engine.Apply(t.Context(), reconcile.Approval{Plan: plan, Changes: plan.Changes})
	Check(t, err)
	run.Wait()
	return r
}

func (r *workloadRig) perform(effect screen.Effect) { r.start(r.apply(effect)) }

// press leaves the pause before each key that a confirmation needs.
func (r *workloadRig) press(keys ...string) {
	for _, key := range keys {
		r.runFor(50 * time.Millisecond)
		r.send(keyPress(key))
	}
}

func TestAScaleInTheDashboardIsReviewedWrittenAndUndone(t *testing.T) {
	r := newWorkloadRig(t)
	r.eu.Apply("test", r.In("---\napiVersion: autoscaling/v1\nkind: HorizontalPodAutoscaler\nmetadata: {name: web}\n"+
		"spec: {maxReplicas: 8, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}\n"))
	members := []string{"eu", "us", "x1", "x2", "x3"}
	r.perform(r.backend.askScale(r.state, r.web, members))
	r.press("-1", "enter")
	r.waitFor(`Not scaled to "-1": give a whole number`)

	r.perform(r.backend.askScale(r.state, r.web, members))
	r.press("5", "enter")
	notices := []string{"eu: HorizontalPodAutoscaler web would take", "eu, us: the next apply of bundle", "x1", "x2", "x3"}
	r.waitFor(append(notices, "to 5 replicas", "replicas: 5")...)
	r.press("A")
	r.waitFor(append(notices, "Write this?")...)
	r.press("y")
	r.waitFor("2 done")
	r.us.Expect(r.Deployment("web"), "spec.replicas", "5")

	r.press("u")
	r.waitFor("Undo of run", "replicas: 2")
	r.press("a", "y")
	r.us.Await(r.Deployment("web"), "spec.replicas", "2")
}

func TestARestartInTheDashboardIsApprovedOnceAndOnlyOnceItIsShown(t *testing.T) {
	r := newWorkloadRig(t)
	r.spec.Waves = []reconcile.Wave{{Name: "canary"}}
	r.backend.options.Plan.SetSpec(r.spec)
	r.state.SelectedMembers = map[string]bool{"us": true}
	opening := r.backend.openRestart(r.state, r.web, []string{"eu"})
	r.perform(screen.Effect{Open: opening.Open})
	r.press("A")
	r.waitFor("the plan has not arrived yet")

	r.start(opening.Cmd)
	r.waitFor("restartedAt")
	r.press("enter", "a")
	r.waitFor("Write this?", "wave canary: eu")
	r.press("y")
	r.waitFor("1 done")
	r.us.Expect(r.Deployment("web"), "spec.template.metadata.annotations", Missing)

	Check(t, Lacks(ansi.Strip(r.View()), "u undo"))
	Check(t, Equal(r.backend.openUndo(r.state, r.state.Progress.Run).Message, "A restart has nothing to undo."))
	r.press("u", "esc")
	Check(t, Equal(r.state.Running(), "true")) // its gate still waits
	Check(t, Equal(r.navigation.canGoBack(), "false"))
	Check(t, Lacks(ansi.Strip(r.View()), "Restart of"))
}

func TestASummaryThatWaitedDoesNotStartASecondRun(t *testing.T) {
	r := newWorkloadRig(t)
	r.spec.Waves = []reconcile.Wave{{Name: "canary", Timeout: time.Hour}}
	r.backend.options.Plan.SetSpec(r.spec)
	for _, member := range []string{"eu", "us"} {
		r.perform(r.backend.openRestart(r.state, r.web, []string{member}))
		r.waitFor("restartedAt", "approve all")
		r.press("A")
		r.waitFor("Write this?", "wave canary: "+member)
	}
	r.press("y")
	r.waitFor("1 done")
	first := r.state.Run
	t.Cleanup(func() { first.Wait() })
	r.press("esc")
	r.waitFor("Write this?", "wave canary: eu")
	r.press("y")
	r.waitFor("Nothing was written: another run is under way.")
	r.eu.Expect(r.Deployment("web"), "spec.template.metadata.annotations", Missing)
}
