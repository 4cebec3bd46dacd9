// Package changes is the Changes view. It lists the changes of a plan, and leads the operator from them to an approval.
package changes

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/app/review"
	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/browse"
	"fleetdeck/ui/internal/screen"
)

const (
	// minSideBySideWidth is the width from which the diff is beside the list, instead of below it.
	minSideBySideWidth = 100
	// maxListWidth limits the list when the diff is beside it.
	maxListWidth = 72
	// minRowsToCount is the length from which the list says how many rows have been seen.
	minRowsToCount = 6
)

// Starter starts a run from an approval that the operator has confirmed.
type Starter func(*screen.State, reconcile.Approval) screen.Effect

// View lists the changes of a plan by object and action, with the diff of the row at the cursor.
type View struct {
	screen.Filtered
	screen.List
	marks    *marks
	approver *approver
	diff     diffPane
	filter   review.Filter

	// ownTitle and ownReview are set when the view shows another plan than that of the State, such as an undo.
	ownTitle  string
	ownReview *review.Review
	// ignoresSelectedMembers is true if the plan was made for members that the operator chose for it.
	ignoresSelectedMembers bool

	builtFrom screen.Memo[rowInputs]
	// groups are those that are listed, in a fold or not.
	groups  []*review.Group
	entries []entry
	// toggledFolds has the IDs of the headings that the operator has folded or unfolded.
	toggledFolds map[string]bool
	// listWidth is the width at which the list was last drawn.
	listWidth int
}

// rowInputs are what the rows are built from.
type rowInputs struct {
	review          *review.Review
	filter          string
	selectedMembers string
}

// New returns the view of the State's plan.
func New(start Starter) *View {
	rowMarks := newMarks()
	return &View{marks: rowMarks, approver: &approver{start: start, marks: rowMarks}, toggledFolds: map[string]bool{}}
}

// NewReview returns the view of a plan that is still being made. Pass the plan to Show when it is ready.
func NewReview(title string, start Starter) *View {
	v := New(start)
	v.ownTitle = title
	v.ownReview = &review.Review{Plan: &reconcile.Plan{}}
	v.approver.repeatsProblems = true
	return v
}

// NewWorkloadReview is NewReview for a restart or a scale. It lists all the members of its plan, and closes once it is approved.
func NewWorkloadReview(title string, start Starter) *View {
	v := NewReview(title, start)
	v.approver.approvesOnce = true
	v.ignoresSelectedMembers = true
	return v
}

// HasExpired implements screen.Expirer.
func (v *View) HasExpired() bool { return v.approver.hasExpired }

// Show gives a review its plan.
func (v *View) Show(grouped *review.Review) { v.ownReview = grouped }

func (v *View) review(s *screen.State) *review.Review { return cmp.Or(v.ownReview, s.Review) }

func (v *View) plan(s *screen.State) *reconcile.Plan { return v.review(s).Plan }

// Title returns the text of the tab, with the number of rows to review.
func (v *View) Title(s *screen.State) string {
	switch plan := v.plan(s); {
	case len(plan.Bundles) == 0:
		return "Changes"
	case !plan.Settled:
		return fmt.Sprintf("Changes %d…", len(v.review(s).Groups))
	default:
		return fmt.Sprintf("Changes %d", len(v.review(s).Groups))
	}
}

// Scope implements screen.Screen.
func (v *View) Scope() keymap.Scope { return keymap.Changes }

// buildRows lists the changes and then the hand edits, narrowed to the selected members and by the filter.
func (v *View) buildRows(s *screen.State) {
	selectedMembers := slices.Sorted(maps.Keys(s.SelectedMembers))
	current := rowInputs{review: v.review(s), filter: v.FilterText, selectedMembers: strings.Join(selectedMembers, "\x00")}
	if v.builtFrom.Is(current) {
		return
	}
	v.builtFrom.Set(current)
	v.groups = v.filter.Apply(v.FilterText, current.review.All(), s.Fleet)
	if len(selectedMembers) > 0 && !v.ignoresSelectedMembers {
		v.groups = review.Only(v.groups, func(member string) bool { return s.SelectedMembers[member] })
	}
	v.listEntries()
}

// listEntries rebuilds the lines, and keeps the cursor on its line. If that has gone, it keeps the cursor off
// the heading of an open bundle.
func (v *View) listEntries() {
	formerID := v.ID()
	v.entries = listEntries(v.groups, v.toggledFolds)
	ids := make([]string, len(v.entries))
	for i, line := range v.entries {
		ids[i] = line.id
	}
	v.SetIDs(ids)
	if v.Len() > 0 && v.ID() != formerID {
		v.moveOffHeading(keymap.Down)
	}
}

