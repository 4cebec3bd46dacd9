package screen

import (
	"strings"

	"github.com/charmbracelet/lipgloss"

	"fleetdeck/internal/fields"
	"fleetdeck/reconcile"
)

// Tone is the meaning of a piece of text. A symbol or a word always carries it too.
type Tone uint8

// The tones.
const (
	Plain Tone = iota
	Faint
	Strong
	Accent
	Good
	Warn
	Bad
	Cursor
	tones
)

// Theme paints tones. The escape codes are worked out once, since a frame has thousands of cells.
type Theme struct{ before, after [tones]string }

// NewTheme uses the terminal's own colours, which suit its background whatever that is.
func NewTheme(renderer *lipgloss.Renderer) *Theme {
	colour := func(name string) lipgloss.Style { return renderer.NewStyle().Foreground(lipgloss.Color(name)) }
	styles := map[Tone]lipgloss.Style{
		Faint: renderer.NewStyle().Faint(true), Strong: renderer.NewStyle().Bold(true), Cursor: renderer.NewStyle().Reverse(true),
		Accent: colour("6").Bold(true), Good: colour("2"), Warn: colour("3"), Bad: colour("1"),
	}
	t := &Theme{}
	for tone, style := range styles {
		t.before[tone], t.after[tone], _ = strings.Cut(style.Render("*"), "*")
	}
	return t
}

// Paint gives printable text a tone.
func (t *Theme) Paint(tone Tone, text string) string {
	if text == "" {
		return ""
	}
	return t.before[tone] + text + t.after[tone]
}

// ActionTone is the tone of an action's mark.
func ActionTone(action reconcile.Action) Tone {
	switch action {
	case reconcile.Create:
		return Good
	case reconcile.Update:
		return Warn
	}
	return Bad
}

// DiffLines gives each line of a diff its tone.
func DiffLines(diff []fields.Line) []Text {
	tones := map[byte]Tone{'+': Good, '-': Bad, 0: Strong}
	lines := make([]Text, len(diff))
	for i, line := range diff {
		lines[i] = Text{line.String(), tones[line.Mark]}
	}
	return lines
}
