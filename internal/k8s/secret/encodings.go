package secret

import (
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"html"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
)

// encoding is a way to write a value in which a search for its text would not find it.
type encoding struct {
	pattern *regexp.Regexp
	// decode returns what a match may stand for. The match may have been cut, or joined to other text.
	decode func(match string) []string
}

var encodings = []encoding{
	{regexp.MustCompile(`[\w+/-]{2,}={1,2}|[\w+/-]{4,}`), decodeBase64},
	{regexp.MustCompile(`[A-Z2-7]{7,}=*`), decodeBase32},
	{regexp.MustCompile(`[[:xdigit:]]{2}([: ]?[[:xdigit:]]{2}){3,}[[:xdigit:]]?`), decodeHex},
	{regexp.MustCompile(`\b(0x[[:xdigit:]]{1,2}|\d{1,3})([, ]+(0x[[:xdigit:]]{1,2}|\d{1,3})\b)+`), decodeByteList},
	{regexp.MustCompile(`\b\d{1,3}(,\d{3})+\b`), decodeGroupedDigits},
}

var toStandardAlphabet = strings.NewReplacer("-", "+", "_", "/", "=", "")

// decodeBase64 tries each of the four characters at which a group may start.
func decodeBase64(match string) []string {
	match = toStandardAlphabet.Replace(match)
	var readings []string
	for start := range min(4, len(match)-1) {
		decoded, _ := base64.RawStdEncoding.DecodeString(match[start:]) // it returns what precedes a broken end
		readings = append(readings, string(decoded))
	}
	return readings
}

func decodeBase32(match string) []string {
	decoded, _ := base32.StdEncoding.DecodeString(match) // it returns what precedes a broken end
	return []string{string(decoded)}
}

var withoutSeparators = strings.NewReplacer(":", "", " ", "")

func decodeHex(match string) []string {
	match = withoutSeparators.Replace(match)
	even, _ := hex.DecodeString(match) // it returns what precedes a broken end
	odd, _ := hex.DecodeString(match[1:])
	return []string{string(even), string(odd)}
}

// decodeByteList reads bytes as Go prints them: [104 105] or {0x68, 0x69}.
func decodeByteList(match string) []string {
	var decoded []byte
	for number := range strings.FieldsSeq(strings.ReplaceAll(match, ",", " ")) {
		value, _ := strconv.ParseUint(number, 0, 8) // any byte will do for a number that is none
		decoded = append(decoded, byte(value))
	}
	return []string{string(decoded)}
}

// decodeGroupedDigits reads a number as the schema validator of Helm prints it: 123,456.
func decodeGroupedDigits(match string) []string { return []string{strings.ReplaceAll(match, ",", "")} }

// escapes each match one escaped character: of Go and JSON, of a URL, of HTML, and of YAML's single quotes.
// They are undone one at a time, since a value may hold what looks like an escape of another kind.
var escapes = []*regexp.Regexp{
	regexp.MustCompile(`\\u[dD][89abAB][[:xdigit:]]{2}\\u[[:xdigit:]]{4}|\\u[[:xdigit:]]{4}|\\U[[:xdigit:]]{8}|` +
		`\\x[[:xdigit:]]{2}|\\[0-3][0-7]{2}|\\.`),
	regexp.MustCompile(`%[[:xdigit:]]{2}`),
	regexp.MustCompile(`&#?\w{2,8};`),
	regexp.MustCompile(`''`),
}

// unescape undoes one level of an escape. offsets gives, for each byte of plain and for its end, the offset in text.
func unescape(text string, escape *regexp.Regexp) (plain string, offsets []int) {
	matches := escape.FindAllStringIndex(text, -1)
	if len(matches) == 0 {
		return text, nil
	}
	var out strings.Builder
	copied := 0
	copyUpTo := func(end int) {
		out.WriteString(text[copied:end])
		for offset := copied; offset < end; offset++ {
			offsets = append(offsets, offset)
		}
	}
	for _, match := range matches {
		copyUpTo(match[0])
		character := unescapeOne(text[match[0]:match[1]])
		out.WriteString(character)
		for range len(character) {
			offsets = append(offsets, match[0])
		}
		copied = match[1]
	}
	copyUpTo(len(text))
	return out.String(), append(offsets, len(text))
}

func unescapeOne(escaped string) string {
	const surrogatePair = len(`\ud83d\ude00`)
	switch {
	case escaped[0] == '%':
		decoded, _ := hex.DecodeString(escaped[1:]) // the pattern has checked the digits
		return string(decoded)
	case escaped[0] == '&':
		return html.UnescapeString(escaped)
	case len(escaped) == surrogatePair:
		high, _ := strconv.ParseUint(escaped[2:6], 16, 16)
		low, _ := strconv.ParseUint(escaped[8:], 16, 16)
		return string(utf16.DecodeRune(rune(high), rune(low)))
	}
	if character, err := strconv.Unquote(`"` + escaped + `"`); err == nil && escaped[0] == '\\' {
		return character
	}
	return escaped[1:]
}
