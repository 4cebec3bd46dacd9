package clusters

import (
	"fmt"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

var headings = []string{"", screen.ClusterColumn, "STATE", "VERSION", "LATENCY", "CHANGES", "NOTE", "SOURCE", "LABELS"}

func memberRow(s *screen.State, member *fleet.Member) screen.Row {
	var flag screen.Text
	if s.SelectedMembers[member.Name] {
		flag = screen.Accent.Text(screen.SelectedMark)
	}
	return screen.Row{ID: member.Name, Cells: []screen.Text{
		flag,
		screen.Plain.Text(member.Name),
		stateCell(member),
		screen.Plain.Text(member.Version),
		screen.Plain.Text(latency(member)),
		changesCell(s.Plan, member),
		screen.Warn.Text(report.MemberNote(s.Fleet, member)),
		screen.Faint.Text(shortSource(member)),
		screen.Faint.Text(labels.Set(member.Labels).String()),
	}}
}

func stateCell(member *fleet.Member) screen.Text {
	switch member.State {
	case fleet.Ready:
		return screen.Good.Text("✓ ready")
	case fleet.Connecting:
		return screen.Faint.Text("… connecting")
	}
	return screen.Bad.Text("✗ " + string(member.State))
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
