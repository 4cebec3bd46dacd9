package logview

import (
	"slices"
	"strings"

	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/app/logs"
	"fleetdeck/ui/internal/screen"
)

// labels say where each line is from, in columns whose names together take at most a third of the screen.
type labels struct {
	byOrigin map[*logs.Origin]label
	width    int
}

// label has each name padded to its column, with a space after it.
type label struct{ member, rest string }

// column is the names of one kind, shortened.
type column struct {
	short map[string]string
	width int
}

func newLabels(object inspect.Ref, origins []*logs.Origin, namesContainers bool, screenWidth int) labels {
	// minWidth has room for the five characters that a controller makes a pod's name end in.
	const minWidth = 5
	var memberNames, podNames, containerNames []string
	for _, origin := range origins {
		memberNames = append(memberNames, origin.Member)
		podNames = append(podNames, origin.Pod)
		containerNames = append(containerNames, origin.Container)
	}
	room := screenWidth / 3
	var containers, pods column
	if namesContainers {
		containers = newColumn(containerNames, max(minWidth, room*3/10))
	}
	room -= containers.width
	members := newColumn(memberNames, max(minWidth, room-minWidth), afterLast("/_"))
	if !logs.IsPod(object) { // the headline names it
		withoutWorkload := func(name string) string { return strings.TrimPrefix(name, object.Name+"-") }
		pods = newColumn(podNames, max(minWidth, room-members.width), withoutWorkload, afterLast("-"))
	}

	all := labels{byOrigin: map[*logs.Origin]label{}}
	for _, origin := range origins {
		named := label{member: members.cell(origin.Member), rest: pods.cell(origin.Pod) + containers.cell(origin.Container)}
		all.byOrigin[origin] = named
		all.width = screen.Width(named.member + named.rest)
	}
	return all
}

func afterLast(separators string) func(name string) string {
	return func(name string) string { return name[strings.LastIndexAny(name, separators)+1:] }
}

func sortedSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// newColumn tries ever shorter forms of the names while they do not fit. It passes over a form that two names share.
func newColumn(names []string, maxWidth int, shorterForms ...func(name string) string) column {
	names = sortedSet(names)
	shown := names
	for _, form := range shorterForms {
		if !slices.ContainsFunc(shown, func(name string) bool { return screen.Width(name) > maxWidth }) {
			break
		}
		var shorter []string
		for _, name := range names {
			shorter = append(shorter, form(name))
		}
		if len(sortedSet(shorter)) == len(names) && !slices.Contains(shorter, "") {
			shown = shorter
		}
	}
	c := column{short: map[string]string{}}
	for i, short := range screen.Shorten(shown, maxWidth) {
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
