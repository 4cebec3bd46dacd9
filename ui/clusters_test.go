package ui

import (
	"slices"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/fleet"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

func TestAFoldListsHandEditsStaleSourcesAndFailedReadings(t *testing.T) {
	f := newTroubledFleet(t, 40)
	f.state.Plan.Members["staging-eu-2"] = reconcile.Standing{HandEdits: 1}
	f.state.Fleet.Member("staging-ap-1").Stale = true
	f.publish()
	Check(t, Contains(f.after(""), "env=staging  10  !~?✓", "1 hand edit", "from a stale source", "? forbidden"))
	Check(t, Contains(f.after(""), "1 with a warning", "1 edited by hand"))
}

func TestAFoldDoesNotListWhatMostOfItsMembersShare(t *testing.T) {
	f := newTroubledFleet(t, 40)
	for _, name := range f.names("staging-") {
		f.health.Members[name].Nodes = f.health.Members["staging-us-2"].Nodes
	}
	f.publish()
	Check(t, Contains(f.after(""), "env=staging  10  ??????????"))
	Check(t, Lacks(f.after(""), "staging-us-2"))
}

func TestGroupsThatNeedAttentionComeFirst(t *testing.T) {
	f := newTroubledFleet(t, 4)
	f.state.Fleet.Member("prod-ap-1").Version = ""
	f.publish()
	_, below, _ := strings.Cut(f.after("b /version enter enter"), "▾ no version")
	Check(t, Contains(below, "▾ v1.34"))
}

func TestTheCountOfUnlistedMembersDoesNotSelectTheirGroup(t *testing.T) {
	f := newTroubledFleet(t, 40)
	f.takeDown(func(member *fleet.Member) bool { return strings.HasPrefix(member.Name, "prod-ap-") })
	Check(t, Contains(f.after("j j j j j j"), "›   and 7 more to look at"))
	Check(t, Contains(f.after("space"), "Press z to list them."))
	Check(t, Equal(len(f.state.SelectedMembers), "0"))
}

func TestAStripIsOneLineThatShowsEachCondition(t *testing.T) {
	f := newTroubledFleet(t, 1000)
	for _, name := range f.names("prod-")[50:] {
		f.state.Plan.Members[name] = reconcile.Standing{Changes: 1}
	}
	f.publish()
	Check(t, Contains(f.after(""), "750  ✗!~~~", "~~ +656 ✓✓", "✓✓ +6"))
	Check(t, Contains(f.after("j"), "›   prod-ap-1 "))
}

func TestANarrowScreenKeepsTheCauseOfAFailure(t *testing.T) {
	f := newTroubledFleet(t, 40)
	f.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
	Check(t, Contains(f.after(""), "unknown    connection refused", "! 2 unhealthy, ! 11/12 no", "? nodes forbidden"))
}

func TestTheCursorOfARunFollowsItsMemberIntoAMergedRow(t *testing.T) {
	f := newTroubledFleet(t, 40)
	f.showRun()
	Check(t, Contains(f.after("G"), "›production  prod-us-1"))
	progress := *f.state.Progress
	for i, stop := range progress.Stops {
		switch stop.Member {
		case "prod-us-1":
			progress.Stops[i].Phase = reconcile.Checking
		case "prod-us-2":
			progress.Stops[i].Phase = reconcile.Healthy
		}
	}
	failed := slices.IndexFunc(progress.Results, func(result reconcile.Result) bool { return result.Member == "prod-us-1" })
	progress.Results[failed].Outcome = reconcile.Done
	f.state.Progress = &progress
	Check(t, Contains(f.after(""), "›production  env=prod, all 30 but prod-us-2"))
}
