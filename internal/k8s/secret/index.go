package secret

import (
	"encoding/base64"
	"index/suffixarray"
	"strings"
	"unicode"
	"unicode/utf8"
)

// index answers what a finder asks about one set of values. Its texts are folded, and so must be those that are looked up.
type index struct {
	// parts finds any part of a value.
	parts *suffixarray.Index
	// values has each whole value, and shortLines those of their lines that are too short to be found as parts.
	values, shortLines map[string]bool
	words              map[string]bool

	// public has the public texts, one to a line.
	public      string
	publicWords map[string]bool
}

func newIndex(sensitive, public []string) *index {
	x := &index{
		values:      map[string]bool{},
		shortLines:  map[string]bool{},
		words:       map[string]bool{},
		publicWords: map[string]bool{},
	}
	var joined []byte
	for _, value := range withDecoded(sensitive) {
		folded := strings.TrimSpace(fold(value))
		if folded == "" || x.values[folded] {
			continue
		}
		x.values[folded] = true
		addWords(x.words, folded)
		x.addShortLines(value)
		joined = append(joined, folded...)
		joined = append(joined, '\n') // no folded text has one, so nothing is found across two values
	}
	x.parts = suffixarray.New(joined)

	var lines strings.Builder
	for _, text := range public {
		lines.WriteString(fold(text) + "\n")
	}
	x.public = lines.String()
	addWords(x.publicWords, x.public)
	return x
}

func (x *index) addShortLines(value string) {
	for line := range strings.Lines(value) {
		line = strings.TrimSpace(fold(line))
		if len(line) < minPart && hasWord(line) {
			x.shortLines[line] = true
		}
	}
}

// hasPart reports whether a text occurs in a value.
func (x *index) hasPart(text string) bool { return len(x.parts.Lookup([]byte(text), 1)) > 0 }

// isPublic reports whether a text occurs in a public one, and not only within a word of it.
func (x *index) isPublic(text string) bool {
	for from := 0; ; {
		offset := strings.Index(x.public[from:], text)
		if offset < 0 {
			return false
		}
		found := span{from + offset, from + offset + len(text)}
		if found.widened(x.public) == found {
			return true
		}
		from = found.start + 1
	}
}

// withDecoded adds to some values what those that are base64 stand for.
func withDecoded(values []string) []string {
	var all []string
	for _, value := range values {
		all = append(all, value)
		decoded, err := base64.StdEncoding.DecodeString(value)
		// Many a short word is base64 by chance, but then not of text.
		if err == nil && (utf8.Valid(decoded) || len(decoded) >= minWord) {
			all = append(all, string(decoded))
		}
	}
	return all
}

// fold evens out what programs change when they quote a text: the case of letters, and
// white space, for which a URL has a plus. Each byte keeps its offset.
func fold(text string) string {
	folded := []byte(text)
	for i, character := range text {
		lower := unicode.ToLower(character)
		switch {
		case strings.ContainsRune("\n\r\t+", character):
			folded[i] = ' '
		case lower != character && utf8.RuneLen(lower) == utf8.RuneLen(character):
			utf8.EncodeRune(folded[i:], lower)
		}
	}
	return string(folded)
}
