package screen

import (
	"strings"

	"fleetdeck/internal/k8s/fields"
)

// diffTones are the tones of one line of a diff.
type diffTones struct{ text, key, picked Tone }

// tonesByMark go by the mark of a line. A heading has no mark.
var tonesByMark = map[byte]diffTones{
	'+': {text: Good, key: goodKey, picked: goodPicked},
	'-': {text: Bad, key: badKey, picked: badPicked},
	' ': {text: Plain, key: plainKey},
	'!': {text: Warn},
	0:   {text: Strong},
}

// DiffLines gives each line of a diff its tones.
func DiffLines(diff []fields.Line) []Text {
	lines := make([]Text, len(diff))
	for i, line := range diff {
		lines[i] = diffLine(line)
	}
	return lines
}

// diffLine picks out the key of a line of a diff, the words that have changed, and its comment.
func diffLine(line fields.Line) Text {
	tones := tonesByMark[line.Mark]
	text := tones.text.Text(line.String())
	if line.Mark == 0 || line.Mark == '!' {
		return text
	}
	const markWidth = fields.MarkWidth
	key := keyOf(line.Text)
	if len(line.Picked) > 0 {
		key.End = min(key.End, line.Picked[0].Start)
	}
	if key.Start < key.End {
		text.Spans = append(text.Spans, Span{Start: key.Start + markWidth, End: key.End + markWidth, Tone: tones.key})
	}
	for _, picked := range line.Picked {
		text.Spans = append(text.Spans, Span{Start: picked.Start + markWidth, End: picked.End + markWidth, Tone: tones.picked})
	}
	if line.Comment != "" {
		text.Spans = append(text.Spans, Span{Start: markWidth + len(line.Text), End: len(text.Text), Tone: Warn})
	}
	return text
}

// YAMLLines splits YAML into lines, and picks out their keys.
func YAMLLines(yaml string) []Text {
	lines := Plain.Lines(yaml)
	for i, line := range lines {
		if key := keyOf(line.Text); key.Start < key.End {
			lines[i].Spans = []Span{{Start: key.Start, End: key.End, Tone: plainKey}}
		}
	}
	return lines
}

// keyOf finds the key in a line of YAML, with its colon. The range is empty if the line starts with no key.
func keyOf(line string) fields.Range {
	entry := strings.TrimLeft(line, " -")
	word, _, _ := strings.Cut(entry, " ")
	if !strings.HasSuffix(word, ":") {
		return fields.Range{}
	}
	start := len(line) - len(entry)
	return fields.Range{Start: start, End: start + len(word)}
}