func (v *View) current() entry { return v.entries[v.Index()] }

// moveOffHeading moves the cursor off the heading of an open bundle.
func (v *View) moveOffHeading(direction keymap.Action) {
	if line := v.current(); line.kind == bundleEntry && !line.isFolded {
		v.Move(direction)
	}
}

// Perform implements screen.Screen.
func (v *View) Perform(s *screen.State, action keymap.Action) screen.Effect {
	v.buildRows(s)
	isApproval := action == keymap.Approve || action == keymap.ApproveAll
	if v.Len() == 0 && isApproval && v.ownReview != nil && !v.plan(s).Settled {
		return screen.Effect{Message: "Nothing was approved: the plan has not arrived yet."}
	}
	if v.Len() == 0 {
		return screen.Effect{}
	}
	switch action {
	case keymap.Select:
		v.marks.toggleSelected(v.current())
	case keymap.Back:
		clear(v.marks.selected)
	case keymap.Skip:
		groups := v.selectedOrCurrent()
		v.marks.toggleSkipped(groups...)
		v.marks.selected.set(groups, false)
	case keymap.Drop:
		return v.toggleRemoval()
	case keymap.Approve:
		return v.approveSelection(s)
	case keymap.ApproveAll:
		return v.approve(s, v.groups, false)
	case keymap.Open:
		return v.open(s)
	case keymap.ShowYAML, keymap.CompareAll:
		return v.openObject(action)
	case keymap.Fold:
		v.toggleFold()
	case keymap.FullScreen:
		return screen.Effect{Open: &fullDiff{view: v}}
	default:
		v.navigate(s, action)
	}
	return screen.Effect{}
}

// navigate moves the cursor or scrolls the diff. From either end of a diff, the next change is in the next row.
func (v *View) navigate(s *screen.State, action keymap.Action) {
	page := v.diffPage(s)
	switch action {
	case keymap.DetailUp:
		page.Perform(s, keymap.PageUp)
	case keymap.DetailDown:
		page.Perform(s, keymap.PageDown)
	case keymap.NextChange:
		if found := v.diff.scrollToNextChange(s); !found {
			v.Move(keymap.Down)
			v.moveOffHeading(keymap.Down)
		}
	case keymap.PreviousChange:
		if found := v.diff.scrollToPreviousChange(); !found {
			v.Move(keymap.Up)
			v.moveOffHeading(keymap.Up)
		}
	default:
		v.Move(action)
	}
}

// open lists the variants and members of a row, or folds or unfolds a heading.
func (v *View) open(s *screen.State) screen.Effect {
	line := v.current()
	switch {
	case line.kind != groupEntry:
		v.toggleFold()
		return screen.Effect{}
	case v.marks.isKeptHandEdit(line.groups[0]):
		return screen.Effect{Message: removalHint(s)}
	}
	return screen.Effect{Open: newMemberList(v.approver, v.review, v.marks.asListed(line.groups[0]))}
}

// openObject compares the object on all members, or shows it on a member of the largest variant.
func (v *View) openObject(action keymap.Action) screen.Effect {
	if v.current().kind != groupEntry {
		return screen.Effect{Message: "That is for the row of one object."}
	}
	group := v.current().groups[0]
	if action == keymap.CompareAll {
		kind := schema.FromAPIVersionAndKind(group.APIVersion, group.Kind)
		object := inspect.Ref{GroupVersionKind: kind, Namespace: group.Namespace, Name: group.Name}
		return screen.Effect{Open: browse.Comparison(object)}
	}
	member := group.Variants()[0].Members[0]
	return screen.Effect{Open: newYAMLPage(group.ChangeOn(member), member)}
}

// toggleFold folds or unfolds the heading at the cursor, or the one above it, and puts the cursor there.
func (v *View) toggleFold() {
	if id := v.current().foldID; id != "" {
		v.MoveTo(id)
		v.toggledFolds[id] = !v.toggledFolds[id]
		v.listEntries()
	}
}

// selected returns the listed groups that are selected.
func (v *View) selected() []*review.Group {
	return slices.DeleteFunc(slices.Clone(v.groups), func(group *review.Group) bool {
		return !v.marks.selected.hasAll(group.Changes)
	})
}

