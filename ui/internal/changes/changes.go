// Package changes is the Changes view. It lists the changes of a plan, and leads the operator from them to an approval.
package changes

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"fleetdeck/internal/app/report"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

const (
	// minSideBySideWidth is the width from which the diff is beside the list, instead of below it.
	minSideBySideWidth = 100
	// maxListWidth limits the list when the diff is beside it.
	maxListWidth = 72
)

// Starter starts a run from an approval that the operator has confirmed.
type Starter func(*screen.State, reconcile.Approval) screen.Effect

// View lists the changes of a plan, with the diff of the one at the cursor.
type View struct {
	screen.Filtered
	screen.List
	marks    *marks
	approver *approver
	diff     diffPane

	// reviewTitle and reviewPlan are set when the view shows another plan than that of the State, such as an undo.
	reviewTitle string
	reviewPlan  *reconcile.Plan

	builtFrom screen.Memo[inputs]
	rows      []*reconcile.Change
	// listWidth is the width at which the list was last drawn.
	listWidth int
}

// inputs are what the rows are built from.
type inputs struct {
	plan            *reconcile.Plan
	filter          string
	selectedMembers string
}

// New returns the view of the State's plan.
func New(start Starter) *View {
	rowMarks := newMarks()
	return &View{marks: rowMarks, approver: &approver{start: start, marks: rowMarks}}
}

// NewReview returns the view of a plan that is still being made. Pass the plan to Show when it is ready.
func NewReview(title string, start Starter) *View {
	v := New(start)
	v.reviewTitle = title
	v.reviewPlan = &reconcile.Plan{}
	return v
}

// Show gives a review its plan.
func (v *View) Show(plan *reconcile.Plan) { v.reviewPlan = plan }

func (v *View) plan(s *screen.State) *reconcile.Plan { return cmp.Or(v.reviewPlan, s.Plan) }

// Title returns the text of the tab, with the number of changes.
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

// buildRows lists the changes and then the hand edits, narrowed to the selected members and by the filter.
func (v *View) buildRows(s *screen.State) {
	plan := v.plan(s)
	selectedMembers := slices.Sorted(maps.Keys(s.SelectedMembers))
	current := inputs{plan: plan, filter: v.FilterText, selectedMembers: strings.Join(selectedMembers, "\x00")}
	if v.builtFrom.Is(current) {
		return
	}
	v.builtFrom.Set(current)
	v.marks.setHandEdits(plan.HandEdits)
	v.rows = nil
	var ids []string
	for _, change := range slices.Concat(plan.Changes, plan.HandEdits) {
		if len(selectedMembers) > 0 {
			change = change.Only(selectedMembers...)
		}
		if len(change.Members) > 0 && v.matchesFilter(change) {
			v.rows = append(v.rows, change)
			ids = append(ids, change.ID)
		}
	}
	v.SetIDs(ids)
}

func (v *View) matchesFilter(change *reconcile.Change) bool {
	return v.FilterText == "" || screen.Matches(v.FilterText, change.String(), string(change.Action), change.Bundle)
}

// Perform implements screen.Screen.
func (v *View) Perform(s *screen.State, action keymap.Action) screen.Effect {
	v.buildRows(s)
	if len(v.rows) == 0 {
		return screen.Effect{}
	}
	current := v.rows[v.Index()]
	switch action {
	case keymap.Select:
		v.marks.toggleSelected(current)
	case keymap.Back:
		clear(v.marks.selected)
	case keymap.Skip:
		for _, change := range v.selectedOrCurrent() {
			v.marks.toggleSkipped(change)
		}
	case keymap.Drop:
		return v.toggleRemoval(current)
	case keymap.Approve:
		return v.approve(s, v.selectedOrCurrent(), true)
	case keymap.ApproveAll:
		return v.approve(s, v.rows, false)
	case keymap.Open:
		if v.marks.isKeptHandEdit(current) {
			return screen.Effect{Message: removalHint(s)}
		}
		return screen.Effect{Open: newMemberList(v.approver, v.plan(s), current)}
	case keymap.ShowYAML:
		return screen.Effect{Open: newYAMLPage(current, current.Members[0])}
	case keymap.DetailUp:
		return v.diffPage(s).Perform(s, keymap.PageUp)
	case keymap.DetailDown:
		return v.diffPage(s).Perform(s, keymap.PageDown)
	default:
		v.Move(action)
	}
	return screen.Effect{}
}

// selectedOrCurrent returns the listed rows that are selected, or the row at the cursor if there are none.
func (v *View) selectedOrCurrent() []*reconcile.Change {
	var selected []*reconcile.Change
	for _, change := range v.rows {
		if v.marks.selected[change.ID] {
			selected = append(selected, change)
		}
	}
	if len(selected) == 0 {
		return []*reconcile.Change{v.rows[v.Index()]}
	}
	return selected
}

// toggleRemoval turns a hand edit into a removal that can be approved, or back.
func (v *View) toggleRemoval(change *reconcile.Change) screen.Effect {
	if !v.marks.handEdits[change.ID] {
		return screen.Effect{Message: "That is for the rows marked " + report.HandMark + ", which list what was added by hand."}
	}
	toggle(v.marks.removals, change.ID)
	v.diff.reset()
	return screen.Effect{}
}

