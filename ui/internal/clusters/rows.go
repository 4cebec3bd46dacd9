package clusters

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

// columns says how the members are laid out.
type columns struct {
	// isIndented sets the members off from the headings of their groups.
	isIndented bool
	// A small fleet has the columns of nodes and workloads only while they show trouble.
	hasNodes, hasWorkloads bool
	// isLatencyLate moves the latency behind the note, so that a narrow screen drops it first.
	isLatencyLate bool
}

// The positions of the latency.
const (
	earlyLatencyColumn = 4
	lateLatencyColumn  = 8
)

func (c columns) latencyColumn() int {
	if c.isLatencyLate {
		return lateLatencyColumn
	}
	return earlyLatencyColumn
}

func (c columns) headings() []string {
	headings := []string{
		"", screen.ClusterColumn, "STATE", "VERSION", "CHANGES", "NODES", "WORKLOADS", "NOTE", "SOURCE", "LABELS",
	}
	return slices.Insert(headings, c.latencyColumn(), "LATENCY")
}

func (c columns) row(s *screen.State, e *entry) screen.Row {
	var flag, nodes, workloads screen.Text
	switch {
	case s.SelectedMembers[e.Name]:
		flag = screen.Accent.Text(screen.SelectedMark)
	case c.isIndented:
		flag = screen.Plain.Text(" ")
	}
	if c.hasNodes && e.State == fleet.Ready {
		nodes = nodesCell(e.health)
	}
	if c.hasWorkloads && e.State == fleet.Ready {
		workloads = workloadsCell(e.health)
	}
	cells := []screen.Text{
		flag,
		screen.Plain.Text(e.Name),
		stateCell(e.State),
		screen.Plain.Text(e.Version),
		changesCell(s.Plan, e.Member),
		nodes,
		workloads,
		screen.Warn.Text(report.MemberNote(s.Fleet, e.Member)),
		screen.Faint.Text(shortSource(e.Member)),
		screen.Faint.Text(labels.Set(e.Labels).String()),
	}
	return screen.Row{ID: e.Name, Cells: slices.Insert(cells, c.latencyColumn(), screen.Plain.Text(latency(e.Member)))}
}

// minWidthForOrigin is the width below which groups leave out the source and the labels, to give the note room.
const minWidthForOrigin = 160

// withoutOrigin takes the source and the labels out of the rows, and returns the headings that are left.
func withoutOrigin(headings []string, rows []screen.Row) []string {
	count := slices.Index(headings, "SOURCE")
	for i := range rows {
		rows[i].Cells = rows[i].Cells[:count]
	}
	return headings[:count]
}

func stateCell(state fleet.State) screen.Text {
	switch state {
	case fleet.Ready:
		return screen.Good.Text("✓ ready")
	case fleet.Connecting:
		return screen.Faint.Text("… connecting")
	}
	return screen.Bad.Text("✗ " + string(state))
}

// nodesCell counts the nodes that are ready.
func nodesCell(health *inspect.MemberHealth) screen.Text {
	switch {
	case health == nil:
		return screen.Faint.Text("…")
	case health.Nodes.Troubled > 0:
		return screen.Bad.Textf("! %d/%d", health.Nodes.Total-health.Nodes.Troubled, health.Nodes.Total)
	case len(health.Nodes.Errors) > 0:
		return screen.Faint.Text("? " + whyUnread(health.Nodes))
	}
	return screen.Plain.Textf("%d/%[1]d", health.Nodes.Total)
}

func workloadsCell(health *inspect.MemberHealth) screen.Text {
	switch {
	case health == nil:
		return screen.Faint.Text("…")
	case health.Workloads.Troubled > 0:
		return screen.Bad.Textf("! %d unhealthy", health.Workloads.Troubled)
	case len(health.Workloads.Errors) > 0:
		return screen.Faint.Text("? " + whyUnread(health.Workloads))
	case health.Workloads.Total == 0:
		return screen.Faint.Text("none")
	}
	return screen.Good.Textf("✓ %d", health.Workloads.Total)
}

func latency(member *fleet.Member) string {
	if member.State != fleet.Ready {
		return ""
	}
	return fmt.Sprintf("%d ms", member.Latency.Milliseconds())
}

// changesCell says how a member differs from the manifests. It is empty if there are no manifests.
func changesCell(plan *reconcile.Plan, member *fleet.Member) screen.Text {
	if len(plan.Bundles) == 0 {
		return screen.Text{}
	}
	switch standing, hasBundle := plan.Members[member.Name]; {
	case member.State == fleet.Connecting, hasBundle && standing.Planning:
		return screen.Faint.Text("planning")
	case member.State != fleet.Ready, standing.Failed && standing.Changes == 0:
		return screen.Faint.Text("unknown")
	case !hasBundle:
		return screen.Faint.Text("no bundle")
	case standing.HandEdits > 0 && standing.Changes > 0:
		return screen.Warn.Textf("%d pending, %d by hand", standing.Changes, standing.HandEdits)
	case standing.HandEdits > 0:
		return screen.Warn.Text(printable.Count(standing.HandEdits, "hand edit"))
	case standing.InSync():
		return screen.Good.Text("in sync")
	default:
		return screen.Warn.Textf("%d pending", standing.Changes)
	}
}

// shortSource names the hub or the kubeconfig file in which a member was found.
func shortSource(member *fleet.Member) string {
	if hub, _, isFromHub := strings.Cut(member.Source, ", Secret "); isFromHub {
		return hub
	}
	return filepath.Base(member.Source)
}
