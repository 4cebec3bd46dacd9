package ui

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"

	tea "github.com/charmbracelet/bubbletea"
)

const (
	// legacyMouseStart begins a mouse event in a terminal without SGR reports.
	legacyMouseStart = "\x1b[M"
	// legacyMouseLength is how many characters follow that.
	legacyMouseLength = 3

	// These are the bits of the first number in an SGR report.
	sgrButtonBits = 0b11
	sgrKeyBits    = 0b11100 // shift, alt and ctrl
	sgrWheelBit   = 0b1000000
)

// sequenceStart matches what follows "ESC [" in an escape sequence, as far as it has arrived.
// A lone letter is an arrow key, Home or End.
var sequenceStart = regexp.MustCompile(`^(?:[A-DFH]|[<\d][\d;]*[A-Za-z~]?)`)

// unfinishedSequence matches such text that still lacks its last character.
var unfinishedSequence = regexp.MustCompile(`^[<\d][\d;]*$`)

// cutSequence keeps the pieces of an escape sequence from being taken for keys. Bubble Tea reads 256 bytes at a time, and
// reports a sequence that is cut there, or by a slow link, as alt+[ and then text. In a burst of wheel events one always is.
type cutSequence struct {
	// isOpen is true after "ESC [", and text is what has arrived since.
	isOpen bool
	text   string
	// afterEscape is true after a lone ESC, which may be the first piece too.
	afterEscape bool
	// legacyLeft is how many characters of a legacy mouse event are yet to come.
	legacyLeft int
}

func (c *cutSequence) end() { *c = cutSequence{} }

// noteUnknown takes Bubble Tea's message for a sequence that it does not know. The type of that is not exported,
// and its bytes lie in a buffer that the next read overwrites. So only its length can be gone by.
func (c *cutSequence) noteUnknown(msg fmt.Stringer) {
	sequence := reflect.ValueOf(msg)
	if sequence.Kind() == reflect.Slice && sequence.Len() == len(legacyMouseStart) {
		*c = cutSequence{legacyLeft: legacyMouseLength}
	}
}

// filter returns the mouse event that a message completes, and the keys in it that are no piece of a sequence. Either may be nil.
func (c *cutSequence) filter(msg tea.KeyMsg, afterPause bool) (mouse *tea.MouseMsg, keys *tea.KeyMsg) {
	before := *c
	c.end()
	isText := !msg.Alt && !msg.Paste && len(msg.Runes) > 0
	switch {
	case msg.Alt && slices.Equal(msg.Runes, []rune("[")):
		c.isOpen = true
		return nil, nil
	case !isText:
		c.afterEscape = msg.Type == tea.KeyEsc
		return nil, &msg
	case before.legacyLeft > 0 && !afterPause:
		dropped := min(before.legacyLeft, len(msg.Runes))
		c.legacyLeft = before.legacyLeft - dropped
		return nil, keysOf(msg.Runes[dropped:])
	case before.isOpen:
		return c.resume(before.text+string(msg.Runes), msg)
	case before.afterEscape && len(msg.Runes) > 1 && msg.Runes[0] == '[':
		return c.resume(string(msg.Runes[1:]), msg)
	}
	return nil, &msg
}

// resume reads all the text since "ESC [", of which msg is the end.
func (c *cutSequence) resume(text string, msg tea.KeyMsg) (mouse *tea.MouseMsg, keys *tea.KeyMsg) {
	sequence := sequenceStart.FindString(text)
	switch {
	case sequence == "":
		return nil, &msg
	case unfinishedSequence.MatchString(text):
		*c = cutSequence{isOpen: true, text: text}
		return nil, nil
	}
	return parseMousePress(sequence), keysOf([]rune(text[len(sequence):]))
}

// parseMousePress reads an SGR report of the wheel or the left button, such as "<65;10;5M". It returns nil for anything else.
func parseMousePress(report string) *tea.MouseMsg {
	var code, column, line int
	if _, err := fmt.Sscanf(report, "<%d;%d;%dM", &code, &column, &line); err != nil {
		return nil
	}
	event := tea.MouseMsg{X: column - 1, Y: line - 1, Action: tea.MouseActionPress}
	code &^= sgrKeyBits
	switch {
	case code == 0:
		event.Button = tea.MouseButtonLeft
	case code&^sgrButtonBits == sgrWheelBit:
		event.Button = tea.MouseButtonWheelUp + tea.MouseButton(code&sgrButtonBits)
	default:
		return nil
	}
	return &event
}

func keysOf(characters []rune) *tea.KeyMsg {
	if len(characters) == 0 {
		return nil
	}
	return &tea.KeyMsg{Type: tea.KeyRunes, Runes: characters}
}
