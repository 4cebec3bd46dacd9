package screen

import (
	"context"
	"fmt"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
)

// Page is a screen of text that wraps, scrolls and can be searched.
type Page struct {
	Filtered
	Title string
	// Whereabouts may be set to say where in the text a line is. That is shown with the position.
	Whereabouts func(line int) string

	lines []Text
	// wrapped holds, by their number, the lines that have been drawn or scrolled over at this width.
	wrapped map[int][]Text

	// top is the first row on screen.
	top row
	// width, height and lastShown are those of the last Draw. lastShown is the line of its last row.
	width, height, lastShown int
	showsEnd                 bool

	// searchedText is the filter that was last searched for, and lastMatch the line that was last found.
	searchedText string
	lastMatch    int
}

// row is one of the parts into which a line breaks.
type row struct{ line, part int }

// NewPage returns a page that is scrolled to its top. The title may be empty.
func NewPage(title string, lines []Text) *Page { return &Page{Title: title, lines: lines} }

// Set replaces the text and keeps the scroll position.
func (p *Page) Set(lines []Text) {
	p.lines = lines
	p.wrapped = nil
}

// Shown returns the first and the last line of the last Draw, and whether that reached the end of the text.
func (p *Page) Shown() (first, last int, showsEnd bool) { return p.top.line, p.lastShown, p.showsEnd }

// ScrollTo puts a line at the top, as far as the text allows.
func (p *Page) ScrollTo(line int) { p.top = row{line: max(line, 0)} }

// Load returns a command that reads the text in the background, and then shows it or the error.
func (p *Page) Load(ctx context.Context, read func() ([]Text, error)) tea.Cmd {
	return Load(ctx, read, func(_ *State, lines []Text, err error) Effect {
		if err != nil {
			lines = Bad.Lines(err.Error())
		}
		p.Set(lines)
		return Effect{}
	})
}

// Copy implements Copier.
func (p *Page) Copy() string {
	var text strings.Builder
	for _, line := range p.lines {
		text.WriteString(printable.Line(line.Text) + "\n")
	}
	return text.String()
}

// Scope implements Screen.
func (p *Page) Scope() keymap.Scope { return keymap.Page }

// Perform implements Screen.
func (p *Page) Perform(_ *State, action keymap.Action) Effect {
	switch action {
	case keymap.NextMatch:
		if found := p.scrollToMatch(p.lastMatch + 1); !found {
			return Effect{Message: "Nothing matches."}
		}
	case keymap.Top:
		p.ScrollTo(0)
	case keymap.Bottom:
		p.ScrollTo(len(p.lines))
	default:
		p.top = p.moved(p.top, distance(action, p.height, 0))
	}
	return Effect{}
}

func (p *Page) matches(line Text) bool {
	return p.FilterText != "" && strings.Contains(strings.ToLower(line.Text), strings.ToLower(p.FilterText))
}

// scrollToMatch searches from a line onwards, wrapping around at the end, and puts the match a third of the way down.
func (p *Page) scrollToMatch(from int) (found bool) {
	for offset := range p.lines {
		i := (from + offset) % len(p.lines)
		if p.matches(p.lines[i]) {
			p.lastMatch = i
			p.top = p.moved(row{line: i}, -p.height/3)
			return true
		}
	}
	return false
}

// Draw implements Screen.
func (p *Page) Draw(s *State, width, height int) []string {
	var out []string
	if p.Title != "" {
		out = append(out, " "+s.Theme.Cell(Accent.Text(p.Title), width-1))
	}
	if p.width != width {
		p.width = width
		p.wrapped = nil
	}
	p.height = max(0, height-len(out))
	showsPosition := p.height > 1 && p.lastTop() != row{}
	if showsPosition {
		p.height--
	}
	if p.searchedText != p.FilterText {
		p.searchedText = p.FilterText
		p.scrollToMatch(0)
	}
	lastTop := p.lastTop()
	p.showsEnd = p.top.line > lastTop.line || p.top.line == lastTop.line && p.top.part >= lastTop.part
	if p.showsEnd {
		p.top = lastTop
	}
	for _, line := range p.visibleRows() {
		gutter := " "
		if p.matches(line) {
			gutter = CursorMark
			line = line.inTone(Cursor)
		}
		out = append(out, gutter+s.Theme.Cell(line, width-1))
	}
	if showsPosition {
		out = append(out, s.Theme.Cell(Faint.Text(p.position()), width))
	}
	return out
}

// visibleRows returns the rows from the top on that fit, and notes the line of the last.
func (p *Page) visibleRows() []Text {
	var rows []Text
	skipped := p.top.part
	for line := p.top.line; line < len(p.lines) && len(rows) < p.height; line++ {
		parts := p.partsOf(line)
		rows = append(rows, parts[min(skipped, len(parts)-1):]...)
		skipped = 0
		p.lastShown = line
	}
	return rows[:min(len(rows), p.height)]
}

func (p *Page) position() string {
	position := fmt.Sprintf(" … lines %d to %d of %d", p.top.line+1, p.lastShown+1, len(p.lines))
	if p.Whereabouts == nil {
		return position
	}
	const gap, minRoom = "  ", 10
	place := p.Whereabouts(p.top.line)
	room := p.width - Width(position+gap) - 1
	switch {
	case place == "" || room < minRoom:
		return position
	case Width(place) > room:
		place = "…" + tail(place, room-1)
	}
	return position + gap + place
}

func (p *Page) partsOf(line int) []Text {
	if p.wrapped == nil {
		p.wrapped = map[int][]Text{}
	}
	if p.wrapped[line] == nil {
		p.wrapped[line] = WrapInMargins(p.lines[line:line+1], p.width)
	}
	return p.wrapped[line]
}

// lastTop returns the top at which the end of the text is the last row on screen.
func (p *Page) lastTop() row { return p.moved(row{line: len(p.lines)}, -p.height) }

// moved returns the row that is some rows below another, or above it. It stops at either end of the text.
func (p *Page) moved(from row, rows int) row {
	to := row{line: min(from.line, len(p.lines)), part: from.part + rows}
	for to.part < 0 && to.line > 0 {
		to.line--
		to.part += len(p.partsOf(to.line))
	}
	for to.part > 0 && to.line < len(p.lines) {
		partCount := len(p.partsOf(to.line))
		if to.part < partCount {
			break
		}
		to.part -= partCount
		to.line++
	}
	to.part = max(to.part, 0)
	return to
}