// approve opens the summary of some changes, without those that are skipped and the hand edits that are kept.
func (v *View) approve(s *screen.State, changes []*reconcile.Change, separately bool) screen.Effect {
	changes = slices.DeleteFunc(slices.Clone(changes), v.marks.isKeptHandEdit)
	if len(changes) == 0 {
		return screen.Effect{Message: removalHint(s)}
	}
	changes = slices.DeleteFunc(changes, v.marks.isSkipped)
	if len(changes) == 0 {
		return screen.Effect{Message: "That is skipped. " + s.KeyHint(keymap.Skip, "take it in again")}
	}
	return v.approver.summarise(s, v.plan(s), changes, separately)
}

// Click implements screen.Clicker. A click on the diff beside the list moves nothing.
func (v *View) Click(x, linesBelowCursor int) {
	if x < v.listWidth {
		v.List.Click(x, linesBelowCursor)
	}
}

// Copy implements screen.Copier. It returns the diff that is shown.
func (v *View) Copy() string {
	if len(v.rows) == 0 || v.diff.page == nil {
		return ""
	}
	return v.diff.page.Copy()
}

// Draw implements screen.Screen.
func (v *View) Draw(s *screen.State, width, height int) []string {
	if v.reviewPlan == nil {
		return v.drawPlan(s, width, height)
	}
	out := s.Theme.Block(v.reviewHeader(), width, max(1, height/4))
	return append(out, v.drawPlan(s, width, height-len(out))...)
}

// reviewHeader returns the title of a review and the problems of its plan, which the status line does not show.
func (v *View) reviewHeader() []screen.Text {
	lines := []screen.Text{screen.Accent.Text(v.reviewTitle)}
	if len(v.reviewPlan.Changes) == 0 { // drawEmpty lists the errors
		return lines
	}
	for _, problem := range slices.Concat(v.reviewPlan.Errors, v.reviewPlan.Notices) {
		lines = append(lines, screen.Warn.Text(problem.String()))
	}
	return lines
}

func (v *View) drawPlan(s *screen.State, width, height int) []string {
	v.buildRows(s)
	switch {
	case len(v.rows) == 0:
		return v.drawEmpty(s, width, height)
	case width < minSideBySideWidth:
		return v.drawStacked(s, width, height)
	}
	return v.drawSideBySide(s, width, height)
}

// drawStacked puts the list above the diff, and gives it at most two fifths of the height.
func (v *View) drawStacked(s *screen.State, width, height int) []string {
	listHeight := max(1, min(len(v.rows), height*2/5))
	out := v.drawList(s, width, listHeight)
	out = append(out, s.Theme.Rule(width))
	return append(out, v.diffPage(s).Draw(s, width, height-listHeight-1)...)
}

// drawSideBySide puts the list left of the diff, and gives it at most 45% of the width.
func (v *View) drawSideBySide(s *screen.State, width, height int) []string {
	listWidth := min(width*45/100, maxListWidth)
	out := v.drawList(s, listWidth, height)
	diff := screen.Pad(v.diffPage(s).Draw(s, width-listWidth-1, height), height)
	separator := s.Theme.Paint(screen.Faint, "│")
	for i := range out {
		out[i] = screen.Fit(out[i], listWidth) + separator + diff[i]
	}
	return out
}

// diffPage returns the page with the diff of the row at the cursor.
func (v *View) diffPage(s *screen.State) *screen.Page {
	current := v.rows[v.Index()]
	v.diff.show(s, current, v.marks.isKeptHandEdit(current))
	return v.diff.page
}

// drawList returns exactly height lines.
func (v *View) drawList(s *screen.State, width, height int) []string {
	v.listWidth = width
	var out []string
	from, to := v.Window(height)
	for i := from; i < to; i++ {
		row := newListRow(v.plan(s), v.rows[i], v.marks)
		out = append(out, row.draw(s.Theme, width, i == v.Index()))
	}
	return screen.Pad(out, height)
}

// drawEmpty explains why no change is listed.
func (v *View) drawEmpty(s *screen.State, width, height int) []string {
	var message, hint string
	switch plan := v.plan(s); {
	case len(plan.Bundles) == 0 && plan.Settled:
		message = "No manifests."
		hint = "Start again with -f FOLDER, or list bundles in fleetdeck.yaml, to see how each cluster differs from them."
	case len(plan.Changes) > 0 && v.FilterText != "":
		return s.NoMatch(width, height, v.FilterText)
	case len(plan.Changes) > 0:
		message = "No changes on the selected clusters."
		hint = "Press " + s.Keys.Key(keymap.GoClusters) + " and then " + s.Keys.Key(keymap.Back) + " to see all again."
	case len(plan.Errors) > 0:
		return s.Theme.Block(describeErrors(plan, max(height, 0)), width, height)
	case !plan.Settled:
		message = "Planning… " + describeSync(plan)
		hint = s.KeyHint(keymap.GoClusters, "see which have not answered yet")
	case v.reviewPlan != nil:
		message = "Nothing is left to change."
		hint = s.KeyHint(keymap.Back, "go back")
	default:
		message = "No changes. " + describeSync(plan)
		hint = "Save a manifest, and what it would change appears here."
	}
	return s.Theme.Empty(width, height, message, hint)
}
