package logview

import (
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/app/logs"
	"fleetdeck/internal/base/printable"
	"fleetdeck/ui/internal/screen"
)

const (
	timeLayout = "15:04:05.000 "
	// The gutter marks a line that matches. The divider stands between a line's label and its text.
	gutterWidth  = 1
	matchMark    = "•"
	divider      = "│ "
	dividerWidth = 2
	tabAsSpaces  = "    "
	minTextWidth = 8
	// maxShaped is how many lines are remembered as they are drawn.
	maxShaped = 200
)

// layout turns a line into rows of the screen.
type layout struct {
	object            inspect.Ref
	wraps, showsTimes bool
	// offset is by how many cells lines that do not wrap are scrolled sideways.
	offset int

	width           int
	origins         []*logs.Origin
	namesContainers bool
	labels          labels
	// members are those of the origins.
	members []string

	// pattern finds search in any case. It is nil without one.
	search  string
	pattern *regexp.Regexp

	shaped map[*logs.Line]*shapedLine
}

// shapedLine is the text of a line as it is drawn.
type shapedLine struct {
	text string
	// breaks has the byte at which each row starts, for rows that are breakWidth wide.
	breaks     []int
	breakWidth int
	// isMatch says whether the line holds the text searched.
	searched string
	isMatch  bool
}

// fit is called before lines are drawn.
func (l *layout) fit(origins []*logs.Origin, namesContainers bool, width int) {
	if l.width == width && l.namesContainers == namesContainers && slices.Equal(l.origins, origins) {
		return
	}
	l.width = width
	l.origins = origins
	l.namesContainers = namesContainers
	l.labels = newLabels(l.object, origins, namesContainers, width)
	l.members = nil
	for _, origin := range origins {
		l.members = append(l.members, origin.Member)
	}
	l.members = slices.Compact(l.members)
}

func (l *layout) setSearch(search string) {
	if search == l.search {
		return
	}
	l.search = search
	l.pattern = nil
	if search != "" {
		l.pattern, _ = regexp.Compile("(?i)" + regexp.QuoteMeta(search)) // invalid UTF-8 is only not highlighted
	}
}

func (l *layout) timeWidth() int {
	if l.showsTimes {
		return len(timeLayout)
	}
	return 0
}

func (l *layout) textWidth() int {
	return max(minTextWidth, l.width-gutterWidth-l.timeWidth()-l.labels.width-dividerWidth)
}

func (l *layout) shape(line *logs.Line) *shapedLine {
	if l.shaped == nil || len(l.shaped) > maxShaped {
		l.shaped = map[*logs.Line]*shapedLine{}
	}
	if l.shaped[line] == nil {
		l.shaped[line] = &shapedLine{text: printable.Line(strings.ReplaceAll(line.Text, "\t", tabAsSpaces))}
	}
	return l.shaped[line]
}

// breaks returns the byte of the shaped text at which each row of a wrapped line starts.
func (l *layout) breaks(line *logs.Line) []int {
	shaped := l.shape(line)
	if width := l.textWidth(); shaped.breakWidth != width {
		shaped.breakWidth = width
		shaped.breaks = []int{0}
		for end := advance(shaped.text, 0, width); end < len(shaped.text); end = advance(shaped.text, end, width) {
			shaped.breaks = append(shaped.breaks, end)
		}
	}
	return shaped.breaks
}

// advance returns the byte of a printable text that is at most some cells after another.
func advance(text string, start, cells int) int {
	end := start
	for end < len(text) {
		size := 1
		width := 1
		isPlain := text[end] < utf8.RuneSelf && (end+1 == len(text) || text[end+1] < utf8.RuneSelf)
		if !isPlain {
			var character string
			character, width = ansi.FirstGraphemeCluster(text[end:], ansi.GraphemeWidth)
			size = len(character)
		}
		if width > cells {
			break
		}
		cells -= width
		end += size
	}
	return end
}

func (l *layout) rowCount(line *logs.Line) int {
	if !l.wraps {
		return 1
	}
	return len(l.breaks(line))
}

// scrollSideways moves by half the width, to the right for 1 and to the left for -1, while some row has text there.
func (l *layout) scrollSideways(direction int, rows []row) {
	goesOn := func(shown row) bool {
		text := l.shape(shown.line).text
		return advance(text, 0, l.offset+l.textWidth()) < len(text)
	}
	if l.wraps {
		return
	}
	if direction < 0 || slices.ContainsFunc(rows, goesOn) {
		l.offset = max(0, l.offset+direction*l.textWidth()/2)
	}
}

