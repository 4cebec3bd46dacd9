// Package changes is the view of a plan, and the way from it to an approval.
package changes

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

// Starter turns a confirmed approval into a run.
type Starter func(*screen.State, reconcile.Approval) screen.Effect

// View lists a plan's changes beside the diff of the one at the cursor.
type View struct {
	screen.Filtered
	screen.List
	start Starter
	// title and fixed are set in the review of a plan that is not the live one.
	title string
	fixed *reconcile.Plan
	// selected and skipped go by a change's ID, so an edited change is neither.
	selected, skipped map[string]bool
	// dropping are the hand edits that count as removals; byHand, all that are listed.
	dropping, byHand map[string]bool

	built     screen.Memo[inputs]
	rows      []*reconcile.Change
	detail    *screen.Page
	detailed  *reconcile.Change
	listWidth int
}

type inputs struct {
	plan   *reconcile.Plan
	filter string
	chosen string
}

// New returns the view of the live plan.
func New(start Starter) *View {
	return &View{start: start, selected: map[string]bool{}, skipped: map[string]bool{}, dropping: map[string]bool{}}
}

// NewReview returns the view of a plan that Show will bring.
func NewReview(title string, start Starter) *View {
	v := New(start)
	v.title, v.fixed = title, &reconcile.Plan{}
	return v
}

// Show gives a review its plan.
func (v *View) Show(plan *reconcile.Plan) { v.fixed = plan }

func (v *View) plan(s *screen.State) *reconcile.Plan { return cmp.Or(v.fixed, s.Plan) }

// Title counts the changes.
func (v *View) Title(s *screen.State) string {
	switch plan := v.plan(s); {
	case len(plan.Bundles) == 0:
		return "Changes"
	case !plan.Settled:
		return fmt.Sprintf("Changes %d…", len(plan.Changes))
	default:
		return fmt.Sprintf("Changes %d", len(plan.Changes))
	}
}

// Scope implements screen.Screen.
func (v *View) Scope() keymap.Scope { return keymap.Changes }

func (v *View) build(s *screen.State) {
	plan := v.plan(s)
	chosen := slices.Sorted(maps.Keys(s.Chosen))
	if !v.built.Changed(inputs{plan, v.Text, strings.Join(chosen, "\x00")}) {
		return
	}
	v.rows, v.byHand = nil, map[string]bool{}
	for _, c := range plan.HandEdits {
		v.byHand[c.ID] = true
	}
	var ids []string
	for _, c := range slices.Concat(plan.Changes, plan.HandEdits) {
		if len(chosen) > 0 {
			c = c.Only(chosen...)
		}
		if len(c.Members) > 0 && (v.Text == "" || screen.Matches(v.Text, c.String(), string(c.Action), c.Bundle)) {
			v.rows, ids = append(v.rows, c), append(ids, c.ID)
		}
	}
	v.SetIDs(ids)
}

// Perform implements screen.Screen.
func (v *View) Perform(s *screen.State, action keymap.Action) screen.Effect {
	if v.build(s); len(v.rows) == 0 {
		return screen.Effect{}
	}
	current := v.rows[v.Index()]
	switch action {
	case keymap.Select:
		toggle(v.selected, current.ID)
		delete(v.skipped, current.ID)
	case keymap.Back:
		clear(v.selected)
	case keymap.Skip:
		for _, c := range v.chosen() {
			toggle(v.skipped, c.ID)
			delete(v.selected, c.ID)
		}
	case keymap.Drop:
		if !v.byHand[current.ID] {
			return screen.Effect{Say: "That is for the rows marked " + report.HandMark + ", which list what was added by hand."}
		}
		toggle(v.dropping, current.ID)
		v.detailed = nil
	case keymap.Approve:
		return v.approve(s, v.chosen(), true)
	case keymap.ApproveAll:
		return v.approve(s, v.rows, false)
	case keymap.Open:
		if v.onlyListed(current) {
			return screen.Effect{Say: v.howToDrop(s)}
		}
		return screen.Effect{Open: newMembers(v, v.plan(s), current)}
	case keymap.ShowYAML:
		return screen.Effect{Open: wholeObject(current, current.Members[0])}
	case keymap.DetailUp:
		return v.detailPage(s).Perform(s, keymap.PageUp)
	case keymap.DetailDown:
		return v.detailPage(s).Perform(s, keymap.PageDown)
	default:
		v.Move(action)
	}
	return screen.Effect{}
}

func toggle(set map[string]bool, id string) {
	if set[id] {
		delete(set, id)
	} else {
		set[id] = true
	}
}

// chosen is the selected rows that are listed, or else the row at the cursor.
func (v *View) chosen() []*reconcile.Change {
	if selected := slices.DeleteFunc(slices.Clone(v.rows), func(c *reconcile.Change) bool { return !v.selected[c.ID] }); len(selected) > 0 {
		return selected
	}
	return []*reconcile.Change{v.rows[v.Index()]}
}

func (v *View) approve(s *screen.State, changes []*reconcile.Change, separately bool) screen.Effect {
	if changes = slices.DeleteFunc(slices.Clone(changes), v.onlyListed); len(changes) == 0 {
		return screen.Effect{Say: v.howToDrop(s)}
	}
	changes = slices.DeleteFunc(changes, func(c *reconcile.Change) bool { return v.skipped[c.ID] })
	if len(changes) == 0 {
		return screen.Effect{Say: "That is skipped. Press " + s.Keys.Key(keymap.Skip) + " to take it in again."}
	}
	return v.summarise(s, v.plan(s), changes, separately)
}

// onlyListed is true for a hand edit that has not been turned into a removal.
func (v *View) onlyListed(c *reconcile.Change) bool { return v.byHand[c.ID] && !v.dropping[c.ID] }

func (v *View) howToDrop(s *screen.State) string {
	return "This is not pending. Press " + s.Keys.Key(keymap.Drop) + " to turn it into a removal."
}

func wholeObject(c *reconcile.Change, member string) screen.Screen {
	before, after := c.YAML(member)
	lines := screen.DiffLines(fields.TextDiff(before, after, math.MaxInt32))
	if len(lines) == 0 {
		lines = screen.Warn.Lines(c.Reason)
	}
	return screen.NewPage(c.String()+" on "+member, lines)
}

func describe(c *reconcile.Change, mostNames int) []screen.Text {
	lines := []screen.Text{screen.Accent.Say(report.Heading(c)), screen.Plain.Say(printable.Some(c.Members, mostNames))}
	for _, note := range report.Notes(c) {
		lines = append(lines, screen.Warn.Say(note))
	}
	if diff := screen.DiffLines(report.Diff(c)); len(diff) > 0 {
		lines = append(append(lines, screen.Text{}), diff...)
	}
	return lines
}

func (v *View) detailPage(s *screen.State) *screen.Page {
	c := v.rows[v.Index()]
	if v.detailed == nil || v.detailed.ID != c.ID {
		v.detail = screen.NewPage("", nil)
	}
	if v.detailed != c {
		v.detailed = c
		lines := describe(c, 6)
		if v.onlyListed(c) {
			lines = slices.Concat([]screen.Text{screen.Accent.Say(report.HandHeading(c)), lines[1], screen.Warn.Say(c.Reason), screen.Plain.Say(v.howToDrop(s)), {}},
				screen.DiffLines(report.HandDiff(c)))
		}
		v.detail.Set(lines)
	}
	return v.detail
}
