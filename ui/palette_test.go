package ui

import (
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

// paletteRows opens the palette, types a text, and returns each row with single spaces.
func paletteRows(m *model, text string) []string {
	m.Update(keyPress(":"))
	m.Update(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(text)})
	defer m.Update(tea.KeyMsg{Type: tea.KeyEsc})
	_, below, _ := strings.Cut(plainText(m.View()), "›")
	var rows []string
	for line := range strings.Lines(below) {
		rows = append(rows, strings.Join(strings.Fields(line), " "))
	}
	return rows
}

func TestThePalettePutsKubectlsNamesFirst(t *testing.T) {
	catalog, err := discovery.Fetch(t.Context(), Get(t, "eu").Client.Transport, nil)
	Check(t, err)
	snapshot := &fleet.Snapshot{}
	for _, name := range []string{"n-s", "ns", "prod", "prod-eu"} {
		snapshot.Members = append(snapshot.Members, &fleet.Member{Name: name, State: fleet.Ready, Catalog: catalog})
	}
	m := staticModel(t, snapshot, &reconcile.Plan{}, time.Now())
	m.Update(tea.WindowSizeMsg{Width: 160, Height: 40})
	for text, want := range map[string][]string{
		"pods":                 {"kind Pod list pods on", "kind PodDisruptionBudget"},
		"po":                   {"kind Pod list pods on"},
		"Pod":                  {"kind Pod list pods on", "kind PodTemplate"},
		"SVC":                  {"kind Service list services on"},
		"deploy.v1.apps":       {"kind Deployment list deployments.apps in v1 on"},
		"events":               {"kind Event list events on"},
		"events.events.k8s.io": {"kind Event list events.events.k8s.io on"},
		"all":                  {"category all list 10 kinds on"},
		"api-ext":              {"category api-extensions"},
		"ns":                   {"kind Namespace", "cluster ns"},
		"prod":                 {"cluster prod ready", "cluster prod-eu"},
		"cfgmap":               {"kind ConfigMap"},
	} {
		rows := paletteRows(m, text)
		for i, start := range want {
			if !strings.HasPrefix(rows[i], start) {
				t.Errorf(":%s has %q in row %d, want %q", text, rows[i], i, start)
			}
		}
	}

	m.Update(keyPress("4"))
	Check(t, Contains(paletteRows(m, "workload-logs"), "action workload-logs"))
	Check(t, Lacks(paletteRows(m, "restart"), "action restart"))
	Check(t, Lacks(paletteRows(m, "scale"), "action scale"))
}

// BenchmarkPalette opens the palette and types five keys, with 1,000 members and 300 kinds.
func BenchmarkPalette(b *testing.B) {
	m := staticModel(b, largeFleet(b, 1000), &reconcile.Plan{}, time.Now())
	m.Update(tea.WindowSizeMsg{Width: 250, Height: 60})
	for b.Loop() {
		for _, key := range ":ember" {
			m.Update(keyPress(string(key)))
			m.View()
		}
		m.Update(tea.KeyMsg{Type: tea.KeyEsc})
	}
}
