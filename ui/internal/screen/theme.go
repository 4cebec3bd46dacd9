package screen

import (
	"strings"

	"github.com/charmbracelet/lipgloss"
)

// Colours are those of the four tones that have one.
type Colours struct{ accent, good, warn, bad lipgloss.Color }

// DefaultTheme names the theme that uses the terminal's own colours.
// They suit its background, whatever that is, so the terminal does not have to be asked for it.
const DefaultTheme = "terminal"

// ThemeColours has the colours of each theme, by name.
var ThemeColours = map[string]Colours{
	DefaultTheme: {accent: "6", good: "2", warn: "3", bad: "1"},
	"dark":       {accent: "81", good: "114", warn: "221", bad: "210"},
	"light":      {accent: "25", good: "28", warn: "130", bad: "160"},
	// Blue against orange and no green, in shades that show on light and dark backgrounds alike.
	"colorblind": {accent: "73", good: "33", warn: "133", bad: "166"},
}

// Theme draws text in its tone.
type Theme struct {
	// before and after are the escape codes around each tone. They are computed once, since a frame has thousands of cells.
	before, after [toneCount]string
}

// NewTheme returns a theme with these colours. It has no escape codes if the renderer has no colours, as under NO_COLOR.
func NewTheme(renderer *lipgloss.Renderer, colours Colours) *Theme {
	plain := renderer.NewStyle()
	styles := map[Tone]lipgloss.Style{
		Faint:  plain.Faint(true),
		Strong: plain.Bold(true),
		Accent: plain.Foreground(colours.accent).Bold(true),
		Good:   plain.Foreground(colours.good),
		Warn:   plain.Foreground(colours.warn),
		Bad:    plain.Foreground(colours.bad),
		Cursor: plain.Reverse(true),

		plainKey:   plain.Foreground(colours.accent),
		goodKey:    plain.Foreground(colours.good).Bold(true),
		badKey:     plain.Foreground(colours.bad).Bold(true),
		goodPicked: plain.Foreground(colours.good).Reverse(true),
		badPicked:  plain.Foreground(colours.bad).Reverse(true),
	}
	const placeholder = "*"
	theme := &Theme{}
	for tone, style := range styles {
		theme.before[tone], theme.after[tone], _ = strings.Cut(style.Render(placeholder), placeholder)
	}
	return theme
}

// Paint puts the escape codes of a tone around text, which must already be printable.
func (t *Theme) Paint(tone Tone, text string) string {
	if text == "" {
		return ""
	}
	return t.before[tone] + text + t.after[tone]
}

// Cell makes text printable, and draws it at exactly width.
func (t *Theme) Cell(text Text, width int) string {
	text = text.printable()
	if len(text.Spans) == 0 {
		return t.Paint(text.Tone, Fit(text.Text, width))
	}
	var painted strings.Builder
	end := 0
	for _, span := range text.Spans {
		painted.WriteString(t.Paint(text.Tone, text.Text[end:span.Start]))
		painted.WriteString(t.Paint(span.Tone, text.Text[span.Start:span.End]))
		end = span.End
	}
	painted.WriteString(t.Paint(text.Tone, text.Text[end:]))
	return Fit(painted.String(), width)
}

// Rule draws a horizontal line.
func (t *Theme) Rule(width int) string { return t.Paint(Faint, strings.Repeat("─", max(0, width))) }

// Block draws lines wrapped and with a margin. It leaves out what does not fit into height.
func (t *Theme) Block(lines []Text, width, height int) []string {
	var out []string
	for _, line := range WrapInMargins(lines, width) {
		if len(out) < height {
			out = append(out, " "+t.Cell(line, width-1))
		}
	}
	return out
}

// Empty draws a screen that has no rows. The message says why, and the hint what to do next.
func (t *Theme) Empty(width, height int, message, hint string) []string {
	return t.Block([]Text{{}, Strong.Text(message), Plain.Text(hint)}, width, height)
}

// Detail is a pane at the bottom of a screen, usually about the row at the cursor.
type Detail struct {
	Lines  []Text
	Height int
}

// WithDetail draws a body, a rule and a detail. If that would leave too little of the body, it draws the body alone.
func (t *Theme) WithDetail(width, height int, detail Detail, drawBody func(height int) []string) []string {
	const ruleHeight, minBodyHeight = 1, 5
	bodyHeight := height - detail.Height - ruleHeight
	if bodyHeight < minBodyHeight {
		return drawBody(height)
	}
	out := Pad(drawBody(bodyHeight), bodyHeight)
	out = append(out, t.Rule(width))
	return append(out, t.Block(detail.Lines, width, detail.Height)...)
}
