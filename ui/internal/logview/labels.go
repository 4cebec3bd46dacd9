package logview

import (
	"maps"
	"slices"
	"strings"

	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/app/logs"
	"fleetdeck/ui/internal/screen"
)

// labels say where each line is from, in columns that together take at most about a third of the screen.
type labels struct {
	byOrigin        map[*logs.Origin]label
	width           int
	namesContainers bool
}

// label has each name padded to its column, with a space after it.
type label struct{ member, rest string }

// column is the names of one kind, shortened.
type column struct {
	short map[string]string
	width int
}

func newLabels(object inspect.Ref, origins []*logs.Origin, screenWidth int) labels {
	const (
		// minPodWidth keeps the five characters that a controller makes a pod's name end in.
		minPodWidth = 6
		minWidth    = 4
	)
	memberNames := map[string]string{}
	podNames := map[string]string{}
	containerNames := map[string]string{}
	for _, origin := range origins {
		memberNames[origin.Member] = origin.Member
		podNames[origin.Pod] = strings.TrimPrefix(origin.Pod, object.Name+"-")
		containerNames[origin.Container] = origin.Container
	}
	room := screenWidth / 3
	var containers, pods column
	if len(containerNames) > 1 {
		containers = newColumn(containerNames, max(minWidth, room*3/10))
	}
	room -= containers.width
	members := newColumn(memberNames, max(minWidth, room-minPodWidth))
	if !isPod(object) { // the headline names it
		pods = newColumn(podNames, max(minPodWidth, room-members.width))
	}

	all := labels{byOrigin: map[*logs.Origin]label{}, namesContainers: len(containerNames) > 1}
	for _, origin := range origins {
		named := label{member: members.cell(origin.Member), rest: pods.cell(origin.Pod) + containers.cell(origin.Container)}
		all.byOrigin[origin] = named
		all.width = screen.Width(named.member + named.rest)
	}
	return all
}

// newColumn takes each name with the text to show for it.
func newColumn(texts map[string]string, maxWidth int) column {
	names := slices.Sorted(maps.Keys(texts))
	long := make([]string, len(names))
	for i, name := range names {
		long[i] = texts[name]
	}
	c := column{short: map[string]string{}}
	for i, short := range screen.Shorten(long, maxWidth) {
		c.short[names[i]] = short
		c.width = max(c.width, screen.Width(short))
	}
	return c
}

// cell is empty for a column that is not shown.
func (c column) cell(name string) string {
	if c.width == 0 {
		return ""
	}
	return screen.Fit(c.short[name], c.width+1)
}
