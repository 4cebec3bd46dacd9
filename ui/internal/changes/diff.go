package changes

import (
	"math"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

// maxNamesInPane limits the members that the diff pane names. The rest are counted.
const maxNamesInPane = 6

// diffPane shows the diff of one change. It keeps its scroll position when a new plan has a change with the same ID.
type diffPane struct {
	page  *screen.Page
	shown *reconcile.Change
}

// show puts a change on the page, unless it is there.
func (p *diffPane) show(s *screen.State, change *reconcile.Change, isKeptHandEdit bool) {
	if p.shown == change {
		return
	}
	if p.shown == nil || p.shown.ID != change.ID {
		p.page = screen.NewPage("", nil)
	}
	p.shown = change
	if isKeptHandEdit {
		p.page.Set(describeHandEdit(s, change, maxNamesInPane))
	} else {
		p.page.Set(describeChange(change, maxNamesInPane))
	}
}

// reset makes the next call of show start a new page.
func (p *diffPane) reset() { p.shown = nil }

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