// selectedOrCurrent returns the selected groups, or those of the line at the cursor if there are none.
func (v *View) selectedOrCurrent() []*review.Group {
	if selected := v.selected(); len(selected) > 0 {
		return selected
	}
	return v.current().groups
}

// toggleRemoval turns a hand edit into a removal that can be approved, or back.
func (v *View) toggleRemoval() screen.Effect {
	group := v.current().groups[0]
	if v.current().kind != groupEntry || !group.IsHandEdit {
		return screen.Effect{Message: "That is for the rows marked " + report.HandMark + ", which list what was added by hand."}
	}
	v.marks.removals.set(v.current().groups, v.marks.isKeptHandEdit(group))
	v.diff.reset()
	return screen.Effect{}
}

// approveSelection opens the summary of the selected rows, or else of the line at the cursor. Like ApproveAll, a heading
// leaves out the changes under it that need consent.
func (v *View) approveSelection(s *screen.State) screen.Effect {
	if selected := v.selected(); len(selected) > 0 {
		return v.approve(s, selected, v.marks.areSelectedSeparately(review.Changes(selected)))
	}
	if len(v.marks.selected) > 0 { // the key was not meant for the row at the cursor
		clear(v.marks.selected)
		return screen.Effect{Message: "The selection has ended: its rows have changed, or are no longer listed."}
	}
	return v.approve(s, v.current().groups, v.current().kind == groupEntry)
}

// approve opens the summary of some groups, without the hand edits that are kept.
func (v *View) approve(s *screen.State, groups []*review.Group, separately bool) screen.Effect {
	groups = slices.DeleteFunc(slices.Clone(groups), v.marks.isKeptHandEdit)
	if len(groups) == 0 {
		return screen.Effect{Message: removalHint(s)}
	}
	return v.approver.summarise(s, v.review(s), groups, separately)
}

// Click implements screen.Clicker. A click on the diff beside the list moves nothing.
func (v *View) Click(x, linesBelowCursor int) {
	if x < v.listWidth {
		v.List.Click(x, linesBelowCursor)
	}
}

// Copy implements screen.Copier. It returns the diff that is shown.
func (v *View) Copy() string {
	if v.Len() == 0 || v.diff.page == nil {
		return ""
	}
	return v.diff.page.Copy()
}

// NamedSets implements screen.Namer.
func (v *View) NamedSets(s *screen.State) []screen.NamedSet {
	v.buildRows(s)
	switch {
	case v.Len() == 0:
		return nil
	case v.current().kind == groupEntry:
		return namedSets(v.current().groups[0])
	}
	return []screen.NamedSet{{Names: report.MembersOf(review.Changes(v.current().groups))}}
}

// Draw implements screen.Screen.
func (v *View) Draw(s *screen.State, width, height int) []string {
	if v.ownReview == nil {
		return v.drawPlan(s, width, height)
	}
	headerHeight := height / 4
	if len(v.ownReview.Groups) <= 1 { // the list takes one line
		headerHeight = height / 2
	}
	out := s.Theme.Block(v.reviewHeader(s), width, max(1, headerHeight))
	return append(out, v.drawPlan(s, width, height-len(out))...)
}

// reviewHeader returns the title of a review and the problems of its plan, which the status line does not show.
func (v *View) reviewHeader(s *screen.State) []screen.Text {
	lines := []screen.Text{screen.Accent.Text(v.ownTitle)}
	plan := v.ownReview.Plan
	if len(plan.Changes) == 0 { // drawEmpty lists the errors
		return append(lines, describeProblems(s, nil, plan.Notices)...)
	}
	return append(lines, describeProblems(s, plan.Errors, plan.Notices)...)
}

func (v *View) drawPlan(s *screen.State, width, height int) []string {
	v.buildRows(s)
	switch {
	case v.Len() == 0:
		return v.drawEmpty(s, width, height)
	case width < minSideBySideWidth:
		return v.drawStacked(s, width, height)
	}
	return v.drawSideBySide(s, width, height)
}

// drawStacked puts the list above the diff, and gives it at most two fifths of the height.
func (v *View) drawStacked(s *screen.State, width, height int) []string {
	listHeight := max(1, min(v.Len(), height*2/5))
	diff := v.drawDiff(s, "", width, height-listHeight-1)
	out := v.drawList(s, width, listHeight)
	out = append(out, v.drawSeenRule(s, width))
	return append(out, diff...)
}

