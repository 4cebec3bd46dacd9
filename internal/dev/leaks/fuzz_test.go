package leaks_test

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

// A slip is a mistake in editing. It gets the lines of a file, the index of one of them, and a number to choose a detail by.
type slip func(lines []string, at, detail int) []string

// inLine makes a slip of a change to one line.
func inLine(change func(line string, detail int) string) slip {
	return func(lines []string, at, detail int) []string {
		lines[at] = change(lines[at], detail)
		return lines
	}
}

const punctuation = ":,'\"{}[]#&*!|>%-=? \t\xe9"

var slips = []slip{
	inLine(func(line string, detail int) string { return strings.Repeat(" ", 1+detail%4) + line }),
	inLine(func(line string, detail int) string { return strings.TrimPrefix(line, strings.Repeat(" ", 1+detail%4)) }),
	inLine(func(line string, _ int) string { return strings.TrimSuffix(line, "\n") }),
	inLine(func(line string, _ int) string { return strings.Replace(line, ": ", ":", 1) }),
	inLine(func(line string, _ int) string { return strings.Replace(line, "=", ": ", 1) }),
	inLine(func(line string, _ int) string { return "---\n" + line }),
	inLine(dropPunctuation),
	inLine(addPunctuation),
	func(lines []string, at, _ int) []string { return slices.Delete(lines, at, at+1) },
	func(lines []string, at, _ int) []string { return slices.Insert(lines, at, lines[at]) },
	func(lines []string, at, _ int) []string { return lines[:at+1] },
	indentRest,
	moveLine,
}

// punctuationIn returns the offsets of the punctuation in a line.
func punctuationIn(line string) []int {
	var offsets []int
	for i := range len(line) {
		if strings.IndexByte(punctuation, line[i]) >= 0 {
			offsets = append(offsets, i)
		}
	}
	return offsets
}

func dropPunctuation(line string, detail int) string {
	offsets := punctuationIn(line)
	if len(offsets) == 0 {
		return line
	}
	at := offsets[detail%len(offsets)]
	return line[:at] + line[at+1:]
}

func addPunctuation(line string, detail int) string {
	offsets := append(punctuationIn(line), -1)
	at := 1 + offsets[detail/len(punctuation)%len(offsets)]
	added := detail % len(punctuation)
	return line[:at] + punctuation[added:added+1] + line[at:]
}

func indentRest(lines []string, at, _ int) []string {
	for i := at; i < len(lines); i++ {
		lines[i] = "  " + lines[i]
	}
	return lines
}

func moveLine(lines []string, at, detail int) []string {
	moved := lines[at]
	lines = slices.Delete(lines, at, at+1)
	return slices.Insert(lines, detail%(len(lines)+1), moved)
}

// damage makes a slip in one of the files for each four bytes of a script.
func damage(texts files, script []byte) {
	const stepLength, maxSteps = 4, 4
	names := slices.Sorted(maps.Keys(texts))
	for step := range slices.Chunk(script[:min(len(script)/stepLength, maxSteps)*stepLength], stepLength) {
		name := names[int(step[0])%len(names)]
		lines := strings.SplitAfter(texts[name], "\n")
		lines = slips[int(step[1])%len(slips)](lines, int(step[2])%len(lines), int(step[3]))
		texts[name] = strings.Join(lines, "")
	}
}

// savings are the ways in which a file is saved.
var savings = []func(text string) string{
	func(text string) string { return text },
	func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") },
	func(text string) string {
		var wide []byte
		for _, unit := range utf16.Encode([]rune("\uFEFF" + text)) {
			wide = append(wide, byte(unit), byte(unit>>8))
		}
		return string(wide)
	},
}

// markerAsKey matches where the marker has become the name of an entry that has a value. Names are shown.
var markerAsKey = regexp.MustCompile(`(?m)(^|[{,\[])[\s"'?-]*[\w./-]*(` + marker + "|" + numericMarker +
	`)[\w./-]*["' \t]*(:\s|=[^=])`)

// isFair reports whether the marker is still a value in each file, and no file names a server to fetch from.
func isFair(texts files) bool {
	for _, text := range texts {
		if markerAsKey.MatchString(text) || strings.Contains(strings.ToLower(text), "http") {
			return false
		}
	}
	return true
}

// FuzzSecretValues puts any text around the marker of a sample, and damages its files.
func FuzzSecretValues(f *testing.F) {
	g := newGuarded(f)
	for i := range samples {
		f.Add(uint8(i), "", "", []byte{byte(i), byte(i), byte(i / 2), byte(i)}, uint8(0))
		f.Add(uint8(i), punctuation[i%len(punctuation):][:1], "\"ü", []byte{}, uint8(i))
	}
	f.Fuzz(func(t *testing.T, index uint8, before, after string, script []byte, saving uint8) {
		s := samples[int(index)%len(samples)]
		texts := s.filled(before + marker + after)
		damage(texts, script)
		if !isFair(texts) {
			return
		}
		for name, text := range texts {
			texts[name] = savings[int(saving)%len(savings)](text)
		}
		o := g.operatorWith(t, s.source, texts)
		// A plan gives the errors of a render in the same words, so only what renders is worth the time of a run.
		if _, status := o.runWithStatus("render"); status == 0 {
			o.planAndApply()
		}
	})
}
