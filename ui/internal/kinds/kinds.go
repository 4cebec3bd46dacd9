// Package kinds is the grid of every kind against every member.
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

// View draws only the cells in sight; its first row and column never scroll away.
type View struct {
	screen.Filtered
	rows, columns screen.List
	onlyDiffers   bool
	onlyUsed      bool

	summed    screen.Memo[uint64]
	members   []*fleet.Member
	catalogs  []*discovery.Catalog // the distinct ones
	used      []schema.GroupVersionKind
	matrix    []discovery.Row
	differing int
	headings  []string

	narrowed screen.Memo[narrowing]
	shown    []discovery.Row
	widest   int
	// first, column and left are where the grid was drawn last.
	first, column, left int
}

type narrowing struct {
	screen.Inputs
	onlyDiffers, onlyUsed bool
}

// Title counts the rows that differ.
func (v *View) Title(s *screen.State) string {
	if v.sum(s); v.differing == 0 {
		return "Kinds"
	}
	return fmt.Sprintf("Kinds %d differ", v.differing)
}

// Scope implements screen.Screen.
func (v *View) Scope() keymap.Scope { return keymap.Kinds }

// sum rebuilds the matrix only when the set of catalogs has changed, which is rare.
func (v *View) sum(s *screen.State) {
	if !v.summed.Changed(s.Version) {
		return
	}
	members := s.Members()
	if !slices.EqualFunc(members, v.members, func(a, b *fleet.Member) bool { return a.Name == b.Name && a.Hub == b.Hub }) {
		names := make([]string, len(members))
		for i, member := range members {
			names[i] = member.Name
		}
		v.columns.SetIDs(names)
		v.headings = nil
	}
	v.members = members
	var catalogs []*discovery.Catalog
	distinct := discovery.Catalogs{}
	for _, member := range members {
		if !slices.Contains(catalogs, member.Catalog) {
			catalogs, distinct[member.Name] = append(catalogs, member.Catalog), member.Catalog
		}
	}
	if slices.Equal(catalogs, v.catalogs) && slices.Equal(s.Plan.Kinds, v.used) {
		return
	}
	// A kind that was served stays a row while its group cannot be read.
	v.used = s.Plan.Kinds
	remembered := slices.Clone(v.used)
	for _, row := range v.matrix {
		if slices.ContainsFunc(catalogs, func(c *discovery.Catalog) bool {
			return c != nil && c.Support(row.GroupVersionKind) == discovery.Unknown
		}) {
			remembered = append(remembered, row.GroupVersionKind)
		}
	}
	v.catalogs, v.matrix, v.differing = catalogs, distinct.Matrix(remembered...), 0
	for _, row := range v.matrix {
		if row.Differs {
			v.differing++
		}
	}
}

func (v *View) build(s *screen.State) {
	v.sum(s)
	if !v.narrowed.Changed(narrowing{screen.Inputs{Version: s.Version, Filter: v.Text}, v.onlyDiffers, v.onlyUsed}) {
		return
	}
	v.shown, v.widest = nil, 0
	var ids []string
	for _, row := range v.matrix {
		if name := discovery.Name(row.GroupVersionKind); (row.Differs || !v.onlyDiffers) &&
			(!v.onlyUsed || slices.Contains(v.used, row.GroupVersionKind)) && screen.Matches(v.Text, name) {
			v.shown, ids, v.widest = append(v.shown, row), append(ids, name), max(v.widest, screen.Width(name)+1)
		}
	}
	v.rows.SetIDs(ids)
}

// Perform implements screen.Screen.
func (v *View) Perform(s *screen.State, action keymap.Action) screen.Effect {
	v.build(s)
	switch action {
	case keymap.Left:
		v.columns.Move(keymap.Up)
	case keymap.Right:
		v.columns.Move(keymap.Down)
	case keymap.OnlyDiffers:
		v.onlyDiffers = !v.onlyDiffers
	case keymap.OnlyUsed:
		v.onlyUsed = !v.onlyUsed
	case keymap.Open, keymap.Everywhere:
		if len(v.shown) > 0 && len(v.members) > 0 {
			return screen.Effect{Open: browse.Objects(v.shown[v.rows.Index()].GroupVersionKind, v.columns.ID(), action == keymap.Everywhere)}
		}
	default:
		v.rows.Move(action)
	}
	return screen.Effect{}
}

// Click implements screen.Clicker.
func (v *View) Click(x, lines int) {
	if v.rows.Click(x, lines); x >= v.first && v.column > 0 {
		v.columns.Click(x, v.left+(x-v.first)/v.column-v.columns.Index())
	}
}

// Copy implements screen.Copier.
func (v *View) Copy() string { return v.rows.ID() }

