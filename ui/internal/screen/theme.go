package screen

import (
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"

	"fleetdeck/internal/k8s/fields"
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

// Palettes give the colours of Accent, Good, Warn and Bad by the name of a theme.
var Palettes = map[string][4]lipgloss.Color{
	// The terminal's own colours suit its background, whatever that is, so nothing has to be asked of it.
	"terminal": {"6", "2", "3", "1"},
	"dark":     {"81", "114", "221", "210"},
	"light":    {"25", "28", "130", "160"},
	// Blue against orange and no green, in shades that show on light and dark alike.
	"colorblind": {"73", "33", "133", "166"},
}

// Theme paints tones. The escape codes are worked out once, since a frame has thousands of cells.
type Theme struct{ before, after [tones]string }

// NewTheme gives no codes at all where the renderer has no colours, as under NO_COLOR.
func NewTheme(renderer *lipgloss.Renderer, palette [4]lipgloss.Color) *Theme {
	plain := renderer.NewStyle()
	t := &Theme{}
	for tone, style := range map[Tone]lipgloss.Style{
		Faint: plain.Faint(true), Strong: plain.Bold(true), Cursor: plain.Reverse(true),
		Accent: plain.Foreground(palette[0]).Bold(true), Good: plain.Foreground(palette[1]), Warn: plain.Foreground(palette[2]), Bad: plain.Foreground(palette[3]),
	} {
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

var plainSymbols = map[string]string{"─": "-", "│": "|", "›": ">", "●": "*", "✓": "+", "✗": "x", "…": "."}

// ASCII replaces our symbols, and each cell of any other character by a question mark, so that columns stay in line.
func ASCII(frame string) string {
	var out strings.Builder
	for frame != "" {
		if frame[0] < utf8.RuneSelf {
			out.WriteByte(frame[0])
			frame = frame[1:]
			continue
		}
		cluster, width := ansi.FirstGraphemeCluster(frame, ansi.GraphemeWidth)
		if frame = frame[len(cluster):]; plainSymbols[cluster] != "" {
			out.WriteString(plainSymbols[cluster])
		} else {
			out.WriteString(strings.Repeat("?", width))
		}
	}
	return out.String()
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
