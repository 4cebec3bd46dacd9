package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/base/printable"
	"fleetdeck/reconcile"
)

type workloadJSON struct {
	Cluster string `json:"cluster"`
	reconcile.Ref
	Desired int64            `json:"desired"`
	Ready   int64            `json:"ready"`
	Updated int64            `json:"updated"`
	Images  []string         `json:"images"`
	Health  discovery.Health `json:"health"`
}

func (a *app) workloadsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "workloads", Short: "List workloads across clusters, with their health and images", Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.workloads(cmd.Context()) },
	}
}

func (a *app) workloads(ctx context.Context) error {
	members, err := a.openFleet(ctx, false)
	if err != nil {
		return err
	}
	defer members.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	tracker := inspect.Track(ctx, members, inspect.Query{Registry: a.registry, Namespace: a.namespace, Once: true, AtOnce: a.concurrency * len(a.registry.Kinds())})
	found := tracker.Get()
	for found.Loading {
		if found, err = tracker.Next(ctx, found.Revision); err != nil {
			return err
		}
	}
	return a.printWorkloads(members.Snapshot(), found)
}

func (a *app) printWorkloads(snapshot *fleet.Snapshot, found *inspect.Workloads) error {
	a.warnOfUnknownGroups(snapshot)
	problems := unanswered(snapshot)
	for _, problem := range found.Problems {
		problems = append(problems, reconcile.Problem(problem))
	}
	var workloads []workloadJSON
	rows := [][]string{{"WORKLOAD", "CLUSTERS", "READY", "HEALTH", "IMAGES", "DIFFERS ON"}}
	for _, row := range found.Rows {
		var odd []string
		for _, one := range row.Instances {
			ref := reconcile.Ref{APIVersion: row.GroupVersion().String(), Kind: row.Kind, Namespace: row.Namespace, Name: row.Name}
			if workloads = append(workloads, workloadJSON{one.Member, ref, one.Desired, one.Ready, one.Updated, list(one.Images), one.Health}); one.Odd {
				odd = append(odd, one.Member+" ("+strings.Join(one.Images, " ")+")")
			}
		}
		rows = append(rows, []string{
			row.String(), fmt.Sprint(len(row.Instances)), fmt.Sprintf("%d/%d", row.Ready, row.Desired), string(row.Health), strings.Join(row.Images, " "), printable.Some(odd, 5),
		})
	}
	slices.SortStableFunc(workloads, func(a, b workloadJSON) int { return strings.Compare(a.Cluster, b.Cluster) })
	if !a.json() {
		a.out.table(rows)
	} else if err := printJSON(a.out, struct {
		Workloads []workloadJSON      `json:"workloads"`
		Errors    []reconcile.Problem `json:"errors"`
	}{list(workloads), list(problems)}); err != nil {
		return err
	}
	a.err.problems("error", problems)
	return verdict(len(problems) > 0, false)
}
