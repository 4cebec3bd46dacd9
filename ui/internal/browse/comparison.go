package browse

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/internal/app/compare"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
	"fleetdeck/ui/internal/screen"
)

const (
	// maxComparedAtOnce is how many members are asked for the object at a time.
	maxComparedAtOnce = 64
	// maxRarestNamed is how many members are named of the variants that do not fit on the screen.
	maxRarestNamed = 3
	// minPaneHeight is the room below the variants without which no diff is drawn.
	minPaneHeight = 4
)

// ComparisonView groups the members by what one object holds. Below the variants it shows how that at the cursor differs.
type ComparisonView struct {
	screen.Filtered
	screen.Table
	screen.Loading
	ref    inspect.Ref
	result *compare.Result

	builtFrom screen.RowMemo[*compare.Result]
	// listed has the index among the variants of each row.
	listed []int
	// hasMoved is true once the operator has moved the cursor. Until then it is on the first variant that differs.
	hasMoved bool
}

// Comparison returns a screen that compares an object on the selected members, or on all. ref needs no version.
func Comparison(ref inspect.Ref) *ComparisonView {
	return &ComparisonView{ref: ref, result: &compare.Result{Ref: ref}}
}

// Scope implements screen.Screen.
func (v *ComparisonView) Scope() keymap.Scope { return keymap.Comparison }

// StartLoading implements screen.Loader. Each answer is shown as it arrives.
func (v *ComparisonView) StartLoading(s *screen.State) tea.Cmd {
	ctx := v.NewContext(s)
	comparison := compare.New(s.Members(), v.ref)
	v.Show(comparison.Get())
	read := func() tea.Msg {
		comparison.Read(ctx, maxComparedAtOnce)
		return nil
	}
	follow := screen.Pull(ctx, comparison.Next, func(_ *screen.State, result *compare.Result) uint64 {
		v.Show(result)
		if len(result.Waiting.Names) == 0 {
			return screen.StopPulling
		}
		return result.Revision
	})
	return tea.Batch(read, follow)
}

// Show replaces the result.
func (v *ComparisonView) Show(result *compare.Result) { v.result = result }

func (v *ComparisonView) buildRows() {
	inputs := screen.Inputs[*compare.Result]{Data: v.result, Filter: v.FilterText}
	if v.builtFrom.Is(inputs) {
		return
	}
	v.builtFrom.Set(inputs)
	v.listed = nil
	var rows []screen.Row
	for i, variant := range v.result.Variants {
		if variantMatches(v.FilterText, variant) {
			v.listed = append(v.listed, i)
			rows = append(rows, variantRow(i, variant))
		}
	}
	v.Set(variantHeadings, rows)
	if !v.hasMoved && len(v.result.Variants) > 1 {
		v.MoveTo(variantID(v.result.Variants[1]))
	}
}

// current returns the variant at the cursor, and its index.
func (v *ComparisonView) current() (variant compare.Variant, index int, found bool) {
	v.buildRows()
	if v.Len() == 0 {
		return compare.Variant{}, 0, false
	}
	index = v.listed[v.Index()]
	return v.result.Variants[index], index, true
}

// Draw implements screen.Screen.
func (v *ComparisonView) Draw(s *screen.State, width, height int) []string {
	var out []string
	for _, line := range comparisonHeader(s, v.result) {
		out = append(out, " "+s.Theme.Cell(line, width-1))
	}
	_, index, found := v.current()
	switch {
	case !found && v.FilterText != "":
		return append(out, s.NoMatch(width, height-len(out), v.FilterText)...)
	case !found:
		return out
	}
	room := height - len(out)
	out = append(out, v.drawVariants(s, width, max(room/2, min(room, minPaneHeight)))...)
	if height-len(out) < minPaneHeight {
		return out
	}
	out = append(out, s.Theme.Rule(width))
	return append(out, v.drawPane(s, index, width, height-len(out))...)
}

