package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/app/report"
	"fleetdeck/reconcile"
)

// maxDifferences is how many members, or sets of members with equal images, the column DIFFERS ON has.
const maxDifferences = 5

type workloadsJSON struct {
	Workloads []workloadJSON      `json:"workloads"`
	Errors    []reconcile.Problem `json:"errors"`
}

type workloadJSON struct {
	Cluster string `json:"cluster"`
	reconcile.Ref
	Desired int64            `json:"desired"`
	Ready   int64            `json:"ready"`
	Updated int64            `json:"updated"`
	Images  []string         `json:"images"`
	Health  discovery.Health `json:"health"`
	Reason  string           `json:"reason"`
}

type workloadsCommand struct{ *app }

func newWorkloadsCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "workloads",
		Short: "List workloads, with their health and images",
		Long: `List the Deployments, StatefulSets, DaemonSets, Jobs and other workloads of all
clusters. Each has one row, which says why it is unhealthy, and which clusters
run other images than most.

Exit status: 0 every cluster has answered, healthy or not; 2 one has not.`,
		Example: `  # List the workloads of all namespaces
  fleetdeck workloads

  # List those of one namespace in production, with an entry for each cluster
  fleetdeck workloads -n shop -l env=prod -o json`,
		Args: argumentCount(0, 0),
		RunE: workloadsCommand{app: a}.run,
	}
}

func (c workloadsCommand) run(cmd *cobra.Command, _ []string) error {
	members, err := c.connect(cmd.Context())
	if err != nil {
		return err
	}
	defer members.Close()
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	tracker := inspect.Track(ctx, members, inspect.Query{
		Registry:  c.registry,
		Namespace: c.flags.namespace,
		Once:      true,
		AtOnce:    c.flags.concurrency * len(c.registry.Kinds()), // --concurrency counts members, and each lists every kind
	})
	found := tracker.Get()
	for found.Loading {
		found, err = tracker.Next(ctx, found.Revision)
		if err != nil {
			return err
		}
	}
	return c.print(members.Snapshot(), found)
}

func (c workloadsCommand) print(snapshot *fleet.Snapshot, found *inspect.Workloads) error {
	warnOfDiscoveryFailures(c.stderr, snapshot)
	members := report.Roster(snapshot.Members)
	problems := fleetProblems(snapshot)
	problems = append(problems, report.InspectedProblems(found.Problems)...)
	if c.flags.wantsJSON() {
		listed := workloadsJSON{Workloads: workloadsAsJSON(found.Rows), Errors: nonNil(problems)}
		if err := printJSON(c.stdout, listed); err != nil {
			return err
		}
	} else {
		c.stdout.table(workloadsTable(found.Rows, members.Describe))
	}
	c.stderr.problems("error", report.ProblemsToPrint(members, problems))
	if len(problems) > 0 {
		return exitIncomplete
	}
	return nil
}

// workloadsAsJSON gives an item for each workload on each member, sorted by member.
func workloadsAsJSON(rows []inspect.Row) []workloadJSON {
	workloads := []workloadJSON{}
	for _, row := range rows {
		ref := reconcile.Ref{APIVersion: row.GroupVersion().String(), Kind: row.Kind, Namespace: row.Namespace, Name: row.Name}
		for _, instance := range row.Instances {
			workloads = append(workloads, workloadJSON{
				Cluster: instance.Member,
				Ref:     ref,
				Desired: instance.Desired,
				Ready:   instance.Ready,
				Updated: instance.Updated,
				Images:  nonNil(instance.Images),
				Health:  instance.Health,
				Reason:  instance.Reason,
			})
		}
	}
	slices.SortStableFunc(workloads, func(a, b workloadJSON) int { return strings.Compare(a.Cluster, b.Cluster) })
	return workloads
}

// workloadsTable gives a row for each workload, across members.
func workloadsTable(rows []inspect.Row, describe report.Describer) [][]string {
	table := [][]string{{"WORKLOAD", "CLUSTERS", "READY", "HEALTH", "IMAGES", "DIFFERS ON", "REASON"}}
	for _, row := range rows {
		table = append(table, []string{
			row.String(),
			strconv.Itoa(len(row.Instances)),
			fmt.Sprintf("%d/%d", row.Ready, row.Desired),
			string(row.Health),
			strings.Join(row.Images, " "),
			describeOtherImages(row, describe),
			row.LocatedReason(describe),
		})
	}
	return table
}

// describeOtherImages says who runs other images than most members, and which. The rarest come first.
// The count of the rest is one of members, not of sets.
func describeOtherImages(row inspect.Row, describe report.Describer) string {
	isUsual := func(instance inspect.Instance) bool { return !instance.HasOtherImages }
	differing := slices.DeleteFunc(slices.Clone(row.Instances), isUsual)
	imagesOf := func(instance inspect.Instance) string { return strings.Join(instance.Images, " ") }
	sets := report.MergeAlike(differing, imagesOf)
	slices.SortStableFunc(sets, func(a, b []inspect.Instance) int { return len(a) - len(b) })
	var parts []string
	unnamed := len(differing)
	for _, alike := range sets[:min(len(sets), maxDifferences)] {
		parts = append(parts, describe(inspect.MembersOf(alike))+" ("+imagesOf(alike[0])+")")
		unnamed -= len(alike)
	}
	if unnamed > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(parts, ", "), unnamed)
	}
	return strings.Join(parts, ", ")
}
