package secret

import (
	"regexp"
	"slices"
	"strings"
)

const (
	// minPart is the length from which any part of a value is found. Shorter ones would match by chance.
	minPart = 8
	// minWord is the length from which a word of a value is found, and a whole value is found within a word.
	minWord = 4
	// maxPhrase is the length above which a part of a value is hidden although it has only common words.
	maxPhrase = 24
	// maxEncodings is how many encodings on top of each other are undone.
	maxEncodings = 3
)

// finder locates the sensitive parts of a message, by the indexes of some sets of values.
type finder []*index

// find returns the spans to hide. It looks through up to depth encodings.
func (f finder) find(text string, depth int) []span {
	found := f.findLiteral(fold(text))
	if depth == 0 {
		return found
	}
	for _, escape := range escapes {
		plain, offsets := unescape(text, escape)
		if plain == text {
			continue
		}
		for _, inPlain := range f.find(plain, depth-1) {
			found = append(found, span{offsets[inPlain.start], offsets[inPlain.end]})
		}
	}
	for _, encoding := range encodings {
		for _, match := range encoding.pattern.FindAllStringIndex(text, -1) {
			encoded := span{match[0], match[1]}
			readings := encoding.decode(encoded.in(text))
			isSensitive := slices.ContainsFunc(readings, func(decoded string) bool { return f.holdsValue(decoded, depth-1) })
			if isSensitive && !f.isPublic(fold(encoded.in(text))) {
				found = append(found, encoded)
			}
		}
	}
	return found
}

// holdsValue reports whether a decoded text is sensitive. It may be noise, in which a very short value means nothing.
func (f finder) holdsValue(decoded string, depth int) bool {
	return slices.ContainsFunc(f.find(decoded, depth), func(found span) bool {
		return found.length() >= minWord || found.length() == len(strings.TrimSpace(decoded))
	})
}

// findLiteral returns the spans of a folded text that come from a value as they are.
func (f finder) findLiteral(text string) []span {
	candidates := slices.Concat(f.longParts(text), f.shortValues(text), f.words(text), f.quotedParts(text), f.cutParts(text))
	if len(candidates) == 0 {
		return nil
	}
	places := placesIn(text)
	return slices.DeleteFunc(candidates, func(candidate span) bool {
		isPlace := !slices.Contains(places[candidate.start:candidate.end], false)
		return isPlace || f.isHarmless(text, candidate)
	})
}

// isHarmless reports whether a span gives nothing away: it is public, or it is some common words that a value has among others.
func (f finder) isHarmless(text string, candidate span) bool {
	widened := candidate.widened(text)
	shown := strings.TrimSpace(widened.in(text))
	if shown == "" || f.isPublic(shown) {
		return true
	}
	if len(shown) > maxPhrase || f.some(func(x *index) bool { return x.values[shown] }) {
		return false
	}
	for word := range wordsOf(shown) {
		isKnown := commonWords[word.in(shown)] || f.some(func(x *index) bool { return x.publicWords[word.in(shown)] })
		if !isKnown {
			return false
		}
	}
	return true
}

func (f finder) some(test func(*index) bool) bool { return slices.ContainsFunc(f, test) }

func (f finder) isPublic(text string) bool {
	return f.some(func(x *index) bool { return x.isPublic(text) })
}

func (f finder) hasPart(text string) bool {
	return f.some(func(x *index) bool { return x.hasPart(text) })
}

// longParts finds each stretch of at least minPart bytes that a value has too.
func (f finder) longParts(text string) []span {
	var found []span
	for start := 0; start+minPart <= len(text); start++ {
		if window := (span{start, start + minPart}); f.hasPart(window.in(text)) {
			found = append(found, window)
		}
	}
	found = joinSpans(found)
	for i, part := range found {
		found[i] = withoutNeighbours(text, part)
	}
	return found
}

// withoutNeighbours takes from both ends of a span the spaces, and the letters of a common word, that it has by chance.
func withoutNeighbours(text string, part span) span {
	first := strings.IndexByte(part.in(text), ' ')
	last := strings.LastIndexByte(part.in(text), ' ')
	if first < 0 {
		return part
	}
	isChance := func(end span) bool {
		return end.length() == 0 || end.length() < minWord && cutsWord(text, end) && commonWords[end.widened(text).in(text)]
	}
	trimmed := part
	if isChance(span{part.start, part.start + first}) {
		trimmed.start += first + 1
	}
	if isChance(span{part.start + last + 1, part.end}) && part.start+last > trimmed.start {
		trimmed.end = part.start + last
	}
	return trimmed
}

// shortValues finds the values and lines that are shorter than minPart.
func (f finder) shortValues(text string) []span {
	var found []span
	for start := range len(text) {
		for end := start + 1; end < start+minPart && end <= len(text); end++ {
			candidate := span{start, end}
			part := candidate.in(text)
			if !f.some(func(x *index) bool { return x.values[part] || x.shortLines[part] }) {
				continue
			}
			if len(part) >= minWord || hasWord(part) && !cutsWord(text, candidate) || isQuoted(text, candidate) {
				found = append(found, candidate)
			}
		}
	}
	return found
}

// words finds the words that a value has too, such as the password of a connection string.
func (f finder) words(text string) []span {
	var found []span
	for word := range wordsOf(text) {
		if word.length() >= minWord && f.some(func(x *index) bool { return x.words[word.in(text)] }) {
			found = append(found, word)
		}
	}
	return found
}

// quotedParts finds the parts of values, however short, that stand between quotes.
func (f finder) quotedParts(text string) []span {
	var found []span
	// An apostrophe would upset any pairing, so each quote may open as well as close.
	opened := map[byte]int{}
	for i := range len(text) {
		if !isQuote(text[i]) {
			continue
		}
		start, isOpen := opened[text[i]]
		opened[text[i]] = i + 1
		if quoted := text[start:i]; isOpen && hasWord(quoted) && f.hasPart(quoted) {
			found = append(found, span{start, i})
		}
	}
	return found
}

var ellipsis = regexp.MustCompile(`\.\.\.|…`)

// cutParts finds what is left of a value before the dots of a program that has shortened it.
func (f finder) cutParts(text string) []span {
	var found []span
	for _, dots := range ellipsis.FindAllStringIndex(text, -1) {
		for length := min(minPart, dots[0]); length >= minWord-1; length-- {
			if left := (span{dots[0] - length, dots[0]}); f.hasPart(left.in(text)) {
				found = append(found, left)
				break
			}
		}
	}
	return found
}

// place matches where a folded message names a template, a line, an item of a list or a chart's value.
var place = regexp.MustCompile(`[\w./-]+/templates/[\w./-]+(:\d+){0,2}|(\.ya?ml|\.json|\.tpl|gotpl)(:\d+){1,2}|` +
	`\bline \d+:|[a-z]\[\d{1,3}\]|\.values(\.\w+)+`)

// placesIn says for each byte of a text whether it is part of a place. A value of 1 must not hide that a fault is in line 1.
func placesIn(text string) []bool {
	inPlace := make([]bool, len(text))
	for _, match := range place.FindAllStringIndex(text, -1) {
		for i := match[0]; i < match[1]; i++ {
			inPlace[i] = true
		}
	}
	return inPlace
}

func cutsWord(text string, s span) bool {
	return isWithinWord(text, s.start) || isWithinWord(text, s.end)
}

func isQuote(b byte) bool { return b == '"' || b == '\'' || b == '`' }

func isQuoted(text string, s span) bool {
	return s.start > 0 && s.end < len(text) && isQuote(text[s.end]) && text[s.start-1] == text[s.end]
}