// drawVariants draws the table. If rows are left below it, its last line names the members of the rarest.
func (v *ComparisonView) drawVariants(s *screen.State, width, height int) []string {
	if v.Len()+screen.HeadingHeight <= height {
		return v.Table.Draw(s.Theme, width, height)
	}
	out := v.Table.Draw(s.Theme, width, height-1)
	_, end := v.Window(height - 1 - screen.HeadingHeight)
	var rarest []string
	for _, index := range slices.Backward(v.listed[end:]) {
		rarest = append(rarest, v.result.Variants[index].Names...)
	}
	if len(rarest) == 0 {
		return append(out, "")
	}
	below := screen.Warn.Textf(" … %s below, on %s",
		printable.Count(v.Len()-end, "variant"), printable.FirstFew(rarest, maxRarestNamed))
	return append(out, s.Theme.Cell(below, width))
}

// drawPane draws the start of what Open shows in full.
func (v *ComparisonView) drawPane(s *screen.State, index, width, height int) []string {
	lines := append([]screen.Text{variantTitle(v.result, index)}, variantLines(v.result, index, height)...)
	// One value may be a line of a megabyte, and wrapping all of that would slow every frame.
	maxBytes := utf8.UTFMax * width * height
	for i, line := range lines {
		if len(line.Text) > maxBytes {
			lines[i] = line.Tone.Text(line.Text[:maxBytes])
		}
	}
	out := s.Theme.Block(lines, width, height+1)
	if len(out) > height {
		out = append(out[:height-1], s.Theme.Cell(screen.Faint.Text(" … "+s.KeyHint(keymap.Open, "see all of it")), width))
	}
	return out
}

// Perform implements screen.Screen.
func (v *ComparisonView) Perform(s *screen.State, action keymap.Action) screen.Effect {
	if action == keymap.Refresh {
		return screen.Effect{Cmd: v.StartLoading(s)}
	}
	variant, index, found := v.current()
	switch {
	case !found:
	case action == keymap.Open:
		title := v.ref.String() + ": " + variantTitle(v.result, index).Text
		return screen.Effect{Open: screen.NewPage(title, variantLines(v.result, index, allLines))}
	case action == keymap.VariantObject:
		return screen.Effect{Open: v.objectOnOneOf(variant.Names)}
	default:
		before := v.Index()
		v.Move(action)
		v.hasMoved = v.hasMoved || v.Index() != before
	}
	return screen.Effect{}
}

// Click implements screen.Clicker.
func (v *ComparisonView) Click(x, linesBelowCursor int) {
	v.Table.Click(x, linesBelowCursor)
	v.hasMoved = true
}

// objectOnOneOf returns the page of the object, or for several members a list to pick one from.
func (v *ComparisonView) objectOnOneOf(members []string) screen.Screen {
	if len(members) == 1 {
		return Object(members[0], v.result.Ref)
	}
	rows := make([]screen.Row, len(members))
	for i, member := range members {
		rows[i] = screen.Row{ID: member, Cells: []screen.Text{screen.Plain.Text(member)}}
	}
	return &screen.Picker{
		Title:    "Show " + v.ref.String() + " on",
		Headings: []string{screen.ClusterColumn},
		Rows:     func(*screen.State) []screen.Row { return rows },
		OnPick: func(_ *screen.State, member string) screen.Effect {
			return screen.Effect{Close: true, Open: Object(member, v.result.Ref)}
		},
	}
}

// NamedSets implements screen.Namer. It gives the variant at the cursor, after the members that have no row.
func (v *ComparisonView) NamedSets(*screen.State) []screen.NamedSet {
	var sets []screen.NamedSet
	for _, note := range comparisonNotes(v.result) {
		sets = append(sets, screen.NamedSet{Title: printable.Join(": ", note.title, note.cause), Names: note.Names})
	}
	if variant, index, found := v.current(); found {
		sets = append(sets, screen.NamedSet{Title: "Variant " + strconv.Itoa(index+1), Names: variant.Names})
	}
	return sets
}

// Copy implements screen.Copier. It returns the diff of the variant at the cursor, or the content of the largest.
func (v *ComparisonView) Copy() string {
	_, index, found := v.current()
	if !found {
		return ""
	}
	var text strings.Builder
	for _, line := range variantLines(v.result, index, allLines) {
		text.WriteString(line.Text + "\n")
	}
	return text.String()
}