// drawSideBySide puts the list left of the diff, and gives it at most 45% of the width.
func (v *View) drawSideBySide(s *screen.State, width, height int) []string {
	listWidth := min(width*45/100, maxListWidth)
	diff := screen.Pad(v.drawDiff(s, "", width-listWidth-1, height), height)
	var rule []string
	if height > 1 && len(v.groups) >= minRowsToCount {
		rule = []string{v.drawSeenRule(s, listWidth)}
	}
	out := append(v.drawList(s, listWidth, height-len(rule)), rule...)
	separator := s.Theme.Paint(screen.Faint, "│")
	for i := range out {
		out[i] = screen.Fit(out[i], listWidth) + separator + diff[i]
	}
	return out
}

// drawSeenRule draws a rule that says how many of a long list's rows have been seen.
func (v *View) drawSeenRule(s *screen.State, width int) string {
	if len(v.groups) < minRowsToCount {
		return s.Theme.Rule(width)
	}
	count := fmt.Sprintf("─ %s %d of %d seen ", seenMark, v.marks.countSeen(v.groups), len(v.groups))
	return s.Theme.Cell(screen.Faint.Text(count+strings.Repeat("─", max(0, width-screen.Width(count)))), width)
}

// diffPage returns the page about the line at the cursor.
func (v *View) diffPage(s *screen.State) *screen.Page {
	v.diff.show(s, v.current(), v.marks)
	return v.diff.page
}

// drawDiff draws that page, and marks as seen the changes whose diffs it has.
func (v *View) drawDiff(s *screen.State, search string, width, height int) []string {
	if line := v.current(); line.kind != bundleEntry {
		v.marks.seen.set(review.Changes(line.groups), true)
	}
	page := v.diffPage(s)
	page.FilterText = search
	return page.Draw(s, width, height)
}

// drawList returns exactly height lines.
func (v *View) drawList(s *screen.State, width, height int) []string {
	v.listWidth = width
	var out []string
	from, to := v.Window(height)
	for i := from; i < to; i++ {
		row := newListRow(v.entries[i], len(v.plan(s).Members), v.marks)
		out = append(out, row.draw(s.Theme, width, i == v.Index()))
	}
	return screen.Pad(out, height)
}

// drawCurrentRow draws the line at the cursor by itself, with its place in the list.
func (v *View) drawCurrentRow(s *screen.State, width int) string {
	place := fmt.Sprintf(" row %d of %d ", v.Index()+1, v.Len())
	row := newListRow(v.current(), len(v.plan(s).Members), v.marks)
	return screen.Fit(row.draw(s.Theme, width-len(place), true)+s.Theme.Paint(screen.Faint, place), width)
}

// drawEmpty explains why no change is listed.
func (v *View) drawEmpty(s *screen.State, width, height int) []string {
	var message, hint string
	switch plan := v.plan(s); {
	case len(plan.Bundles) == 0 && plan.Settled:
		message = "No manifests."
		hint = "Start again with -f FOLDER, or list bundles in fleetdeck.yaml, to see how each cluster differs from them."
	case v.filter.Mistake != "":
		message = v.filter.Mistake
		hint = s.KeyHint(keymap.Back, "clear the filter")
	case len(plan.Changes) > 0 && v.FilterText != "":
		return s.NoMatch(width, height, v.FilterText)
	case len(plan.Changes) > 0:
		message = "No changes on the selected clusters."
		hint = "Press " + s.Keys.Key(keymap.GoClusters) + " and then " + s.Keys.Key(keymap.Back) + " to see all again."
	case len(plan.Errors) > 0 && len(plan.Members) == 0 && v.ownReview != nil:
		return s.Theme.Block(slices.Concat([]screen.Text{{}}, describeProblems(s, plan.Errors, nil)), width, height)
	case len(plan.Errors) > 0:
		return s.Theme.Block(describeErrors(plan, max(height, 0)), width, height)
	case !plan.Settled && v.ownReview != nil:
		message = "Planning…"
		hint = printable.Join(" ", describeConnecting(s), s.KeyHint(keymap.Back, "go back"))
	case !plan.Settled:
		message = "Planning… " + describeSync(plan)
		hint = printable.Join(" ", describePlanning(s, plan), s.KeyHint(keymap.GoClusters, "see the state of each cluster"))
	case v.ownReview != nil:
		message = "Nothing is left to change."
		hint = s.KeyHint(keymap.Back, "go back")
	default:
		message = "No changes. " + describeSync(plan)
		hint = "Save a manifest, and what it would change appears here."
	}
	return s.Theme.Empty(width, height, message, hint)
}
