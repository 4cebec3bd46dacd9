package ui

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"
	"github.com/muesli/termenv"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/review"
	"fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }

// colourRenderer returns a renderer with 256 colours, whatever terminal the test runs in.
func colourRenderer() *lipgloss.Renderer {
	renderer := lipgloss.NewRenderer(io.Discard)
	renderer.SetColorProfile(termenv.ANSI256)
	return renderer
}

// staticModel returns a model that draws the given snapshots, and has no cluster to talk to.
func staticModel(t testing.TB, snapshot *fleet.Snapshot, plan *reconcile.Plan, now time.Time) *model {
	t.Helper()
	kubeconfig := testbed.Write(t, filepath.Join(t.TempDir(), "config"), "contexts: []")
	members, err := fleet.Open(t.Context(), fleet.Options{Kubeconfigs: []string{kubeconfig}})
	testbed.Check(t, err)
	t.Cleanup(members.Close)
	options := Options{Fleet: members, Engine: reconcile.New(members, reconcile.Options{})}
	m := newModel(t.Context(), options, colourRenderer(), io.Discard)
	m.state.Fleet = snapshot
	m.state.SetPlan(review.New(plan, snapshot, nil).Prepare())
	m.state.Now = now
	return m
}

var namedKeys = map[string]tea.KeyType{
	"enter":     tea.KeyEnter,
	"esc":       tea.KeyEsc,
	"tab":       tea.KeyTab,
	"shift+tab": tea.KeyShiftTab,
	"space":     tea.KeySpace,
	"up":        tea.KeyUp,
	"down":      tea.KeyDown,
	"left":      tea.KeyLeft,
	"right":     tea.KeyRight,
	"pgup":      tea.KeyPgUp,
	"pgdown":    tea.KeyPgDown,
	"backspace": tea.KeyBackspace,
}

// keyPress returns the message for a key, which is one of namedKeys or else the text to type.
func keyPress(name string) tea.KeyMsg {
	if key, named := namedKeys[name]; named {
		return tea.KeyMsg{Type: key}
	}
	return tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(name)}
}
