package changes

import (
	"math"
	"slices"

	"fleetdeck/internal/app/review"
	"fleetdeck/internal/k8s/fields"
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
		p.page.Whereabouts = p.pathAt
	}
	p.shown = line
	p.changeIDs = changeIDs
	switch line.kind {
	case bundleEntry:
		p.described = describeBundle(s, line, maxGroupsInOverview)
	case labelsEntry:
		p.described = describeLabels(s, line.groups)
	default:
		p.described = describeGroup(s, rowMarks.asListed(line.groups[0]))
	}
	p.page.Set(p.described.lines())
}

// reset makes the next call of show start a new page.
func (p *diffPane) reset() { p.page = nil }

func (p *diffPane) pathAt(line int) string {
	if at := line - len(p.described.preface); 0 <= at && at < len(p.described.diff) {
		return p.described.diff[at].Path
	}
	return ""
}

// changeStarts returns the lines of the page at which a run of changed lines begins.
func (p *diffPane) changeStarts() []int {
	var starts []int
	wasChanged := false
	for i, line := range p.described.diff {
		isChanged := line.Mark != 0 && line.Mark != ' '
		if isChanged && !wasChanged {
			starts = append(starts, len(p.described.preface)+i)
		}
		wasChanged = isChanged
	}
	return starts
}

// scrollToNextChange goes to the first change that is not wholly on screen, or on through one that is longer than a page.
// It reports whether there is one.
func (p *diffPane) scrollToNextChange() (found bool) {
	first, last, showsEnd := p.page.Shown()
	if showsEnd {
		return false
	}
	starts := p.changeStarts()
	// The last change that begins on screen may be cut off.
	at, _ := slices.BinarySearch(starts, last+1)
	if at > 0 && starts[at-1]-contextAbove > first {
		at--
	}
	if at < len(starts) {
		p.page.ScrollTo(starts[at] - contextAbove)
	}
	return at < len(starts)
}

// scrollToPreviousChange reports whether the page was not at its top.
func (p *diffPane) scrollToPreviousChange() (found bool) {
	first, _, _ := p.page.Shown()
	starts := p.changeStarts()
	at, _ := slices.BinarySearch(starts, first+contextAbove)
	if at > 1 {
		p.page.ScrollTo(starts[at-1] - contextAbove)
	} else {
		p.page.ScrollTo(0)
	}
	return first > 0
}

// newYAMLPage returns a page with the whole object on one member, in which the lines that change are marked.
func newYAMLPage(change *reconcile.Change, member string) screen.Screen {
	const unlimitedContext = math.MaxInt32
	before, after := change.YAML(member)
	lines := screen.DiffLines(fields.TextDiff(before, after, unlimitedContext))
	if len(lines) == 0 {
		lines = screen.Warn.Lines(change.Reason)
	}
	return screen.NewPage(change.String()+" on "+member, lines)
}
