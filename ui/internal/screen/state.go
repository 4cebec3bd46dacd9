package screen

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/app/review"
	"fleetdeck/internal/base/roster"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
)

// State holds the newest snapshots of the fleet, the plan and the run, and the settings that all screens share.
// Only the root's goroutine may use it, apart from TerminalReleased.
type State struct {
	// Context ends when the dashboard does.
	Context context.Context
	Fleet   *fleet.Snapshot
	// Plan has no bundles when there are no manifests. Review has it in groups. SetPlan sets both.
	Plan   *reconcile.Plan
	Review *review.Review
	// Run and Progress belong to the latest run. They are nil before the first.
	Run      *reconcile.Run
	Progress *reconcile.Progress
	// SelectedMembers names the members that are selected in the Clusters view.
	// Other goroutines read the map, so replace it instead of changing it.
	SelectedMembers map[string]bool
	// Version grows with every new snapshot, selection or sort order, so that a view knows when to rebuild its rows.
	Version uint64

	// TerminalReleased is true while another program, such as a shell, has the terminal.
	TerminalReleased atomic.Bool

	// Now advances once a second.
	Now      time.Time
	Theme    *Theme
	Keys     keymap.Map
	ReadOnly bool

	// roster is that of the snapshot rosterOf.
	roster   *roster.Roster
	rosterOf *fleet.Snapshot
}

// SetPlan makes a plan the newest.
func (s *State) SetPlan(grouped *review.Review) {
	s.Plan = grouped.Plan
	s.Review = grouped
}

// Roster returns what words sets of the fleet's members.
func (s *State) Roster() *roster.Roster {
	if s.rosterOf != s.Fleet {
		s.roster = report.Roster(s.Fleet.Members)
		s.rosterOf = s.Fleet
	}
	return s.roster
}

// Members returns the selected members, or all of them if none is selected.
func (s *State) Members() []*fleet.Member {
	if len(s.SelectedMembers) == 0 {
		return s.Fleet.Members
	}
	isUnselected := func(member *fleet.Member) bool { return !s.SelectedMembers[member.Name] }
	return slices.DeleteFunc(slices.Clone(s.Fleet.Members), isUnselected)
}

// Running reports whether a run is under way.
func (s *State) Running() bool { return s.Progress != nil && !s.Progress.Finished }

// KeyHint returns a sentence that names the key of an action, such as "Press esc to go back."
func (s *State) KeyHint(action keymap.Action, purpose string) string {
	return "Press " + s.Keys.Key(action) + " to " + purpose + "."
}

// NoMatch draws a screen whose filter matches no row.
func (s *State) NoMatch(width, height int, filter string) []string {
	return s.Theme.Empty(width, height, fmt.Sprintf("Nothing matches %q.", filter), s.KeyHint(keymap.Back, "clear the filter"))
}

// ProblemsHint names the key that lists some problems in full, and their number if there are several.
func (s *State) ProblemsHint(count int) string {
	key := s.Keys.Key(keymap.Problems)
	if count == 1 {
		return key + " more"
	}
	return fmt.Sprintf("%s all %d", key, count)
}
