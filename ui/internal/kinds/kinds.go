// Package kinds is the Kinds view: a grid that shows which member serves which kind.
package kinds

import (
	"cmp"
	"fmt"
	"maps"

	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/internal/app/matrix"
	"fleetdeck/keymap"
	"fleetdeck/ui/internal/browse"
	"fleetdeck/ui/internal/screen"
)

const (
	detailHeight = 3
	// summaryDetailHeight leaves room for the members that lack the kind.
	summaryDetailHeight = 4
)

// View filters the rows of the matrix, and shows them in the grid.
type View struct {
	screen.Filtered
	onlyDiffering bool
	onlyUsed      bool
	arrangement   arrangement
	// rearrangements counts the changes of arrangement.
	rearrangements int
	schemas        schemaSource

	kinds  *matrix.Kinds
	matrix *matrix.Matrix
	// differing counts the rows of the matrix on which the members differ.
	differing     int
	matrixVersion screen.Memo[uint64]

	grid      grid
	builtFrom inputs
}

// inputs are what the grid is laid out from.
type inputs struct {
	matrix         *matrix.Matrix
	rows           rowChoice
	rearrangements int
	width          int
}

// rowChoice is what decides which rows are shown.
type rowChoice struct {
	filter        string
	onlyDiffering bool
	onlyUsed      bool
}

// Title returns the text of the tab, with the number of kinds on which the members differ.
func (v *View) Title(s *screen.State) string {
	v.updateMatrix(s)
	if v.differing == 0 {
		return "Kinds"
	}
	return fmt.Sprintf("Kinds %d differ", v.differing)
}

// Scope implements screen.Screen.
func (v *View) Scope() keymap.Scope { return keymap.Kinds }

// StartLoading implements screen.Loader. It reads nothing unless the operator has asked for schemas.
func (v *View) StartLoading(s *screen.State) tea.Cmd { return v.schemas.start(s) }

// StopLoading implements screen.Loader.
func (v *View) StopLoading() { v.schemas.stop() }

// updateMatrix brings the matrix up to date with the snapshots. Most of them leave it as it is.
func (v *View) updateMatrix(s *screen.State) {
	if v.matrixVersion.Is(s.Version) {
		return
	}
	v.matrixVersion.Set(s.Version)
	v.schemas.follow(s)
	members := s.Members()
	readings := v.schemas.snapshot.Readings
	v.kinds = matrix.ListKinds(members, s.Plan.Kinds, v.kinds)
	if v.matrix != nil && v.matrix.IsCurrent(v.kinds, members, readings) {
		return
	}
	v.matrix = matrix.New(v.kinds, members, readings)
	v.differing = 0
	for _, row := range v.matrix.Rows {
		if row.Differs {
			v.differing++
		}
	}
}

func (v *View) updateGrid(s *screen.State, width int) {
	v.updateMatrix(s)
	choice := rowChoice{filter: v.FilterText, onlyDiffering: v.onlyDiffering, onlyUsed: v.onlyUsed}
	current := inputs{matrix: v.matrix, rows: choice, rearrangements: v.rearrangements, width: width}
	if current == v.builtFrom {
		return
	}
	// As members connect, the rows that differ move up. A cursor at the top must not be carried down by the others.
	staysAtTop := v.grid.rowCursor.Index() == 0 && choice == v.builtFrom.rows
	v.builtFrom = current
	var shown []*matrix.Row
	for _, row := range v.matrix.Rows {
		hiddenAsEqual := v.onlyDiffering && !row.MayDiffer()
		hiddenAsUnused := v.onlyUsed && !row.IsWanted
		if !hiddenAsEqual && !hiddenAsUnused && screen.Matches(v.FilterText, row.Name, row.Note()) {
			shown = append(shown, row)
		}
	}
	v.grid.layOut(v.matrix, shown, v.arrangement, width)
	if staysAtTop {
		v.grid.rowCursor.Move(keymap.Top)
	}
}

// lastWidth is that of the last frame. Keys that are typed fast can arrive before the first.
func (v *View) lastWidth() int {
	const usualWidth = 120
	return cmp.Or(v.builtFrom.width, usualWidth)
}

// Perform implements screen.Screen.
func (v *View) Perform(s *screen.State, action keymap.Action) screen.Effect {
	v.updateGrid(s, v.lastWidth())
	switch action {
	case keymap.OnlyDiffers:
		v.onlyDiffering = !v.onlyDiffering
	case keymap.OnlyUsed:
		v.onlyUsed = !v.onlyUsed
	case keymap.ShareColumns:
		v.arrange(arrangement{sharing: v.grid.otherSharing()})
	case keymap.Back:
		v.arrange(arrangement{sharing: v.arrangement.sharing})
	case keymap.CompareSchemas:
		return screen.Effect{Cmd: v.schemas.toggle(s)}
	case keymap.Refresh:
		return screen.Effect{Cmd: v.schemas.start(s)}
	case keymap.Open:
		if v.grid.hasCells() {
			return v.openCell(s)
		}
	case keymap.Everywhere:
		if v.grid.hasCells() {
			row, c := v.grid.current()
			return screen.Effect{Open: browse.Objects(row.GroupVersionKind, c.members[0].Name, true)}
		}
	default:
		v.grid.move(action)
	}
	return screen.Effect{}
}

