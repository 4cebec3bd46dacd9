package ui

import (
	"fmt"
	"io"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"

	. "fleetdeck/internal/dev/testbed"
)

// inputRecorder passes Bubble Tea's messages through a cutSequence, as the model does, until ctrl+d.
type inputRecorder struct {
	cut  cutSequence
	seen strings.Builder
}

func (r *inputRecorder) Init() tea.Cmd { return nil }
func (r *inputRecorder) View() string  { return "" }

func (r *inputRecorder) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.KeyMsg:
		if msg.Type == tea.KeyCtrlD {
			return r, tea.Quit
		}
		mouse, keys := r.cut.filter(msg, false)
		if mouse != nil {
			r.recordMouse(*mouse)
		}
		if keys != nil {
			r.seen.WriteString(keys.String())
		}
	case tea.MouseMsg:
		r.cut.end()
		r.recordMouse(msg)
	case fmt.Stringer:
		r.cut.noteUnknown(msg)
	}
	return r, nil
}

func (r *inputRecorder) recordMouse(msg tea.MouseMsg) {
	fmt.Fprintf(&r.seen, "(%s %d,%d)", msg, msg.X, msg.Y)
}

// inputOf returns what is left of a terminal's bytes, if each part comes in a read of its own.
func inputOf(t *testing.T, parts ...string) string {
	var reads []io.Reader
	for _, part := range append(parts, "\x04") {
		reads = append(reads, strings.NewReader(part))
	}
	recorder := &inputRecorder{}
	input := tea.WithInput(io.MultiReader(reads...))
	_, err := tea.NewProgram(recorder, input, tea.WithoutRenderer(), tea.WithoutSignalHandler()).Run()
	Check(t, err)
	return recorder.seen.String()
}

func TestAMouseEventThatIsCutIsNoKey(t *testing.T) {
	const wheel = "\x1b[<65;100;12M"
	for offset := range len(wheel) {
		typed := strings.Repeat("j", offset)
		Check(t, Equal(inputOf(t, typed+strings.Repeat(wheel, 60)+"k"), typed+strings.Repeat("(wheel down 99,11)", 60)+"k"))
	}
	for cut := 2; cut < len(wheel); cut++ {
		Check(t, Equal(inputOf(t, wheel[:cut], wheel[cut:]+"k"), "(wheel down 99,11)k"))
	}
	Check(t, Equal(inputOf(t, "\x1b", "[<0;3;4M"), "esc(left press 2,3)"))
	Check(t, Equal(inputOf(t, "\x1b[<0;3", ";4m", "\x1b[6", "~", "k"), "k"))
	Check(t, Equal(inputOf(t, "\x1b[", "A", "k", "\x1b", "[A"), "kesc")) // the up arrow, and not "approve all"
	const legacyWheel = "\x1b[Ma%%"
	Check(t, Equal(strings.ReplaceAll(inputOf(t, strings.Repeat(legacyWheel, 100)), "(wheel down 4,4)", ""), ""))
	Check(t, Equal(inputOf(t, "\x1b[", "j", "\x1b", "[", "\x1b", "[x"), "jesc[esc[x"))
}
