package screen

import (
	"fmt"

	"fleetdeck/internal/base/printable"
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
	// The rest highlight YAML and diffs.
	plainKey
	goodKey
	badKey
	goodPicked
	badPicked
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
