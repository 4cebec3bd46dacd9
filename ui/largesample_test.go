package ui

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/fleet"
	. "fleetdeck/internal/dev/testbed"
)

// fleetSizes are those at which the views have golden frames.
var fleetSizes = []int{4, 40, 1000}

// labelledFleet returns ready members that are named like prod-eu-7, with the labels env and region.
// Three in four are env=prod. Of every twenty, twelve run v1.34, seven v1.32 and one v1.24.
func labelledFleet(t testing.TB, size int) *fleet.Snapshot {
	catalog := sampleCatalog(t, 12)
	snapshot := &fleet.Snapshot{Complete: true}
	numbers := map[string]int{}
	for i := range size {
		env := []string{"prod", "prod", "prod", "staging"}[i%4]
		region := []string{"eu", "us", "ap"}[i%3]
		numbers[env+region]++
		version := "v1.34.3"
		switch place := i * 7 % 20; {
		case place == 19:
			version = "v1.24.3"
		case place >= 12:
			version = "v1.32.3"
		}
		snapshot.Members = append(snapshot.Members, &fleet.Member{
			Name:    fmt.Sprintf("%s-%s-%d", env, region, numbers[env+region]),
			Source:  "/home/me/.kube/config",
			Server:  "https://cluster.example",
			State:   fleet.Ready,
			Version: version,
			Latency: time.Duration(20+i%90) * time.Millisecond,
			Catalog: catalog,
			Labels:  map[string]string{"env": env, "region": region},
		})
	}
	slices.SortFunc(snapshot.Members, func(a, b *fleet.Member) int { return strings.Compare(a.Name, b.Name) })
	return snapshot
}

// press sends keys, which spaces separate, and draws a frame after each.
func press(m *model, keys string) {
	for key := range strings.FieldsSeq(keys) {
		m.Update(keyPress(key))
		m.View()
	}
}

// requireFrame compares the frame at one size with its golden file in testdata.
func requireFrame(t *testing.T, name string, m *model, width, height int) {
	t.Helper()
	m.Update(tea.WindowSizeMsg{Width: width, Height: height})
	drawn := m.View()
	Check(t, checkFrame(drawn, width, height))
	file := fmt.Sprintf("%s-%dx%d", name, width, height)
	Golden(t, filepath.Join("testdata", file+".txt"), plainText(drawn))
	savePicture(t, file, m, false)
}
