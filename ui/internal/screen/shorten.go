package screen

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"fleetdeck/internal/base/printable"
)

// Shorten makes names printable and at most width wide. Names that differ still differ afterwards.
func Shorten(names []string, width int) []string {
	full := make([]string, len(names))
	short := make([]string, len(names))
	indexesByShortName := map[string][]int{}
	for i, name := range names {
		full[i] = printable.Line(name)
		short[i] = cutMiddle(full[i], width)
		indexesByShortName[short[i]] = append(indexesByShortName[short[i]], i)
	}
	for _, indexes := range indexesByShortName {
		if len(indexes) > 1 {
			cutCommonPrefix(short, full, indexes, width)
		}
	}
	numberDuplicates(short, full, width)
	return short
}

// cutMiddle shortens a name to width. It keeps more of the end than of the start, since the end says more.
func cutMiddle(name string, width int) string {
	if width <= 0 || Width(name) <= width {
		return name
	}
	room := width - 1 // without the ellipsis
	headWidth := room / 4
	return ansi.Truncate(name, headWidth, "") + "…" + tail(name, room-headWidth)
}

// tail returns the end of text, at most width wide.
func tail(text string, width int) string {
	text = ansi.TruncateLeft(text, Width(text)-width, "")
	for Width(text) > width { // the cut fell inside a wide character
		_, size := utf8.DecodeRuneInString(text)
		text = text[size:]
	}
	return text
}

// cutCommonPrefix rewrites the short names at indexes, which are equal, to show where their full names begin to differ.
func cutCommonPrefix(short, full []string, indexes []int, width int) {
	prefix := full[indexes[0]]
	for _, i := range indexes {
		prefix = commonPrefix(prefix, full[i])
	}
	// Show the whole of the word in which they differ, if that leaves room to see the difference.
	wordStart := strings.LastIndexAny(prefix, "-_:/.@ ") + 1
	if Width(prefix[wordStart:]) < width/2 {
		prefix = prefix[:wordStart]
	}
	for _, i := range indexes {
		rest := full[i][len(prefix):]
		wasCut := short[i] != full[i]
		if rest == "" || !wasCut {
			continue
		}
		if prefix != "" {
			rest = "…" + rest
		}
		short[i] = ansi.Truncate(rest, width, "…")
	}
}

func commonPrefix(a, b string) string {
	for !strings.HasPrefix(b, a) {
		_, size := utf8.DecodeLastRuneInString(a)
		a = a[:len(a)-size]
	}
	return a
}

// numberDuplicates ends a short name in #2, #3 and so on, if it already stands for another full name.
func numberDuplicates(short, full []string, width int) {
	fullByShort := map[string]string{}
	for i, base := range short {
		isTaken := func(name string) bool { return fullByShort[name] != "" && fullByShort[name] != full[i] }
		for number := 2; isTaken(short[i]); number++ {
			suffix := "#" + strconv.Itoa(number)
			short[i] = ansi.Truncate(base, width-len(suffix), "") + suffix
		}
		fullByShort[short[i]] = full[i]
	}
}
