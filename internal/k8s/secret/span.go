package secret

import (
	"cmp"
	"slices"
	"strings"
)

// span is the bytes of a text from start up to, but without, end.
type span struct{ start, end int }

func (s span) in(text string) string { return text[s.start:s.end] }

func (s span) length() int { return s.end - s.start }

// widened returns the span with the rest of any word that it cuts.
func (s span) widened(text string) span {
	for isWithinWord(text, s.start) {
		s.start--
	}
	for isWithinWord(text, s.end) {
		s.end++
	}
	return s
}

// isWithinWord reports whether an offset lies between two bytes of one word.
func isWithinWord(text string, offset int) bool {
	return offset > 0 && offset < len(text) && isWordByte(text[offset-1]) && isWordByte(text[offset])
}

// joinSpans sorts spans, and makes one of those that touch.
func joinSpans(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var joined []span
	for _, next := range spans {
		if last := len(joined) - 1; last >= 0 && next.start <= joined[last].end {
			joined[last].end = max(joined[last].end, next.end)
		} else {
			joined = append(joined, next)
		}
	}
	return joined
}

// hideSpans puts Hidden in place of each span.
func hideSpans(text string, spans []span) string {
	var out strings.Builder
	written := 0
	for _, hidden := range joinSpans(spans) {
		out.WriteString(text[written:hidden.start])
		out.WriteString(Hidden)
		written = hidden.end
	}
	out.WriteString(text[written:])
	return out.String()
}
