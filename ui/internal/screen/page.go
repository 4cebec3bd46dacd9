package screen

import (
	"context"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
)

// Page is a screen of text that wraps, scrolls and can be searched.
type Page struct {
	Filtered
	Title string

	lines []Text

	// wrapped holds the lines as they break at wrappedWidth. Line i begins at wrapped[starts[i]].
	wrapped      []Text
	wrappedWidth int
	starts       []int

	// top and height are the visible part of wrapped.
	top, height int

	// searchedText is the filter that was last searched for, and lastMatch the line that was last found.
	searchedText string
	lastMatch    int
}

// NewPage returns a page that is scrolled to its top. The title may be empty.
func NewPage(title string, lines []Text) *Page { return &Page{Title: title, lines: lines} }

// Set replaces the text and keeps the scroll position.
func (p *Page) Set(lines []Text) {
	p.lines = lines
	p.wrapped = nil
}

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
	if action == keymap.NextMatch {
		found := p.scrollToMatch(p.lastMatch + 1)
		if !found {
			return Effect{Message: "Nothing matches."}
		}
	}
	p.top += distance(action, p.height, len(p.wrapped))
	return Effect{}
}

func (p *Page) matches(line Text) bool {
	return p.FilterText != "" && strings.Contains(strings.ToLower(line.Text), strings.ToLower(p.FilterText))
}

// scrollToMatch searches from a line onwards, wrapping around at the end, and puts the match a third of the way down.
// Between a Set and the next Draw, starts still describes the old text, which may have fewer lines.
func (p *Page) scrollToMatch(from int) (found bool) {
	for offset := range min(len(p.lines), len(p.starts)) {
		i := (from + offset) % len(p.lines)
		if i < len(p.starts) && p.matches(p.lines[i]) {
			p.lastMatch = i
			p.top = p.starts[i] - p.height/3
			return true
		}
	}
	return false
}

// Draw implements Screen.
func (p *Page) Draw(s *State, width, height int) []string {
	p.wrap(width)
	var out []string
	if p.Title != "" {
		out = append(out, " "+s.Theme.Cell(Accent.Text(p.Title), width-1))
	}
	p.height = max(0, height-len(out))
	showsPosition := len(p.wrapped) > p.height && p.height > 1
	if showsPosition {
		p.height--
	}
	if p.searchedText != p.FilterText {
		p.searchedText = p.FilterText
		p.scrollToMatch(0)
	}
	p.top = clamp(p.top, len(p.wrapped)-p.height)
	end := min(p.top+p.height, len(p.wrapped))
	for _, line := range p.wrapped[p.top:end] {
		gutter := " "
		if p.matches(line) {
			gutter = CursorMark
			line = line.InTone(Cursor)
		}
		out = append(out, gutter+s.Theme.Cell(line, width-1))
	}
	if showsPosition {
		position := Faint.Textf(" … lines %d to %d of %d", p.top+1, end, len(p.wrapped))
		out = append(out, s.Theme.Cell(position, width))
	}
	return out
}

// wrap breaks the lines for a width, unless that has been done.
func (p *Page) wrap(width int) {
	if p.wrapped != nil && p.wrappedWidth == width {
		return
	}
	p.wrapped = nil
	p.starts = nil
	p.wrappedWidth = width
	for i := range p.lines {
		p.starts = append(p.starts, len(p.wrapped))
		p.wrapped = append(p.wrapped, WrapInMargins(p.lines[i:i+1], width)...)
	}
}
