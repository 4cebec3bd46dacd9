package reconcile_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fleetdeck/fleet"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile"
	"fleetdeck/reconcile/manifest"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

// rig is an operator with one bundle, in a namespace of its own on each cluster.
type rig struct {
	Space
	t          *testing.T
	eu         Cluster // the first cluster
	contexts   []sandbox.Context
	kubeconfig string
	members    fleet.Options
	options    reconcile.Options
	spec       reconcile.Spec
	bundle     *reconcile.Bundle
	fleet      *fleet.Fleet
}

func newRig(t *testing.T, names ...string) *rig {
	t.Helper()
	t.Parallel()
	return startRig(t, names...)
}

func startRig(t *testing.T, names ...string) *rig {
	t.Helper()
	r := &rig{t: t}
	var clusters []Cluster
	for _, name := range names {
		clusters, r.contexts = append(clusters, Get(t, name)), append(r.contexts, Get(t, name).Context())
	}
	r.eu, r.Space = clusters[0], NewSpace(clusters...)
	r.spec.Bundles = make([]reconcile.Bundle, 0, 4)
	r.bundle = r.addBundle()
	return r
}

func (r *rig) addBundle() *reconcile.Bundle {
	r.spec.Bundles = append(r.spec.Bundles, reconcile.Bundle{Namespace: string(r.Space), Manifests: manifest.Source{Paths: []string{r.t.TempDir()}}})
	return &r.spec.Bundles[len(r.spec.Bundles)-1]
}

func (r *rig) saveTo(bundle *reconcile.Bundle, manifests ...string) *rig {
	r.t.Helper()
	Write(r.t, filepath.Join(bundle.Manifests.Paths[0], "all.yaml"), strings.Join(manifests, ""))
	return r
}

func (r *rig) save(manifests ...string) *rig { return r.saveTo(r.bundle, manifests...) }

// engine asks the members anew each time, as a command does.
func (r *rig) engine() *reconcile.Engine {
	r.t.Helper()
	r.kubeconfig = Kubeconfig(r.t, r.contexts...)
	r.members.Kubeconfigs = []string{r.kubeconfig}
	var err error
	r.fleet, err = fleet.Open(r.t.Context(), r.members)
	Check(r.t, err)
	r.t.Cleanup(r.fleet.Close)
	return reconcile.New(r.fleet, r.options)
}

// shown is a plan with the engine that made it.
type shown struct {
	*reconcile.Plan
	rig    *rig
	engine *reconcile.Engine
}

func (r *rig) plan() shown {
	r.t.Helper()
	engine := r.engine()
	plan, err := engine.Plan(r.t.Context(), r.spec)
	Check(r.t, err)
	return shown{plan, r, engine}
}

func (r *rig) watch() *reconcile.Live {
	r.members.Live = true
	live := r.engine().Watch(r.t.Context(), r.spec)
	r.t.Cleanup(live.Close)
	return live
}

// rows gives a plan as "update Deployment web [eu us]", with a line for each error.
func rows(plan *reconcile.Plan) string {
	var lines []string
	for _, c := range plan.Changes {
		lines = append(lines, fmt.Sprint(c.Action, " ", c.Kind, " ", c.Name, " ", c.Members))
	}
	for _, problem := range plan.Errors {
		lines = append(lines, "error "+problem.String())
	}
	return strings.Join(lines, "\n")
}

// details gives all the text of a plan.
func details(plan *reconcile.Plan) string {
	text := rows(plan) + fmt.Sprintln(plan.Notices)
	for _, c := range plan.Changes {
		before, after := c.YAML(c.Members[0])
		text += fmt.Sprintln(c.Reason, c.Warnings, string(kube.JSON(c.Fields)), before, after)
	}
	return text
}

func diffOf(c *reconcile.Change) string {
	var lines []string
	for _, f := range c.Fields {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s: %s -> %s %s", f.Path, kube.JSON(f.From), kube.JSON(f.To), f.Owner)))
	}
	return strings.Join(lines, "\n")
}

func (s shown) is(lines ...string) shown {
	s.rig.t.Helper()
	if err := Equal(rows(s.Plan), strings.Join(lines, "\n")); err != nil {
		s.rig.t.Fatalf("%v\nin full:\n%s", err, details(s.Plan))
	}
	return s
}

func (s shown) says(parts ...string) shown {
	s.rig.t.Helper()
	Check(s.rig.t, Contains(details(s.Plan), parts...))
	return s
}

func (s shown) run(approval reconcile.Approval) *reconcile.Progress {
	s.rig.t.Helper()
	approval.Plan, approval.Changes = s.Plan, s.Changes
	run, err := s.engine.Apply(s.rig.t.Context(), approval)
	Check(s.rig.t, err)
	return run.Wait()
}

// apply approves the whole plan, and requires all of it to be done.
func (s shown) apply() *reconcile.Progress {
	s.rig.t.Helper()
	progress := s.run(reconcile.Approval{})
	if !progress.Succeeded() {
		s.rig.t.Fatalf("the run has failed:\n%+v", progress)
	}
	return progress
}

// converge saves manifests, applies them, and requires the next plan to be empty.
func (r *rig) converge(manifests ...string) *reconcile.Progress {
	r.t.Helper()
	progress := r.save(manifests...).plan().apply()
	r.plan().is()
	return progress
}

func outcomes(progress *reconcile.Progress) string {
	var lines []string
	for _, r := range progress.Results {
		lines = append(lines, fmt.Sprint(r.Member, " ", r.Name, " ", r.Outcome))
	}
	return strings.Join(lines, ", ")
}

func awaitPlan(t *testing.T, live *reconcile.Live, lines ...string) (plan *reconcile.Plan) {
	t.Helper()
	Eventually(t, func() error {
		if plan = live.Plan(); !plan.Settled {
			return fmt.Errorf("the plan has not settled: %+v", plan)
		}
		return Equal(rows(plan), strings.Join(lines, "\n"))
	})
	return plan
}
