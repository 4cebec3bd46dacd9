package fields

import (
	"slices"
	"unicode"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// maxComparedWords limits the words of one change that are compared one by one.
const maxComparedWords = 2000

// Range is the part of a text from the byte Start up to the byte End.
type Range struct{ Start, End int }

// pickWords fills in Picked wherever added lines follow removed ones.
func pickWords(lines []Line) []Line {
	for rest := lines; len(rest) > 0; {
		removed := leadingWith(rest, '-')
		added := leadingWith(rest[len(removed):], '+')
		if len(removed) > 0 && len(added) > 0 {
			pickDiffering(removed, added)
		}
		rest = rest[max(1, len(removed)+len(added)):]
	}
	return lines
}

func leadingWith(lines []Line, mark byte) []Line {
	end := slices.IndexFunc(lines, func(line Line) bool { return line.Mark != mark })
	if end < 0 {
		return lines
	}
	return lines[:end]
}

// pickDiffering picks nothing if the two sides have too little in common for that to help.
func pickDiffering(removed, added []Line) {
	before := wordsOf(removed)
	after := wordsOf(added)
	if len(before.texts)+len(after.texts) > maxComparedWords {
		return
	}
	edits := lcs.DiffLines(before.texts, after.texts)
	kept := len(before.texts)
	for _, edit := range edits {
		kept -= edit.End - edit.Start
	}
	if kept*3 < min(len(before.texts), len(after.texts)) {
		return
	}
	for _, edit := range edits {
		before.pick(edit.Start, edit.End)
		after.pick(edit.ReplStart, edit.ReplEnd)
	}
}

// words are the runs of letters and digits in some lines, and each other character but a blank.
// A version such as 1.8.2 is one word.
type words struct {
	texts  []string
	lines  []*Line
	ranges []Range
}

func wordsOf(lines []Line) *words {
	found := &words{}
	for i := range lines {
		line := &lines[i]
		inWord := false
		for start, character := range line.Text {
			end := start + len(string(character))
			isInNumber := character == '.' && inWord && end < len(line.Text) && unicode.IsDigit(rune(line.Text[end]))
			isLetter := unicode.IsLetter(character) || unicode.IsDigit(character) || isInNumber
			switch {
			case inWord && isLetter:
				found.ranges[len(found.ranges)-1].End = end
			case character != ' ':
				found.ranges = append(found.ranges, Range{Start: start, End: end})
				found.lines = append(found.lines, line)
			}
			inWord = isLetter
		}
	}
	for i, part := range found.ranges {
		found.texts = append(found.texts, found.lines[i].Text[part.Start:part.End])
	}
	return found
}

// pick marks the words from start up to end in their lines.
func (w *words) pick(start, end int) {
	for i := start; i < end; i++ {
		line := w.lines[i]
		if i > start && w.lines[i-1] == line {
			line.Picked[len(line.Picked)-1].End = w.ranges[i].End
		} else {
			line.Picked = append(line.Picked, w.ranges[i])
		}
	}
}
