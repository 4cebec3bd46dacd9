// Package kinds is the Kinds view: a grid that shows which member serves which kind.
package kinds

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/keymap"
	"fleetdeck/ui/internal/browse"
	"fleetdeck/ui/internal/screen"
)

const detailHeight = 3

// View filters the rows of the matrix, and shows them in the grid.
type View struct {
	screen.Filtered
	onlyDiffering bool
	onlyUsed      bool

	matrix        matrix
	matrixVersion screen.Memo[uint64]
	grid          grid
	builtFrom     screen.Memo[inputs]
}

// inputs are what the rows of the grid are built from.
type inputs struct {
	version       uint64
	filter        string
	onlyDiffering bool
	onlyUsed      bool
}

// Title returns the text of the tab, with the number of kinds on which the members differ.
func (v *View) Title(s *screen.State) string {
	v.updateMatrix(s)
	if v.matrix.differing == 0 {
		return "Kinds"
	}
	return fmt.Sprintf("Kinds %d differ", v.matrix.differing)
}

// Scope implements screen.Screen.
func (v *View) Scope() keymap.Scope { return keymap.Kinds }

// updateMatrix brings the matrix, and the columns of the grid, up to date with the snapshots.
func (v *View) updateMatrix(s *screen.State) {
	if v.matrixVersion.Is(s.Version) {
		return
	}
	v.matrixVersion.Set(s.Version)
	members := s.Members()
	v.grid.setMembers(members)
	v.matrix.update(members, s.Plan.Kinds)
}

func (v *View) buildRows(s *screen.State) {
	v.updateMatrix(s)
	current := inputs{version: s.Version, filter: v.FilterText, onlyDiffering: v.onlyDiffering, onlyUsed: v.onlyUsed}
	if v.builtFrom.Is(current) {
		return
	}
	v.builtFrom.Set(current)
	var shown []schema.GroupVersionKind
	var names []string
	for _, row := range v.matrix.rows {
		name := discovery.Name(row.GroupVersionKind)
		hiddenAsEqual := v.onlyDiffering && !row.Differs
		hiddenAsUnused := v.onlyUsed && !slices.Contains(v.matrix.usedKinds, row.GroupVersionKind)
		if !hiddenAsEqual && !hiddenAsUnused && screen.Matches(v.FilterText, name) {
			shown = append(shown, row.GroupVersionKind)
			names = append(names, name)
		}
	}
	v.grid.setKinds(shown, names)
}

// Perform implements screen.Screen.
func (v *View) Perform(s *screen.State, action keymap.Action) screen.Effect {
	v.buildRows(s)
	switch action {
	case keymap.OnlyDiffers:
		v.onlyDiffering = !v.onlyDiffering
	case keymap.OnlyUsed:
		v.onlyUsed = !v.onlyUsed
	case keymap.Open, keymap.Everywhere:
		if v.grid.hasCells() {
			kind, member := v.grid.current()
			return screen.Effect{Open: browse.Objects(kind, member.Name, action == keymap.Everywhere)}
		}
	default:
		v.grid.move(action)
	}
	return screen.Effect{}
}

// Click implements screen.Clicker.
func (v *View) Click(x, linesBelowCursor int) { v.grid.click(x, linesBelowCursor) }

// Copy implements screen.Copier. It returns the name of the kind at the cursor.
func (v *View) Copy() string { return v.grid.rows.ID() }

// Draw implements screen.Screen.
func (v *View) Draw(s *screen.State, width, height int) []string {
	v.buildRows(s)
	if !v.grid.hasCells() {
		return v.drawEmpty(s, width, height)
	}
	heading := " KIND"
	if v.onlyDiffering {
		heading += " (differing)"
	}
	if v.onlyUsed {
		heading += " (used)"
	}
	drawGrid := func(height int) []string { return v.grid.draw(s.Theme, width, height, heading) }
	detail := screen.Detail{Lines: describeCell(v.grid.current()), Height: detailHeight}
	return s.Theme.WithDetail(width, height, detail, drawGrid)
}

// drawEmpty explains why the grid has no cells.
func (v *View) drawEmpty(s *screen.State, width, height int) []string {
	const noRows = "No row is left."
	switch {
	case len(v.matrix.rows) == 0 || len(v.grid.members) == 0:
		return s.Theme.Empty(width, height, "No cluster has answered yet.", s.KeyHint(keymap.GoClusters, "see why"))
	case v.FilterText != "":
		return s.NoMatch(width, height, v.FilterText)
	case v.onlyUsed:
		return s.Theme.Empty(width, height, noRows, s.KeyHint(keymap.OnlyUsed, "show the kinds that no bundle uses too"))
	}
	return s.Theme.Empty(width, height, noRows, s.KeyHint(keymap.OnlyDiffers, "show the kinds that do not differ too"))
}

// describeCell says whether and how a member serves a kind.
func describeCell(gvk schema.GroupVersionKind, member *fleet.Member) []screen.Text {
	support := member.Catalog.Support(gvk)
	lines := []screen.Text{screen.Strong.Textf("%s on %s: %s", discovery.Name(gvk), member.Name, support)}
	if kind, served := member.Catalog.Kind(gvk); served {
		scope := "cluster-scoped"
		if kind.Namespaced {
			scope = "namespaced"
		}
		lines = append(lines, screen.Plain.Textf("%s; %s", scope, strings.Join(kind.Verbs, " ")))
	}
	var otherVersions []string
	for _, kind := range member.Catalog.Versions(gvk.GroupKind()) {
		if kind.Version != gvk.Version {
			otherVersions = append(otherVersions, kind.Version)
		}
	}
	if len(otherVersions) > 0 {
		lines = append(lines, screen.Plain.Text("other versions served: "+strings.Join(otherVersions, ", ")))
	}
	if support == discovery.Unknown {
		lines = append(lines, screen.Warn.Text(member.Problem()+strings.Join(member.Catalog.Failures(), "; ")))
	}
	return lines
}
