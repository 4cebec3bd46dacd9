package screen

import (
	"fmt"
	"strings"

	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
)

// Page is a screen of text that wraps, scrolls and can be searched.
type Page struct {
	Filtered
	Title string

	lines    []Text
	wrapped  []Text
	starts   []int // of each line in wrapped
	width    int
	top      int
	height   int
	searched string
	match    int
}

// NewPage returns a page at its top.
func NewPage(title string, lines []Text) *Page { return &Page{Title: title, lines: lines} }

// Set replaces the text and keeps the place in it.
func (p *Page) Set(lines []Text) { p.lines, p.wrapped = lines, nil }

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
	if action == keymap.NextMatch && !p.search(p.match+1) {
		return Effect{Say: "Nothing matches."}
	}
	p.top += distance(action, p.height, len(p.wrapped))
	return Effect{}
}

func (p *Page) matches(line Text) bool {
	return p.Text != "" && strings.Contains(strings.ToLower(line.Text), strings.ToLower(p.Text))
}

func (p *Page) search(from int) bool {
	for i := range min(len(p.lines), len(p.starts)) {
		if at := (from + i) % len(p.lines); at < len(p.starts) && p.matches(p.lines[at]) {
			p.match, p.top = at, p.starts[at]-p.height/3
			return true
		}
	}
	return false
}

// Draw implements Screen.
func (p *Page) Draw(s *State, width, height int) []string {
	if p.wrapped == nil || p.width != width {
		p.wrapped, p.starts, p.width = nil, nil, width
		for i := range p.lines {
			p.starts, p.wrapped = append(p.starts, len(p.wrapped)), append(p.wrapped, Wrap(p.lines[i:i+1], width-2)...)
		}
	}
	var out []string
	if p.Title != "" {
		out = append(out, " "+s.Theme.Cell(Text{p.Title, Accent}, width-1))
	}
	p.height = max(0, height-len(out))
	overflows := len(p.wrapped) > p.height && p.height > 1
	if overflows {
		p.height--
	}
	if p.searched != p.Text {
		p.searched = p.Text
		p.search(0)
	}
	p.top = max(0, min(p.top, len(p.wrapped)-p.height))
	end := min(p.top+p.height, len(p.wrapped))
	for _, line := range p.wrapped[p.top:end] {
		margin := " "
		if p.matches(line) {
			margin, line.Tone = "›", Cursor
		}
		out = append(out, margin+s.Theme.Cell(line, width-1))
	}
	if overflows {
		out = append(out, s.Theme.Cell(Text{fmt.Sprintf(" … lines %d to %d of %d", p.top+1, end, len(p.wrapped)), Faint}, width))
	}
	return out
}
