package logs

import (
	"cmp"
	"strings"
	"time"
	"unicode/utf8"
)

// lineOverhead is about what a line takes in memory beside its text.
const lineOverhead = 96

// Origin is the container that has logged a line. All its lines share one.
type Origin struct {
	Member, Namespace, Pod, Container string
}

// Line is one line of a log. It must not be changed.
type Line struct {
	*Origin
	// Time is when the node took the line. One that came without a timestamp has that of the line before it.
	Time time.Time
	// Text has no line break, and no decrypted value. It may hold control characters and invalid UTF-8.
	Text string

	// order is Time in nanoseconds, adjusted so that the lines of one container keep their order.
	order int64
	// sequence counts the lines as they are merged.
	sequence uint64
}

// Compare orders lines by time. No two lines of one Reader are equal.
func Compare(a, b *Line) int {
	return cmp.Or(cmp.Compare(a.order, b.order), cmp.Compare(a.sequence, b.sequence))
}

// Holds reports whether the line contains a text, ignoring case. The text must be given in lower case. For ASCII it allocates
// nothing, so that searching all lines does not set off the garbage collector.
func (l *Line) Holds(lowerCase string) bool {
	if strings.Contains(l.Text, lowerCase) {
		return true
	}
	if strings.ContainsFunc(lowerCase, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.Contains(strings.ToLower(l.Text), lowerCase)
	}
	const lowerCaseBit = 'a' - 'A'
	for i := 0; i+len(lowerCase) <= len(l.Text); i++ {
		mayStart := l.Text[i]|lowerCaseBit == lowerCase[0]|lowerCaseBit
		if mayStart && strings.EqualFold(l.Text[i:i+len(lowerCase)], lowerCase) {
			return true
		}
	}
	return false
}

func (l *Line) size() int { return len(l.Text) + lineOverhead }
