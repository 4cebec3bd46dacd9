package cli

import (
	"fmt"
	"maps"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/report"
	"fleetdeck/reconcile"
)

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

func (a *app) clustersCommand() *cobra.Command {
	return &cobra.Command{
		Use: "clusters", Short: "List the clusters and their state", Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.withSettledFleet(cmd.Context(), a.printClusters) },
	}
}

func (a *app) printClusters(snapshot *fleet.Snapshot) error {
	var status error
	var clusters []clusterJSON
	rows := [][]string{{"NAME", "STATE", "VERSION", "LATENCY", "SOURCE", "LABELS", "NOTE"}}
	for _, m := range snapshot.Members {
		cluster := clusterJSON{
			Name: m.Name, Source: m.Source, Server: m.Server, State: m.State, Version: m.Version,
			LatencyMs: m.Latency.Milliseconds(), Labels: map[string]string{}, Error: m.Cause,
			Protected: m.Protected, Hub: m.Hub, Stale: m.Stale, Warning: report.Expiry(m), SameAs: list(report.SameAs(snapshot, m)),
		}
		maps.Copy(cluster.Labels, m.Labels)
		latency := fmt.Sprintf("%dms", cluster.LatencyMs)
		if m.State != fleet.Ready {
			status, latency = exitNo, ""
		}
		clusters = append(clusters, cluster)
		rows = append(rows, []string{m.Name, string(m.State), m.Version, latency, m.Source, labels.Set(m.Labels).String(), report.MemberNote(snapshot, m)})
	}
	problems := report.SourceProblems(snapshot)
	if a.err.problems("error", problems); len(problems) > 0 {
		status = exitIncomplete
	}
	if !a.json() {
		a.out.table(rows)
	} else if err := printJSON(a.out, struct {
		Clusters []clusterJSON       `json:"clusters"`
		Errors   []reconcile.Problem `json:"errors"`
	}{list(clusters), list(problems)}); err != nil {
		return err
	}
	return status
}
