package reconcile_test

import (
	"fmt"
	"strings"
	"testing"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile"
)

// approveAll asks for nothing special. The methods of shownPlan fill in the plan and all its changes.
var approveAll reconcile.Approval

// shownPlan is a plan that the operator has before them, with the engine that made it.
type shownPlan struct {
	*reconcile.Plan
	t      *testing.T
	engine *reconcile.Engine
}

// is requires the plan to have exactly these rows.
func (s shownPlan) is(lines ...string) shownPlan {
	s.t.Helper()
	if err := Equal(rows(s.Plan), strings.Join(lines, "\n")); err != nil {
		s.t.Fatalf("%v\nin full:\n%s", err, details(s.Plan))
	}
	return s
}

// says requires each part to be somewhere in the plan's text.
func (s shownPlan) says(parts ...string) shownPlan {
	s.t.Helper()
	Check(s.t, Contains(details(s.Plan), parts...))
	return s
}

// start approves the whole plan, and returns while the run goes on.
func (s shownPlan) start(approval reconcile.Approval) *reconcile.Run {
	s.t.Helper()
	approval.Plan = s.Plan
	approval.Changes = s.Changes
	run, err := s.engine.Apply(s.t.Context(), approval)
	Check(s.t, err)
	return run
}

// run approves the whole plan, and waits for the run to end, however it does.
func (s shownPlan) run(approval reconcile.Approval) *reconcile.Progress {
	s.t.Helper()
	return s.start(approval).Wait()
}

// runOnly approves some changes, and waits for the run to end.
func (s shownPlan) runOnly(changes ...*reconcile.Change) *reconcile.Progress {
	s.t.Helper()
	run, err := s.engine.Apply(s.t.Context(), reconcile.Approval{Plan: s.Plan, Changes: changes})
	Check(s.t, err)
	return run.Wait()
}

// apply approves the whole plan, and requires all of it to be done, and stored as shown.
func (s shownPlan) apply() *reconcile.Progress {
	s.t.Helper()
	progress := s.run(approveAll)
	if !progress.Succeeded() {
		s.t.Fatalf("the run has failed:\n%+v", progress)
	}
	Check(s.t, Lacks(fmt.Sprint(progress.Results), "otherwise than shown"))
	return progress
}

// saved returns the plan as the content of a file.
func (s shownPlan) saved() []byte {
	s.t.Helper()
	content, err := s.Save()
	Check(s.t, err)
	return content
}

// rows gives a plan as "update Deployment web [eu us]", with a line for each change and each error.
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

// diffOf gives a change as "path: from -> to owner", with a line for each field.
func diffOf(c *reconcile.Change) string {
	var lines []string
	for _, f := range c.Fields {
		line := fmt.Sprintf("%s: %s -> %s %s", f.Path, kube.JSON(f.From), kube.JSON(f.To), f.Owner)
		lines = append(lines, strings.TrimSpace(line))
	}
	return strings.Join(lines, "\n")
}

// outcomes gives the results of a run as "eu web done, us web stale".
func outcomes(progress *reconcile.Progress) string {
	var lines []string
	for _, r := range progress.Results {
		lines = append(lines, fmt.Sprint(r.Member, " ", r.Name, " ", r.Outcome))
	}
	return strings.Join(lines, ", ")
}
