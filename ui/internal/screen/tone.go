package screen

import (
	"fmt"

	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile"
)

// Tone is the meaning of a piece of text, which a Theme turns into a colour or a style.
// Colours may be off, so a symbol or a word must always carry the meaning too.
type Tone uint8

// The tones.
const (
	Plain Tone = iota
	Faint
	Strong
	Accent
	Good
	Warn
	Bad
	Cursor
	toneCount
)

// Text returns text in this tone.
func (t Tone) Text(text string) Text { return Text{Text: text, Tone: t} }

// Textf returns formatted text in this tone.
func (t Tone) Textf(format string, args ...any) Text { return t.Text(fmt.Sprintf(format, args...)) }

// Texts returns each of the texts in this tone.
func (t Tone) Texts(texts []string) []Text {
	var toned []Text
	for _, text := range texts {
		toned = append(toned, t.Text(text))
	}
	return toned
}

// Lines splits text at its line breaks, and returns each line in this tone.
func (t Tone) Lines(text string) []Text { return t.Texts(printable.Lines(text)) }

// ActionTone returns the tone in which the action of a change is shown.
func ActionTone(action reconcile.Action) Tone {
	switch action {
	case reconcile.Create:
		return Good
	case reconcile.Update:
		return Warn
	}
	return Bad
}

// diffTones go by the mark of a line. A heading has no mark, and an unchanged line is Plain.
var diffTones = map[byte]Tone{'+': Good, '-': Bad, 0: Strong}

// DiffLines gives each line of a diff its tone.
func DiffLines(diff []fields.Line) []Text {
	lines := make([]Text, len(diff))
	for i, line := range diff {
		lines[i] = diffTones[line.Mark].Text(line.String())
	}
	return lines
}
