package changes

import (
	"cmp"
	"slices"
	"strings"

	"fleetdeck/internal/app/review"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

const (
	// maxGroupsInOverview limits the lines about a bundle. The list has them all.
	maxGroupsInOverview = 200
	// contextAbove is how many lines stay in sight above a change that the operator has gone to.
	contextAbove = 2
)

// diffPane shows what a line of the list stands for. It keeps its scroll position when a new plan has the same changes.
type diffPane struct {
	page      *screen.Page
	described description
	shown     entry
	// changeIDs are those of what is shown.
	changeIDs []string
}

// show puts a line of the list on the page, unless it is there.
func (p *diffPane) show(s *screen.State, line entry, rowMarks *marks) {
	if p.page != nil && p.shown.id == line.id && slices.Equal(p.shown.groups, line.groups) {
		return
	}
	var changeIDs []string
	for _, change := range review.Changes(line.groups) {
		changeIDs = append(changeIDs, change.ID)
	}
	if p.page == nil || p.shown.id != line.id || !slices.Equal(p.changeIDs, changeIDs) {
		p.page = screen.NewPage("", nil)
		hint := s.Keys.Key(keymap.NextChange) + " next change  " + s.Keys.Key(keymap.FullScreen) + " full screen"
		p.page.Whereabouts = func(line int) string { return cmp.Or(p.diffLine(line).Path, hint) }
	}
	p.shown = line
	p.changeIDs = changeIDs
	switch line.kind {
	case bundleEntry:
		p.described = describeBundle(s, line, maxGroupsInOverview)
	case labelsEntry:
		p.described = describeLabels(s, line.groups)
	default:
		p.described = describeGroup(s, newWording(s), rowMarks.asListed(line.groups[0]))
	}
	p.page.Set(p.described.lines())
}

// reset makes the next call of show start a new page.
func (p *diffPane) reset() { p.page = nil }

// diffLine returns a line of the page, or the zero line if that is no part of the diff.
func (p *diffPane) diffLine(line int) fields.Line {
	if at := line - len(p.described.preface); 0 <= at && at < len(p.described.diff) {
		return p.described.diff[at]
	}
	return fields.Line{}
}

// isChanged reports whether a line of the page is added or removed. A heading inside the diff counts too.
func (p *diffPane) isChanged(line int) bool {
	shown := p.diffLine(line)
	return shown.Mark != ' ' && shown.String() != ""
}

// changedLineFrom searches the page up or down from a line, and returns -1 if no changed line is there.
func (p *diffPane) changedLineFrom(line, step int) int {
	for ; 0 <= line && line < len(p.described.preface)+len(p.described.diff); line += step {
		if p.isChanged(line) {
			return line
		}
	}
	return -1
}

// scrollToNextChange goes to the first changed line that has not been wholly on screen, and reports whether there is one.
func (p *diffPane) scrollToNextChange(s *screen.State) (found bool) {
	first, last, showsEnd := p.page.Shown()
	next := p.changedLineFrom(last, 1)
	switch {
	case showsEnd || next < 0:
		return false
	case next-contextAbove > first:
		p.page.ScrollTo(next - contextAbove)
	default: // a long line fills the screen
		p.page.Perform(s, keymap.PageDown)
	}
	return true
}

// scrollToPreviousChange goes to the start of the last change above the screen. It reports whether the page was not at its top.
func (p *diffPane) scrollToPreviousChange() (found bool) {
	first, _, _ := p.page.Shown()
	start := p.changedLineFrom(first-1, -1)
	for p.isChanged(start - 1) {
		start--
	}
	p.page.ScrollTo(start - contextAbove)
	return first > 0
}

// newYAMLPage returns a page with the whole object on one member, in which the lines that change are marked.
func newYAMLPage(change *reconcile.Change, member string) screen.Screen {
	before, after := change.YAML(member)
	allLines := strings.Count(before, "\n") + 1 // the time of a diff grows with its context, however short the text
	lines := screen.DiffLines(fields.TextDiff(before, after, allLines))
	if len(lines) == 0 {
		lines = screen.Warn.Lines(change.Reason)
	}
	return screen.NewPage(change.String()+" on "+member, lines)
}
