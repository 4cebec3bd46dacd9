package ui

import (
	"strings"

	"fleetdeck/ui/internal/screen"
)

const (
	programName = " fleetdeck "
	// tabPadding is the width of the spaces or brackets around a title.
	tabPadding = 2
)

// tabBar is the top line of the dashboard, laid out for one width.
type tabBar struct {
	// name is programName, or empty if that does not fit.
	name string
	// titles start with the key of their tab.
	titles []string
	active int
}

// newTabBar lays out the tabs. To fit, it first drops the program's name, and then the counts of the inactive tabs.
func newTabBar(s *screen.State, n *navigation, width int) tabBar {
	bar := tabBar{active: n.active}
	for _, t := range n.tabs {
		bar.titles = append(bar.titles, s.Keys.Key(t.action)+" "+t.view.Title(s))
	}
	needed := 0
	for _, title := range bar.titles {
		needed += screen.Width(title) + tabPadding
	}
	if needed+len(programName) <= width {
		bar.name = programName
	}
	if needed <= width {
		return bar
	}
	for i, title := range bar.titles {
		if i != bar.active {
			keyAndName := strings.Fields(title)[:2]
			bar.titles[i] = strings.Join(keyAndName, " ")
		}
	}
	return bar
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
