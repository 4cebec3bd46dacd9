package kinds

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/keymap"
	"fleetdeck/ui/internal/screen"
)

const (
	// minHeadingWidth is the width of the widest of supportCells.
	minHeadingWidth = 9
	// longHeadingWidth is what a long member name gets at least. It gets more if there are few members.
	longHeadingWidth = 14
	columnPadding    = 2

	preferredLabelWidth = 32
	labelPadding        = 4
)

var supportCells = map[discovery.Support]screen.Text{
	discovery.Served:       screen.Good.Text("✓ served"),
	discovery.OtherVersion: screen.Warn.Text("~ other"),
	discovery.Absent:       screen.Bad.Text("- absent"),
	discovery.Unknown:      screen.Faint.Text("? unknown"),
}

// grid has a row for each kind, a column for each member, and a cursor on one cell.
// It draws only the visible cells. The headings of the columns and the labels of the rows never scroll away.
type grid struct {
	kinds         []schema.GroupVersionKind
	members       []*fleet.Member
	rows, columns screen.List

	kindNameWidth int
	// headings caches the names of the members, shortened for columnWidth.
	headings []string

	// These are the layout in which the grid was last drawn. The columns from firstColumn up to endColumn are visible.
	labelWidth, columnWidth int
	firstColumn, endColumn  int
}

func (g *grid) setMembers(members []*fleet.Member) {
	haveSameHeading := func(a, b *fleet.Member) bool { return a.Name == b.Name && a.Hub == b.Hub }
	if !slices.EqualFunc(members, g.members, haveSameHeading) {
		names := make([]string, len(members))
		for i, member := range members {
			names[i] = member.Name
		}
		g.columns.SetIDs(names)
		g.headings = nil
	}
	g.members = members
}

// setKinds replaces the rows. Each kind comes with its full name.
func (g *grid) setKinds(kinds []schema.GroupVersionKind, names []string) {
	g.kinds = kinds
	g.rows.SetIDs(names)
	g.kindNameWidth = 0
	for _, name := range names {
		g.kindNameWidth = max(g.kindNameWidth, screen.Width(name))
	}
}

func (g *grid) hasCells() bool { return len(g.kinds) > 0 && len(g.members) > 0 }

// current returns the kind and the member at the cursor. The grid must have cells.
func (g *grid) current() (schema.GroupVersionKind, *fleet.Member) {
	return g.kinds[g.rows.Index()], g.members[g.columns.Index()]
}

func (g *grid) move(action keymap.Action) {
	switch action {
	case keymap.Left:
		g.columns.Move(keymap.Up)
	case keymap.Right:
		g.columns.Move(keymap.Down)
	default:
		g.rows.Move(action)
	}
}

func (g *grid) click(x, linesBelowCursor int) {
	g.rows.Click(x, linesBelowCursor)
	if x >= g.labelWidth && g.columnWidth > 0 {
		clicked := g.firstColumn + (x-g.labelWidth)/g.columnWidth
		g.columns.Click(x, clicked-g.columns.Index())
	}
}

// draw returns the line of headings and the visible rows. The grid must have cells.
func (g *grid) draw(theme *screen.Theme, width, height int, labelHeading string) []string {
	g.layOut(width)
	out := []string{g.drawHeadings(theme, labelHeading)}
	from, to := g.rows.Window(height - 1)
	for row := from; row < to; row++ {
		out = append(out, g.drawRow(theme, row))
	}
	return out
}

// layOut divides a width between the labels and the columns, and scrolls to the column at the cursor.
func (g *grid) layOut(width int) {
	maxHeadingWidth := max(longHeadingWidth, width/2/len(g.members))
	headingWidth := minHeadingWidth
	names := make([]string, len(g.members))
	for i, member := range g.members {
		names[i] = member.Name
		if member.Hub {
			names[i] += " (hub)"
		}
		headingWidth = max(headingWidth, min(screen.Width(names[i]), maxHeadingWidth))
	}
	if g.headings == nil || g.columnWidth != headingWidth+columnPadding {
		g.headings = screen.Shorten(names, headingWidth)
	}
	g.columnWidth = headingWidth + columnPadding

	// The labels may take two fifths of the width, or all that the columns leave.
	maxLabelWidth := max(width*2/5, width-g.columnWidth*len(g.members))
	g.labelWidth = min(max(g.kindNameWidth+labelPadding, preferredLabelWidth), maxLabelWidth)
	visibleColumns := max(1, (width-g.labelWidth)/g.columnWidth)
	g.firstColumn, g.endColumn = g.columns.Window(visibleColumns)
}

func (g *grid) drawHeadings(theme *screen.Theme, labelHeading string) string {
	if g.endColumn-g.firstColumn < len(g.members) {
		labelHeading += fmt.Sprintf("  %d-%d of %d", g.firstColumn+1, g.endColumn, len(g.members))
	}
	line := theme.Cell(screen.Faint.Text(labelHeading), g.labelWidth)
	for _, heading := range g.headings[g.firstColumn:g.endColumn] {
		line += theme.Cell(screen.Strong.Text(" "+heading), g.columnWidth)
	}
	return line
}

func (g *grid) drawRow(theme *screen.Theme, row int) string {
	kind := g.kinds[row]
	var line strings.Builder
	line.WriteString(g.rows.Gutter(row) + drawLabel(theme, kind, g.labelWidth-1))
	for column := g.firstColumn; column < g.endColumn; column++ {
		cell := supportCells[g.members[column].Catalog.Support(kind)]
		gutter := " "
		if row == g.rows.Index() && column == g.columns.Index() {
			cell.Tone = screen.Cursor
			gutter = screen.CursorMark
		}
		line.WriteString(theme.Cell(cell.Tone.Text(gutter+cell.Text), g.columnWidth))
	}
	return line.String()
}

// drawLabel draws a kind and its API version, such as "Deployment apps/v1".
// It cuts the end of the group first, since the version is what tells two rows of one kind apart.
func drawLabel(theme *screen.Theme, gvk schema.GroupVersionKind, width int) string {
	const minGroupWidth = 3 // with its slash
	maxKindWidth := max(width-len(gvk.Version)-minGroupWidth, width/2)
	kindWidth := min(screen.Width(gvk.Kind)+1, maxKindWidth) // with the space after it
	groupWidth := width - kindWidth - len("/") - len(gvk.Version)
	apiVersion := gvk.Version
	if gvk.Group != "" && groupWidth > 0 {
		apiVersion = strings.TrimSpace(screen.Fit(gvk.Group, groupWidth)) + "/" + gvk.Version
	}
	return theme.Cell(screen.Plain.Text(gvk.Kind), kindWidth-1) + " " + theme.Cell(screen.Faint.Text(apiVersion), width-kindWidth)
}
