package cli

import (
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/report"
	"fleetdeck/reconcile"
)

type clustersJSON struct {
	Clusters []clusterJSON       `json:"clusters"`
	Errors   []reconcile.Problem `json:"errors"`
}

type clusterJSON struct {
	Name      string            `json:"name"`
	Source    string            `json:"source"`
	Server    string            `json:"server"`
	State     fleet.State       `json:"state"`
	Version   string            `json:"version"`
	LatencyMs int64             `json:"latencyMs"`
	Labels    map[string]string `json:"labels"`
	Error     string            `json:"error"`
	Protected bool              `json:"protected"`
	Hub       bool              `json:"hub"`
	Stale     bool              `json:"stale"`
	Warning   string            `json:"warning"`
	SameAs    []string          `json:"sameAs"`
}

type clustersCommand struct{ *app }

func newClustersCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "clusters",
		Short: "List the clusters, and whether each one answers",
		Long: `List the clusters of your kubeconfig, with the state, Kubernetes version,
latency and labels of each. Use it to check what --context and -l select.

Exit status: 0 all are ready; 1 one is not; 2 a kubeconfig or a hub could not
be read.`,
		Example: `  # List every cluster
  fleetdeck clusters

  # Check which clusters a label selects. Labels are set in fleetdeck.yaml
  fleetdeck clusters -l env=prod

  # Read a folder of kubeconfigs, and print JSON
  fleetdeck clusters --kubeconfig ~/.kube/fleet -o json`,
		Args: argumentCount(0, 0),
		RunE: clustersCommand{app: a}.run,
	}
}

func (c clustersCommand) run(cmd *cobra.Command, _ []string) error {
	return c.withSettledFleet(cmd.Context(), func(_ *fleet.Fleet, snapshot *fleet.Snapshot) error { return c.print(snapshot) })
}

func (c clustersCommand) print(snapshot *fleet.Snapshot) error {
	problems := report.SourceProblems(snapshot)
	c.stderr.problems("error", problems)
	c.stderr.problems("warning", report.RuleWarnings(snapshot))
	if c.flags.wantsJSON() {
		if err := printJSON(c.stdout, clustersJSON{Clusters: clustersAsJSON(snapshot), Errors: nonNil(problems)}); err != nil {
			return err
		}
	} else {
		c.stdout.table(clustersTable(snapshot))
	}
	switch {
	case len(problems) > 0:
		return exitIncomplete
	case slices.ContainsFunc(snapshot.Members, isNotReady):
		return exitNo
	}
	return nil
}

func clustersAsJSON(snapshot *fleet.Snapshot) []clusterJSON {
	clusters := []clusterJSON{}
	for _, member := range snapshot.Members {
		cluster := clusterJSON{
			Name:      member.Name,
			Source:    member.Source,
			Server:    member.Server,
			State:     member.State,
			Version:   member.Version,
			LatencyMs: member.Latency.Milliseconds(),
			Labels:    map[string]string{}, // never null
			Error:     member.Cause,
			Protected: member.Protected,
			Hub:       member.Hub,
			Stale:     member.Stale,
			Warning:   report.Expiry(member),
			SameAs:    nonNil(report.SameAs(snapshot, member)),
		}
		maps.Copy(cluster.Labels, member.Labels)
		clusters = append(clusters, cluster)
	}
	return clusters
}

func clustersTable(snapshot *fleet.Snapshot) [][]string {
	rows := [][]string{{"NAME", "STATE", "VERSION", "LATENCY", "SOURCE", "LABELS", "NOTE"}}
	for _, member := range snapshot.Members {
		latency := ""
		if member.State == fleet.Ready {
			latency = fmt.Sprintf("%dms", member.Latency.Milliseconds())
		}
		rows = append(rows, []string{
			member.Name,
			string(member.State),
			member.Version,
			latency,
			member.Source,
			labels.Set(member.Labels).String(),
			report.MemberNote(snapshot, member),
		})
	}
	return rows
}