// Draw implements screen.Screen.
func (v *View) Draw(s *screen.State, width, height int) []string {
	v.build(s)
	switch {
	case len(v.matrix) == 0 || len(v.members) == 0:
		return s.Theme.Empty(width, height, "No cluster has answered yet.", "Press "+s.Keys.Key(keymap.GoClusters)+" to see why.")
	case len(v.shown) == 0 && v.Text != "":
		return s.NoMatch(width, height, v.Text)
	case len(v.shown) == 0 && v.onlyUsed:
		return s.Theme.Empty(width, height, "No row is left.", "Press "+s.Keys.Key(keymap.OnlyUsed)+" to show the kinds that no bundle uses too.")
	case len(v.shown) == 0:
		return s.Theme.Empty(width, height, "No row is left.", "Press "+s.Keys.Key(keymap.OnlyDiffers)+" to show the kinds that do not differ too.")
	}
	return s.Theme.WithDetail(width, height, 3, func(height int) []string { return v.grid(s.Theme, width, height) }, v.detail())
}

var cells = map[discovery.Support]screen.Text{
	discovery.Served: screen.Good.Say("✓ served"), discovery.OtherVersion: screen.Warn.Say("~ other"),
	discovery.Absent: screen.Bad.Say("- absent"), discovery.Unknown: screen.Faint.Say("? unknown"),
}

func (v *View) grid(theme *screen.Theme, width, height int) []string {
	const narrowest = 9
	widest := max(14, width/2/len(v.members))
	names, longest := make([]string, len(v.members)), narrowest
	for i, member := range v.members {
		if names[i] = member.Name; member.Hub {
			names[i] += " (hub)"
		}
		longest = max(longest, min(screen.Width(names[i]), widest))
	}
	if v.headings == nil || v.column != longest+2 {
		v.headings = screen.Shorten(names, longest)
	}
	column := longest + 2
	first := min(max(v.widest+3, 32), max(width*2/5, width-column*len(v.members)))
	left, right := v.columns.Window(max(1, (width-first)/column))
	v.first, v.column, v.left = first, column, left
	heading := " KIND"
	if v.onlyDiffers {
		heading += " (differing)"
	}
	if v.onlyUsed {
		heading += " (used)"
	}
	if right-left < len(v.members) {
		heading += fmt.Sprintf("  %d-%d of %d", left+1, right, len(v.members))
	}
	line := theme.Cell(screen.Faint.Say(heading), first)
	for _, name := range v.headings[left:right] {
		line += theme.Cell(screen.Strong.Say(" "+name), column)
	}
	out := []string{line}
	from, to := v.rows.Window(height - 1)
	for i := from; i < to; i++ {
		gvk := v.shown[i].GroupVersionKind
		var row strings.Builder
		row.WriteString(v.rows.Gutter(i) + label(theme, gvk, first-1))
		for j := left; j < right; j++ {
			cell, margin := cells[v.members[j].Catalog.Support(gvk)], " "
			if i == v.rows.Index() && j == v.columns.Index() {
				cell.Tone, margin = screen.Cursor, "›"
			}
			row.WriteString(theme.Cell(cell.Tone.Say(margin+cell.Text), column))
		}
		out = append(out, row.String())
	}
	return out
}

// label gives up the end of the group first: the version is what tells two rows of one kind apart.
func label(theme *screen.Theme, gvk schema.GroupVersionKind, width int) string {
	version := gvk.Version
	kind := min(screen.Width(gvk.Kind)+1, max(width-len(version)-3, width/2))
	if room := width - kind - len(version) - 1; gvk.Group != "" && room > 0 {
		version = strings.TrimSpace(screen.Fit(gvk.Group, room)) + "/" + version
	}
	return theme.Cell(screen.Plain.Say(gvk.Kind), kind-1) + " " + theme.Cell(screen.Faint.Say(version), width-kind)
}

func (v *View) detail() []screen.Text {
	gvk, member := v.shown[v.rows.Index()].GroupVersionKind, v.members[v.columns.Index()]
	support := member.Catalog.Support(gvk)
	heading := fmt.Sprintf("%s on %s: %s", discovery.Name(gvk), member.Name, support)
	var lines []screen.Text
	if kind, served := member.Catalog.Kind(gvk); served {
		scope := "cluster-scoped"
		if kind.Namespaced {
			scope = "namespaced"
		}
		lines = append(lines, screen.Plain.Sayf("%s; %s", scope, strings.Join(kind.Verbs, " ")))
	}
	var others []string
	for _, kind := range member.Catalog.Versions(gvk.GroupKind()) {
		if kind.Version != gvk.Version {
			others = append(others, kind.Version)
		}
	}
	if len(others) > 0 {
		lines = append(lines, screen.Plain.Say("other versions served: "+strings.Join(others, ", ")))
	}
	if support == discovery.Unknown {
		lines = append(lines, screen.Warn.Say(member.Problem()+strings.Join(member.Catalog.Failures(), "; ")))
	}
	return append([]screen.Text{screen.Strong.Say(heading)}, lines...)
}
