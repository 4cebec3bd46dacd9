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
	"fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }

func colours() *lipgloss.Renderer {
	renderer := lipgloss.NewRenderer(io.Discard)
	renderer.SetColorProfile(termenv.ANSI256)
	return renderer
}

// staticModel draws snapshots that the caller has made up.
func staticModel(t testing.TB, snapshot *fleet.Snapshot, plan *reconcile.Plan, now time.Time) *model {
	t.Helper()
	members, err := fleet.Open(t.Context(), fleet.Options{Kubeconfigs: []string{testbed.Write(t, filepath.Join(t.TempDir(), "config"), "contexts: []")}})
	testbed.Check(t, err)
	t.Cleanup(members.Close)
	m := newModel(t.Context(), Options{Fleet: members, Engine: reconcile.New(members, reconcile.Options{})}, colours(), io.Discard)
	m.state.Fleet, m.state.Plan, m.state.Now = snapshot, plan, now
	return m
}

var namedKeys = map[string]tea.KeyType{
	"enter": tea.KeyEnter, "esc": tea.KeyEsc, "tab": tea.KeyTab, "shift+tab": tea.KeyShiftTab, "space": tea.KeySpace, "up": tea.KeyUp, "down": tea.KeyDown,
	"left": tea.KeyLeft, "right": tea.KeyRight, "pgup": tea.KeyPgUp, "pgdown": tea.KeyPgDown, "backspace": tea.KeyBackspace,
}

func keyPress(name string) tea.KeyMsg {
	if key, named := namedKeys[name]; named {
		return tea.KeyMsg{Type: key}
	}
	return tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(name)}
}
