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
	// isHealthInNote puts nodes and workloads into the note, which a narrow screen would otherwise drop.
	isHealthInNote bool
	// isLatencyLate moves the latency behind the note, so that a narrow screen drops it first.
	isLatencyLate bool
}

// minWidthForHealthColumns is the width from which the note has room beside the columns of nodes and workloads.
const minWidthForHealthColumns = 120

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
	note := screen.Warn.Text(report.MemberNote(s.Fleet, e.Member))
	switch {
	case e.State != fleet.Ready:
	case c.isHealthInNote:
		note = noteWithHealth(note, e.health)
	default:
		nodes, workloads = c.healthCells(e.health)
	}
	cells := []screen.Text{
		flag,
		screen.Plain.Text(e.Name),
		stateCell(e.State),
		screen.Plain.Text(e.Version),
		changesCell(s.Plan, e.Member),
		nodes,
		workloads,
		note,
		screen.Faint.Text(shortSource(e.Member)),
		screen.Faint.Text(labels.Set(e.Labels).String()),
	}
	var latencyCell screen.Text
	if isCrowdedOut := c.isHealthInNote && c.isLatencyLate; !isCrowdedOut {
		latencyCell = screen.Plain.Text(latency(e.Member))
	}
	return screen.Row{ID: e.Name, Cells: slices.Insert(cells, c.latencyColumn(), latencyCell)}
}

func (c columns) healthCells(health *inspect.MemberHealth) (nodes, workloads screen.Text) {
	if c.hasNodes {
		nodes = nodesCell(health)
	}
	if c.hasWorkloads {
		workloads = workloadsCell(health)
	}
	return nodes, workloads
}

// rowMaker makes the row of a member when it is first needed. In a folded group, most members need none.
type rowMaker struct {
	state   *screen.State
	columns columns
}

func (m *rowMaker) of(e *entry) screen.Row {
	if e.row.Cells == nil {
		e.row = m.columns.row(m.state, e)
	}
	return e.row
}

func (m *rowMaker) ofAll(entries []*entry) []screen.Row {
	rows := make([]screen.Row, len(entries))
	for i, e := range entries {
		rows[i] = m.of(e)
	}
	return rows
}

// noteWithHealth puts what is wrong with nodes and workloads before a note, and the count of sound nodes behind it.
func noteWithHealth(note screen.Text, health *inspect.MemberHealth) screen.Text {
	if health == nil {
		return joinWithCommas(note, screen.Faint.Text("… reading"))
	}
	var nodes, workloads, soundNodes screen.Text
	switch count := nodesCell(health); {
	case health.Nodes.Troubled > 0:
		nodes = count.Tone.Text(count.Text + " nodes")
	case len(health.Nodes.Errors) > 0:
		nodes = screen.Faint.Text("? nodes " + whyUnread(health.Nodes))
	default:
		soundNodes = count.Tone.Text(count.Text + " nodes")
	}
	switch {
	case health.Workloads.Troubled > 0:
		workloads = workloadsCell(health)
	case len(health.Workloads.Errors) > 0:
		workloads = screen.Faint.Text("? workloads " + whyUnread(health.Workloads))
	}
	return joinWithCommas(workloads, nodes, note, soundNodes)
}

// joinWithCommas leaves out the parts that are empty.
func joinWithCommas(parts ...screen.Text) screen.Text {
	var joined []screen.Text
	for _, part := range parts {
		if part.Text == "" {
			continue
		}
		if len(joined) > 0 {
			joined = append(joined, screen.Faint.Text(", "))
		}
		joined = append(joined, part)
	}
	return screen.Join(joined...)
}

// minWidthForOrigin is the width below which groups leave out the source and the labels, to give the note room.
const minWidthForOrigin = 160

// withoutOrigin takes the source and the labels out of the rows, and returns the headings that are left.
func withoutOrigin(headings []string, rows []screen.Row) []string {
	count := slices.Index(headings, "SOURCE")
	for i := range rows {
		rows[i].Cells = rows[i].Cells[:min(count, len(rows[i].Cells))] // the line of a group has no cells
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
