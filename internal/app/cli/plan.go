package cli

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile"
)

type changeJSON struct {
	Action reconcile.Action `json:"action"`
	Bundle string           `json:"bundle"`
	reconcile.Ref
	Clusters []string          `json:"clusters"`
	Fields   []reconcile.Field `json:"fields"`
	Reason   string            `json:"reason"`
	Warnings []string          `json:"warnings"`
	Manifest json.RawMessage   `json:"manifest,omitempty"`
}

func (a *app) planCommand() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use: "plan", Short: "Print how each cluster differs from the manifests", Args: arguments(0, 0),
		Example: "  fleetdeck plan -f ./manifests\n  fleetdeck plan --out shop.plan -o markdown",
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.plan(cmd.Context(), out) },
	}
	cmd.Flags().StringVar(&out, "out", "", "save the plan in this `file`, for apply --plan")
	return cmd
}

func (a *app) plan(ctx context.Context, out string) error {
	spec, err := a.spec()
	if err != nil {
		return err
	}
	members, err := a.openFleet(ctx, false)
	if err != nil {
		return err
	}
	defer members.Close()
	plan, err := a.engine(members).Plan(ctx, spec)
	if err != nil {
		return err
	}
	switch a.format {
	case "json":
		err = printPlanJSON(a.out, plan)
	case "markdown":
		a.out.raw(markdown(plan))
	default:
		printPlan(a.out, plan)
	}
	if err == nil && out != "" {
		err = savePlan(out, plan)
	}
	if err != nil {
		return err
	}
	a.err.problems("warning", plan.Notices)
	a.err.problems("error", plan.Errors)
	return verdict(len(plan.Errors) > 0 || slices.ContainsFunc(plan.Changes, isBlocked), len(plan.Changes) > 0)
}

func isBlocked(c *reconcile.Change) bool { return c.Action == reconcile.Blocked }

func printPlan(o *output, plan *reconcile.Plan) {
	for _, c := range plan.HandEdits {
		printChange(o, report.HandMark+" "+report.HandHeading(c), c, report.HandDiff(c))
	}
	for _, c := range plan.Changes {
		printChange(o, report.Mark(c.Action)+" "+report.Heading(c), c, report.Diff(c))
	}
	for _, line := range overviewOf(plan) {
		o.line(line)
	}
	o.line(conclusion(plan))
}

// overviewOf gives the order of a run, and the protected members that it would write to.
func overviewOf(plan *reconcile.Plan) []string {
	writable := slices.DeleteFunc(slices.Clone(plan.Changes), isBlocked)
	lines := report.Route(plan.Waves(writable))
	if protected := report.Protected(plan, writable); len(protected) > 0 {
		lines = append(lines, "protected: "+strings.Join(protected, ", "))
	}
	return lines
}

func printChange(o *output, heading string, c *reconcile.Change, diff []fields.Line) {
	o.line(heading)
	o.line("  " + strings.Join(c.Members, ", "))
	for _, note := range report.Notes(c) {
		o.line("  " + note)
	}
	o.diff("    ", diff)
	o.line("")
}

func conclusion(plan *reconcile.Plan) string {
	if len(plan.Changes) > 0 {
		return "Plan: " + report.Total(plan.Changes) + "."
	}
	inSync := 0
	for _, standing := range plan.Members {
		if standing.InSync() {
			inSync++
		}
	}
	if len(plan.Errors) > 0 {
		return "The plan is incomplete. " + printable.Count(inSync, "cluster") + " known to be in sync."
	}
	return "No changes. " + printable.Count(inSync, "cluster") + " in sync."
}

func changesJSON(all []*reconcile.Change) []changeJSON {
	changes := []changeJSON{}
	for _, c := range all {
		change := changeJSON{Action: c.Action, Bundle: c.Bundle, Ref: c.Ref, Clusters: c.Members, Fields: list(c.Fields), Reason: c.Reason, Warnings: list(c.Warnings)}
		if c.Action == reconcile.Create {
			_, manifest := c.YAML(c.Members[0])
			change.Manifest, _ = yaml.YAMLToJSON([]byte(manifest)) // it was made from JSON
		}
		changes = append(changes, change)
	}
	return changes
}

func printPlanJSON(o *output, plan *reconcile.Plan) error {
	return printJSON(o, struct {
		Changes   []changeJSON        `json:"changes"`
		Errors    []reconcile.Problem `json:"errors"`
		Warnings  []reconcile.Problem `json:"warnings"`
		HandEdits []changeJSON        `json:"handEdits"`
	}{changesJSON(plan.Changes), list(plan.Errors), list(plan.Notices), changesJSON(plan.HandEdits)})
}