func (v *View) arrange(wish arrangement) {
	v.arrangement = wish
	v.rearrangements++
}

// openCell opens the others into cohorts, a cohort into its members, and a member into its objects.
// A cell with another schema opens the difference.
func (v *View) openCell(s *screen.State) screen.Effect {
	row, c := v.grid.current()
	answer := v.matrix.Answer(row, c.members[0])
	wish := v.arrangement
	switch {
	case c.isOthers:
		wish.areOthersOpen = true
	case answer.HasOtherSchema():
		return screen.Effect{Open: newSchemaPage(v.matrix, row, answer.SchemaIndex())}
	case c.isShared():
		wish.opened = map[string]bool{}
		maps.Copy(wish.opened, v.arrangement.opened)
		for _, member := range c.members {
			wish.opened[member.Name] = true
		}
	default:
		return screen.Effect{Open: browse.Objects(row.GroupVersionKind, c.members[0].Name, false)}
	}
	v.arrange(wish)
	index := v.grid.columns.cursor.Index()
	v.updateGrid(s, v.lastWidth())
	v.grid.columns.cursor.MoveTo(v.grid.columns.list[index].id())
	return screen.Effect{Message: s.KeyHint(keymap.Back, "close the column again")}
}

// IsAvailable implements screen.ActionLimiter. The footer offers shared columns only to members that do not fit,
// and schemas only where that leaves room for the filter.
func (v *View) IsAvailable(_ *screen.State, action keymap.Action) bool {
	const fullFooterWidth = 100
	switch action {
	case keymap.ShareColumns:
		return v.grid.isCrowded || v.arrangement.sharing != shareIfCrowded
	case keymap.CompareSchemas:
		return v.lastWidth() >= fullFooterWidth
	}
	return true
}

// NamedSets implements screen.Namer. It gives the members of each answer about the kind at the cursor, the exceptions first.
func (v *View) NamedSets(s *screen.State) []screen.NamedSet {
	v.updateGrid(s, v.lastWidth())
	if !v.grid.hasCells() {
		return nil
	}
	row, c := v.grid.current()
	var exceptions, served []screen.NamedSet
	for _, share := range v.matrix.Shares(row, v.matrix.Members) {
		set := screen.NamedSet{Title: row.Name + " is " + phraseOf(share.Answer), Names: share.Members.Names()}
		if share.Answer == matrix.Served {
			served = append(served, set)
		} else {
			exceptions = append(exceptions, set)
		}
	}
	if c.isShared() {
		exceptions = append(exceptions, screen.NamedSet{Title: "In the column " + c.heading, Names: c.members.Names()})
	}
	return append(exceptions, served...)
}

// ShownMembers implements screen.MemberShower. It gives the members with a column of their own, and those of small cohorts.
func (v *View) ShownMembers() []string {
	var cohorts [][]string
	for _, each := range v.grid.columns.visible() {
		cohorts = append(cohorts, each.members.Names())
	}
	return screen.WithSmallGroups(nil, cohorts)
}

// Click implements screen.Clicker.
func (v *View) Click(x, linesBelowCursor int) { v.grid.click(x, linesBelowCursor) }

// Copy implements screen.Copier. It returns the name of the kind at the cursor.
func (v *View) Copy() string { return v.grid.rowCursor.ID() }

// Draw implements screen.Screen.
func (v *View) Draw(s *screen.State, width, height int) []string {
	v.updateGrid(s, width)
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
	if status := v.schemas.status(); status != "" {
		heading += " (" + status + ")"
	}
	v.grid.scroll()
	drawGrid := func(height int) []string { return v.grid.draw(s.Theme, height, heading) }
	detail := screen.Detail{Lines: describeCell(s, &v.grid), Height: detailHeight}
	if v.grid.isSummary {
		detail.Height = summaryDetailHeight
	}
	return s.Theme.WithDetail(width, height, detail, drawGrid)
}

// drawEmpty explains why the grid has no cells.
func (v *View) drawEmpty(s *screen.State, width, height int) []string {
	const noRows = "No row is left."
	switch {
	case len(v.matrix.Rows) == 0 || len(v.matrix.Members) == 0:
		return s.Theme.Empty(width, height, "No cluster has answered yet.", s.KeyHint(keymap.GoClusters, "see why"))
	case v.FilterText != "":
		return s.NoMatch(width, height, v.FilterText)
	case v.onlyUsed:
		return s.Theme.Empty(width, height, noRows, s.KeyHint(keymap.OnlyUsed, "show the kinds that no bundle uses too"))
	}
	return s.Theme.Empty(width, height, noRows, s.KeyHint(keymap.OnlyDiffers, "show the kinds that do not differ too"))
}
