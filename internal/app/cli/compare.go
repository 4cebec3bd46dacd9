package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/compare"
	"fleetdeck/internal/app/report"
	"fleetdeck/reconcile"
)

type comparisonJSON struct {
	reconcile.Ref
	Variants      []comparedVariantJSON `json:"variants"`
	Missing       []string              `json:"missing"`
	OtherVersions []otherVersionJSON    `json:"otherVersions"`
	NotCompared   []notComparedJSON     `json:"notCompared"`
	Errors        []reconcile.Problem   `json:"errors"`
}

type comparedVariantJSON struct {
	Clusters []string          `json:"clusters"`
	Fields   []reconcile.Field `json:"fields"`
}

type otherVersionJSON struct {
	APIVersion string   `json:"apiVersion"`
	Clusters   []string `json:"clusters"`
}

type notComparedJSON struct {
	Field    string   `json:"field"`
	Reason   string   `json:"reason"`
	Clusters []string `json:"clusters"`
}

type compareCommand struct{ *app }

func newCompareCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "compare KIND/NAME",
		Short: "Show how one object differs between clusters",
		Long: `Show how one live object differs between clusters. Clusters with the same
content form a group, and each group is shown as a diff against the largest.

KIND is any name that kubectl takes. Fields that the server fills in are left
out, and the values of Secrets are masked.

Exit status: 0 it is the same on all; 1 it differs, or some clusters lack it;
2 a cluster could not be read, or none has the object.`,
		Example: `  # Find the clusters on which a Deployment is different
  fleetdeck compare deploy/web -n shop

  # Compare a cluster-scoped object across production, as JSON
  fleetdeck compare clusterrole/view -l env=prod -o json`,
		Args:              argumentCount(1, 2),
		ValidArgsFunction: objectCompleter{app: a}.complete,
		RunE:              compareCommand{app: a}.run,
	}
}

func (c compareCommand) run(cmd *cobra.Command, args []string) error {
	object, err := parseObjectArgument(args)
	if err != nil {
		return err
	}
	return c.withSettledFleet(cmd.Context(), func(_ *fleet.Fleet, snapshot *fleet.Snapshot) error {
		return c.compare(cmd.Context(), snapshot, object)
	})
}

func (c compareCommand) compare(ctx context.Context, snapshot *fleet.Snapshot, object objectArgument) error {
	ref, err := object.resolve(snapshot.Members, c.flags.namespace)
	if err != nil {
		warnOfDiscoveryFailures(c.stderr, snapshot)
		nothing := &compare.Result{Roster: report.Roster(snapshot.Members)}
		return c.print(nothing, problemsWithKind(snapshot, err))
	}
	comparison := compare.New(snapshot.Members, ref)
	comparison.Read(ctx, c.flags.concurrency)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	result := comparison.Get()
	return c.print(result, append(report.SourceProblems(snapshot), comparisonProblems(result)...))
}

// comparisonProblems lists the members that were not read. An object that no member has is a problem too, as it may be misspelt.
func comparisonProblems(result *compare.Result) []reconcile.Problem {
	var problems []reconcile.Problem
	for _, note := range result.Unread {
		for _, member := range note.Names {
			problems = append(problems, reconcile.Problem{Member: member, Message: note.Text})
		}
	}
	if len(result.Missing.Names) == result.MemberCount {
		message := "no cluster has " + result.Ref.String()
		if result.Ref.Namespace != "" {
			message += "; -n chooses the namespace"
		}
		problems = append(problems, reconcile.Problem{Message: message})
	}
	return problems
}

func (c compareCommand) print(result *compare.Result, problems []reconcile.Problem) error {
	problems = sortedByMember(problems)
	if c.flags.wantsJSON() {
		if err := printJSON(c.stdout, comparisonAsJSON(result, problems)); err != nil {
			return err
		}
	} else if result.MemberCount > 0 {
		c.printText(result)
	}
	c.stderr.problems("error", report.ProblemsToPrint(result.Roster, problems))
	switch {
	case len(problems) > 0:
		return exitIncomplete
	case result.Differs():
		return exitNo
	}
	return nil
}

// printText names every variant before it spends room on any diff.
func (c compareCommand) printText(result *compare.Result) {
	describe := result.Roster.DescribeExactly
	c.stdout.line(result.Headline())
	for _, note := range result.OtherVersions {
		c.stdout.line("Read as " + note.Text + " on " + describe(note.Names))
	}
	for _, note := range result.NotCompared {
		c.stdout.line("Not compared on " + describe(note.Names) + ": " + note.String())
	}
	if !result.Differs() {
		return
	}
	table := [][]string{{"VARIANT", "COUNT", "DIFFERS IN", "CLUSTERS"}}
	for i, variant := range result.Variants {
		members := variant.Description
		if i > 0 {
			members = describe(variant.Names)
		}
		count := strconv.Itoa(len(variant.Names))
		table = append(table, []string{strconv.Itoa(i + 1), count, cmp.Or(variant.Summary, "-"), members})
	}
	if missing := result.Missing.Names; len(missing) > 0 {
		table = append(table, []string{"missing", strconv.Itoa(len(missing)), "-", describe(missing)})
	}
	c.stdout.line("")
	c.stdout.table(table)
	for i, variant := range result.Variants[1:] {
		c.stdout.line("")
		c.stdout.line(fmt.Sprintf("- variant 1, + variant %d: %s", i+2, variant.Description))
		c.stdout.diff("    ", variant.Diff)
	}
}

func comparisonAsJSON(result *compare.Result, problems []reconcile.Problem) comparisonJSON {
	ref := reconcile.Ref{Namespace: result.Ref.Namespace, Name: result.Ref.Name}
	ref.APIVersion, ref.Kind = result.Ref.ToAPIVersionAndKind()
	printed := comparisonJSON{
		Ref:           ref,
		Variants:      []comparedVariantJSON{},
		Missing:       nonNil(result.Missing.Names),
		OtherVersions: []otherVersionJSON{},
		NotCompared:   []notComparedJSON{},
		Errors:        problems,
	}
	for _, variant := range result.Variants {
		differing := fieldsAsJSON(variant.Fields)
		printed.Variants = append(printed.Variants, comparedVariantJSON{Clusters: variant.Names, Fields: differing})
	}
	for _, note := range result.OtherVersions {
		printed.OtherVersions = append(printed.OtherVersions, otherVersionJSON{APIVersion: note.Text, Clusters: note.Names})
	}
	for _, note := range result.NotCompared {
		omitted := notComparedJSON{Field: note.Field, Reason: note.Reason, Clusters: note.Names}
		printed.NotCompared = append(printed.NotCompared, omitted)
	}
	return printed
}
