package ui

import (
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/fleet"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

func TestAMemberOnScreenThatFreezesIsNoticedBeforeItsTimeout(t *testing.T) {
	t.Parallel()
	eu := Get(t, "eu")
	link := eu.Link(0)
	kubeconfig := Kubeconfig(t, sandbox.Context{Name: "eu", Address: link.Address})
	d := newDriver(t, fleet.Options{Kubeconfigs: []string{kubeconfig}}, NewSpace(eu))
	d.waitFor("Clusters 1/1")
	link.Freeze()
	d.waitFor("Clusters 0/1", "silent for 5s")
}

func TestWhichMembersOfALargeFleetAreOnScreen(t *testing.T) {
	t.Parallel()
	snapshot := labelledFleet(t, 1000)
	for _, member := range snapshot.Members[:7] {
		member.Catalog = sampleCatalog(t, 11)
	}
	for _, tested := range []struct {
		name, keys string
		want       int
	}{
		{name: "none in the strips of large groups", keys: "1", want: 0},
		{name: "the rows of an unfolded group that fit", keys: "1 enter", want: 17},
		{name: "a small cohort, but not the large one", keys: "2", want: 7},
		{name: "none on a screen without members", keys: "3", want: 0},
	} {
		m := staticModel(t, snapshot, &reconcile.Plan{}, time.Now())
		m.Update(tea.WindowSizeMsg{Width: 120, Height: 30})
		press(m, tested.keys)
		if shown := shownMembers(m.state, m.navigation.top()); len(shown) != tested.want {
			t.Errorf("%s: want %d members, and got %v", tested.name, tested.want, shown)
		}
	}
}