// revealMatch scrolls sideways to a line's first match, or returns the part of the wrapped line that has it.
func (l *layout) revealMatch(line *logs.Line) (part int) {
	text := l.shape(line).text
	var match []int
	if l.pattern != nil {
		match = l.pattern.FindStringIndex(text)
	}
	switch {
	case match == nil:
		return 0
	case l.wraps:
		later, _ := slices.BinarySearch(l.breaks(line), match[0]+1)
		return later - 1
	case screen.Width(text[:match[1]]) < l.textWidth():
		l.offset = 0
	default:
		l.offset = max(0, screen.Width(text[:match[0]])-l.textWidth()/3)
	}
	return 0
}

// draw returns a row, which is never wider than the screen.
func (l *layout) draw(theme *screen.Theme, shown row, isCurrentMatch bool) string {
	text := l.shape(shown.line).text
	start := advance(text, 0, l.offset)
	if l.wraps {
		start = l.breaks(shown.line)[shown.part]
	}
	end := advance(text, start, l.textWidth())
	ending := ""
	if !l.wraps && end < len(text) {
		end = advance(text, start, l.textWidth()-1)
		ending = theme.Paint(screen.Faint, "…")
	}
	drawn := l.gutter(shown, isCurrentMatch) + l.drawLabel(theme, shown) + l.highlight(theme, text, start, end) + ending
	if l.textWidth() == minTextWidth {
		return screen.Fit(drawn, l.width)
	}
	return drawn
}

func (l *layout) gutter(shown row, isCurrentMatch bool) string {
	switch {
	case isCurrentMatch:
		return screen.CursorMark
	case shown.part == 0 && l.search != "" && l.matches(shown.line):
		return matchMark
	}
	return " "
}

func (l *layout) matches(line *logs.Line) bool {
	shaped := l.shape(line)
	if shaped.searched != l.search {
		shaped.searched = l.search
		shaped.isMatch = line.Holds(strings.ToLower(l.search))
	}
	return shaped.isMatch
}

// drawLabel leaves the label out of the further rows of a wrapped line.
func (l *layout) drawLabel(theme *screen.Theme, shown row) string {
	edge := theme.Paint(screen.Faint, divider)
	if !l.wraps && l.offset > 0 {
		edge = theme.Paint(screen.Faint, "│←")
	}
	if shown.part > 0 {
		return strings.Repeat(" ", l.timeWidth()+l.labels.width) + edge
	}
	var at string
	if l.showsTimes {
		at = theme.Paint(screen.Faint, shown.line.Time.UTC().Format(timeLayout))
	}
	label := l.labels.byOrigin[shown.line.Origin]
	return at + theme.Paint(screen.Accent, label.member) + theme.Paint(screen.Faint, label.rest) + edge
}

// highlight draws the bytes of a text from start up to end. A match may begin before them, or go on after them.
func (l *layout) highlight(theme *screen.Theme, text string, start, end int) string {
	if l.pattern == nil {
		return text[start:end]
	}
	from := max(0, start-len(l.search))
	var drawn strings.Builder
	for _, match := range l.pattern.FindAllStringIndex(text[from:min(len(text), end+len(l.search))], -1) {
		matchStart := max(start, from+match[0])
		matchEnd := min(end, from+match[1])
		if matchStart < matchEnd {
			drawn.WriteString(text[start:matchStart] + theme.Paint(screen.Cursor, text[matchStart:matchEnd]))
			start = matchEnd
		}
	}
	return drawn.String() + text[start:end]
}

// asText returns as many of the last lines as fit into maxBytes, with whole names.
func (l *layout) asText(lines []*logs.Line, maxBytes int) string {
	var texts []string
	for _, line := range slices.Backward(lines) {
		words := []string{line.Member, line.Pod}
		if l.showsTimes {
			words = slices.Insert(words, 0, line.Time.UTC().Format(time.RFC3339Nano))
		}
		if l.namesContainers {
			words = append(words, line.Container)
		}
		text := strings.Join(words, " ") + " " + strings.ReplaceAll(line.Text, "\t", tabAsSpaces) + "\n"
		maxBytes -= len(text)
		if maxBytes < 0 {
			break
		}
		texts = append(texts, text)
	}
	slices.Reverse(texts)
	return strings.Join(texts, "")
}
