package ui

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"fleetdeck/ui/internal/screen"
)

const (
	programName = " fleetdeck "
	// tabPadding is the width of the spaces or brackets around a title.
	tabPadding = 2
	// cutNameWidth is what is left of a name that is cut, with its ellipsis.
	cutNameWidth = 5
)

// tabBar is the top line of the dashboard, laid out for one width.
type tabBar struct {
	// name is programName, or empty if that does not fit.
	name string
	// titles start with the key of their tab.
	titles []string
	active int
}

// newTabBar lays out the tabs. To fit, it first drops the program's name. Then it cuts the names of the inactive tabs
// that have no count, from the right. If that is not enough, it drops the counts of the inactive tabs instead.
func newTabBar(s *screen.State, n *navigation, width int) tabBar {
	full := tabBar{active: n.active}
	var withoutCounts, cutNames []string
	for i, t := range n.tabs {
		key := s.Keys.Key(t.action) + " "
		title := t.view.Title(s)
		name, _, hasCount := strings.Cut(title, " ")
		if i == n.active {
			name = title
		}
		cutName := title
		if i != n.active && !hasCount {
			cutName = ansi.Truncate(title, cutNameWidth, "…")
		}
		full.titles = append(full.titles, key+title)
		withoutCounts = append(withoutCounts, key+name)
		cutNames = append(cutNames, key+cutName)
	}
	if full.width()+len(programName) <= width {
		full.name = programName
		return full
	}
	for uncut := len(n.tabs); uncut >= 0; uncut-- {
		bar := tabBar{active: n.active, titles: slices.Concat(full.titles[:uncut], cutNames[uncut:])}
		if bar.width() <= width {
			return bar
		}
	}
	return tabBar{active: n.active, titles: withoutCounts}
}

func (b tabBar) width() int {
	width := len(b.name)
	for _, title := range b.titles {
		width += screen.Width(title) + tabPadding
	}
	return width
}

func (b tabBar) draw(theme *screen.Theme) string {
	line := theme.Paint(screen.Strong, b.name)
	for i, title := range b.titles {
		if i == b.active {
			line += theme.Paint(screen.Accent, "["+title+"]")
		} else {
			line += " " + title + " "
		}
	}
	return line
}

// tabAt returns the index of the tab that is drawn at column x.
func (b tabBar) tabAt(x int) (index int, found bool) {
	start := len(b.name)
	for i, title := range b.titles {
		end := start + screen.Width(title) + tabPadding
		if start <= x && x < end {
			return i, true
		}
		start = end
	}
	return 0, false
}
