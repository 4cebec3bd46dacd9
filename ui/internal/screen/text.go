package screen

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
)

// Text is a line or a cell. The widgets make it printable as they draw it.
type Text struct {
	Text string
	Tone Tone
}

// Say makes a Text.
func (t Tone) Say(text string) Text { return Text{text, t} }

// Sayf makes a Text from a format.
func (t Tone) Sayf(format string, args ...any) Text { return Text{fmt.Sprintf(format, args...), t} }

// Lines makes a Text of each line of text.
func (t Tone) Lines(text string) []Text {
	var lines []Text
	for _, line := range printable.Lines(text) {
		lines = append(lines, Text{line, t})
	}
	return lines
}

// Width counts the terminal cells that text takes.
func Width(text string) int {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf || text[i] < ' ' {
			return ansi.StringWidth(text)
		}
	}
	return len(text)
}

// Fit cuts or pads text, which may be painted, to exactly width.
func Fit(text string, width int) string {
	if width <= 0 {
		return ""
	}
	have := Width(text)
	if have > width {
		text = ansi.Truncate(text, width, "…")
		have = Width(text)
	}
	return text + strings.Repeat(" ", max(0, width-have))
}

// Cell draws a Text at exactly width.
func (t *Theme) Cell(text Text, width int) string {
	return t.Paint(text.Tone, Fit(printable.Line(text.Text), width))
}

// Rule is a line across.
func (t *Theme) Rule(width int) string { return t.Paint(Faint, strings.Repeat("─", max(0, width))) }

// Wrap makes lines printable and breaks them at width, so that nothing is cut off.
func Wrap(lines []Text, width int) []Text {
	width = max(width, 4)
	wrapped := make([]Text, 0, len(lines))
	for _, line := range lines {
		text := printable.Line(line.Text)
		if Width(text) <= width {
			wrapped = append(wrapped, Text{text, line.Tone})
			continue
		}
		// A line of a diff or of YAML keeps every blank; prose breaks between words.
		broken := ansi.Wrap(text, width-2, "")
		if strings.ContainsAny(text[:1], "+- ") {
			broken = ansi.Hardwrap(text, width-2, true)
		}
		for i, part := range strings.Split(broken, "\n") {
			if i > 0 {
				part = "  " + part
			}
			wrapped = append(wrapped, Text{part, line.Tone})
		}
	}
	return wrapped
}

// Block draws lines wrapped, with a margin, in at most height lines.
func (t *Theme) Block(lines []Text, width, height int) []string {
	var out []string
	for _, line := range Wrap(lines, width-2) {
		if len(out) < height {
			out = append(out, " "+t.Cell(line, width-1))
		}
	}
	return out
}

// Empty draws a screen that has no rows: what is so, and what to do next.
func (t *Theme) Empty(width, height int, what, next string) []string {
	return t.Block([]Text{{}, {what, Strong}, {next, Plain}}, width, height)
}

// NoMatch is Empty for a filter that nothing matches.
func (s *State) NoMatch(width, height int, filter string) []string {
	return s.Theme.Empty(width, height, fmt.Sprintf("Nothing matches %q.", filter), "Press "+s.Keys.Key(keymap.Back)+" to clear the filter.")
}

// Pad adds empty lines up to height.
func Pad(lines []string, height int) []string {
	for len(lines) < height {
		lines = append(lines, "")
	}
	return lines
}

// WithDetail draws a body, and under it a few lines about the row at the cursor where there is room.
func (t *Theme) WithDetail(width, height, lines int, body func(height int) []string, detail []Text) []string {
	if height < lines+6 {
		return body(height)
	}
	out := append(Pad(body(height-lines-1), height-lines-1), t.Rule(width))
	return append(out, t.Block(detail, width, lines)...)
}

// Matches reports whether each word of filter is in one of the texts, in any case.
func Matches(filter string, texts ...string) bool {
	for word := range strings.FieldsSeq(strings.ToLower(filter)) {
		if !slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), word) }) {
			return false
		}
	}
	return true
}

// Shorten makes names printable and at most width wide, and keeps different names different.
func Shorten(names []string, width int) []string {
	short := make([]string, len(names))
	clashes := map[string][]int{}
	full := make([]string, len(names))
	for i, name := range names {
		full[i] = printable.Line(name)
		short[i] = full[i]
		if have := Width(full[i]); have > width && width > 0 { // the end of a name says most
			head := (width - 1) / 4
			short[i] = ansi.Truncate(full[i], head, "") + "…" + tail(full[i], width-1-head)
		}
		clashes[short[i]] = append(clashes[short[i]], i)
	}
	for _, group := range clashes {
		shared := full[group[0]]
		for _, i := range group {
			for !strings.HasPrefix(full[i], shared) {
				_, size := utf8.DecodeLastRuneInString(shared)
				shared = shared[:len(shared)-size]
			}
		}
		// Start at the word in which they part, if that leaves room to see how.
		if word := strings.LastIndexAny(shared, "-_:/.@ ") + 1; Width(shared[word:]) < width/2 {
			shared = shared[:word]
		}
		for _, i := range group {
			if rest := full[i][len(shared):]; len(shared) < len(full[i]) && len(group) > 1 && short[i] != full[i] {
				if shared != "" {
					rest = "…" + rest
				}
				short[i] = ansi.Truncate(rest, width, "…")
			}
		}
	}
	owner := map[string]string{}
	for i := range short {
		for n, base := 2, short[i]; owner[short[i]] != "" && owner[short[i]] != full[i]; n++ {
			suffix := "#" + strconv.Itoa(n)
			short[i] = ansi.Truncate(base, width-len(suffix), "") + suffix
		}
		owner[short[i]] = full[i]
	}
	return short
}

func tail(text string, width int) string {
	for text = ansi.TruncateLeft(text, Width(text)-width, ""); Width(text) > width; {
		_, size := utf8.DecodeRuneInString(text)
		text = text[size:]
	}
	return text
}
