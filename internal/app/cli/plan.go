package cli

import (
	"encoding/json"
	"slices"

	"github.com/spf13/cobra"

	"fleetdeck/internal/app/review"
	"fleetdeck/reconcile"
)

type planJSON struct {
	Changes   []changeJSON        `json:"changes"`
	Errors    []reconcile.Problem `json:"errors"`
	Warnings  []reconcile.Problem `json:"warnings"`
	HandEdits []changeJSON        `json:"handEdits"`
	// Order is empty unless dependsOn puts some of the changes after others.
	Order  []reconcile.OrderedBundle `json:"order"`
	Groups []groupJSON               `json:"groups"`
	Hooks  []reconcile.Hook          `json:"hooks"`
}

type changeJSON struct {
	Action reconcile.Action `json:"action"`
	Bundle string           `json:"bundle"`
	reconcile.Ref
	Clusters []string          `json:"clusters"`
	Fields   []reconcile.Field `json:"fields"`
	Reason   string            `json:"reason"`
	Warnings []string          `json:"warnings"`
	Takes    []reconcile.Ref   `json:"takes"`
	Manifest json.RawMessage   `json:"manifest,omitempty"`
}

type groupJSON struct {
	Action reconcile.Action `json:"action"`
	reconcile.Ref
	Bundles  []string `json:"bundles"`
	Clusters []string `json:"clusters"`
	// Changes are positions in the plan's changes.
	Changes  []int `json:"changes"`
	Variants int   `json:"variants"`
}

type planCommand struct {
	*app
	outFile         string
	failOnHandEdits bool
	summary         bool
}

func newPlanCommand(a *app) *cobra.Command {
	c := &planCommand{app: a}
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show what apply would change, and write nothing",
		Long: `Show how each cluster differs from the manifests: what apply would create,
update, replace or delete (prune). The diffs come from server-side dry-runs, so
nothing is written. Without -f or -k it plans the bundles of fleetdeck.yaml.

Exit status: 0 nothing to change; 1 changes are pending; 2 an error, a blocked
change, or a cluster that has not answered.`,
		Example: `  # Compare a folder of manifests with every cluster
  fleetdeck plan -f ./manifests

  # Check production for drift, in one line for each object
  fleetdeck plan -l env=prod --summary

  # Save the plan for apply --plan, and print it for a pull request
  fleetdeck plan --out shop.plan -o markdown`,
		Args: argumentCount(0, 0),
		RunE: c.run,
	}
	cmd.Flags().StringVar(&c.outFile, "out", "", "save the plan in this `file`, for apply --plan")
	cmd.Flags().BoolVar(&c.failOnHandEdits, "fail-on-hand-edits", false,
		"exit with 1 for fields that were added by hand, as for a pending change")
	cmd.Flags().BoolVar(&c.summary, "summary", false, summaryUsage)
	return cmd
}

func (c *planCommand) run(cmd *cobra.Command, _ []string) error {
	spec, err := c.spec()
	if err != nil {
		return err
	}
	members, err := c.connect(cmd.Context())
	if err != nil {
		return err
	}
	defer members.Close()
	plan, err := c.newEngine(members).Plan(cmd.Context(), spec)
	if err != nil {
		return err
	}
	shown := newShownPlan(plan, members.Snapshot(), c.summary)
	if err := c.print(shown); err != nil {
		return err
	}
	if c.outFile != "" {
		if err := writePlanFile(c.outFile, plan); err != nil {
			return err
		}
	}
	c.stderr.problems("warning", shown.notices())
	c.stderr.problems("error", shown.errors())
	switch {
	case len(plan.Errors) > 0 || shown.hasBlocked():
		return exitIncomplete
	case len(plan.Changes) > 0, c.failOnHandEdits && len(plan.HandEdits) > 0:
		return exitNo
	}
	return nil
}

func (c *planCommand) print(shown shownPlan) error {
	plan := shown.Plan
	switch c.flags.format {
	case formatJSON:
		return printJSON(c.stdout, planJSON{
			Changes:   changesAsJSON(plan.Changes),
			Groups:    groupsAsJSON(shown.Review),
			Errors:    nonNil(plan.Errors),
			Warnings:  nonNil(plan.Notices),
			HandEdits: changesAsJSON(plan.HandEdits),
			Order:     nonNil(plan.Order(writableChanges(plan))),
			Hooks:     nonNil(plan.Hooks(plan.Changes)),
		})
	case formatMarkdown:
		c.stdout.raw(planMarkdown(shown))
	default:
		shown.printText(c.stdout, c.stderr)
		if shown.hasBlocked() {
			c.stderr.line(blockedAdvice)
		}
	}
	return nil
}

func isBlocked(change *reconcile.Change) bool { return change.Action == reconcile.Blocked }

// writableChanges returns the changes of a plan that are not blocked.
func writableChanges(plan *reconcile.Plan) []*reconcile.Change {
	return slices.DeleteFunc(slices.Clone(plan.Changes), isBlocked)
}

func changesAsJSON(changes []*reconcile.Change) []changeJSON {
	all := []changeJSON{}
	for _, change := range changes {
		printed := changeJSON{
			Action:   change.Action,
			Bundle:   change.Bundle,
			Ref:      change.Ref,
			Clusters: change.Members,
			Fields:   nonNil(change.Fields),
			Takes:    nonNil(change.Takes),
			Reason:   change.Reason,
			Warnings: nonNil(change.Warnings),
		}
		if !isBlocked(change) {
			printed.Manifest = review.NewManifest(change)
		}
		all = append(all, printed)
	}
	return all
}

func groupsAsJSON(grouped *review.Review) []groupJSON {
	positions := map[*reconcile.Change]int{}
	for i, change := range grouped.Plan.Changes {
		positions[change] = i
	}
	all := []groupJSON{}
	for _, group := range grouped.Groups {
		printed := groupJSON{
			Action:   group.Action,
			Ref:      group.Ref,
			Bundles:  group.Bundles,
			Clusters: group.Members,
			Variants: group.VariantCount(),
		}
		for _, change := range group.Changes {
			printed.Changes = append(printed.Changes, positions[change])
		}
		all = append(all, printed)
	}
	return all
}
