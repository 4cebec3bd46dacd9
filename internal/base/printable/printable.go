// Package printable formats counts, lists, ages and object names for people. It also escapes text from files and clusters, so
// that it cannot control the terminal that shows it.
package printable

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

const asciiDelete = 0x7f

// Line makes text safe to print on one line, by escaping every control character, line breaks included.
func Line(text string) string {
	if !strings.ContainsFunc(text, IsUnsafe) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if IsUnsafe(r) {
			quoted := strconv.QuoteRuneToASCII(r)
			out.WriteString(quoted[1 : len(quoted)-1])
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Lines splits text at its line breaks and makes each part a Line.
func Lines(text string) []string {
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	for i, line := range lines {
		lines[i] = Line(line)
	}
	return lines
}

// IsUnsafe reports whether r is unsafe to print: a terminal would take it as a command, or reorder text for it.
func IsUnsafe(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == asciiDelete
	}
	return r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Count gives "1 cluster" or "2 clusters".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// FirstFew lists the first few names and counts the rest.
func FirstFew(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

// Age gives a duration in its largest whole unit, with hours up to two days.
func Age(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", max(0, d/time.Second))
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dd", d/day)
}

// Object names an object as the screen and the messages do: "Deployment shop/web".
func Object(kind, namespace, name string) string {
	if namespace == "" {
		return kind + " " + name
	}
	return kind + " " + namespace + "/" + name
}
