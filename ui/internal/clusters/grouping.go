package clusters

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/base/printable"
	"fleetdeck/ui/internal/screen"
)

const (
	// maxUngrouped is the size up to which a fleet opens as a plain list, and its groups open unfolded.
	maxUngrouped = 12
	// maxDefaultGroups is how many values a label may have for a fleet to open grouped by it.
	maxDefaultGroups = 6
)

// grouping is what members are grouped by: one of the constants, or labelPrefix and the key of a label.
type grouping string

const (
	ungrouped grouping = "nothing"
	byState   grouping = "state"
	byVersion grouping = "version"

	labelPrefix = "label "
)

// statesInOrder is the order of the totals.
var statesInOrder = []fleet.State{fleet.Ready, fleet.Connecting, fleet.Unreachable, fleet.Unauthorized, fleet.Invalid}

// valueOf is empty for a member without the label, or of an unknown version.
func (g grouping) valueOf(e *entry) string {
	switch g {
	case byState:
		return string(e.State)
	case byVersion:
		return e.minorVersion
	}
	if value, hasLabel := e.Labels[g.subject()]; hasLabel {
		return g.subject() + "=" + value
	}
	return ""
}

// subject is "state", "version" or the key of the label.
func (g grouping) subject() string { return strings.TrimPrefix(string(g), labelPrefix) }

// compareValues puts failed states and new versions first, and the empty value last.
func (g grouping) compareValues(a, b string) int {
	switch {
	case a == "" || b == "":
		return cmp.Compare(len(b), len(a))
	case g == byState:
		return cmp.Compare(slices.Index(statesInOrder, fleet.State(b)), slices.Index(statesInOrder, fleet.State(a)))
	case g == byVersion:
		return compareVersions(b, a)
	}
	return strings.Compare(a, b)
}

// split returns the groups, in which the entries keep their order.
func (g grouping) split(entries []*entry) []*group {
	byValue := map[string][]*entry{}
	for _, e := range entries {
		value := g.valueOf(e)
		byValue[value] = append(byValue[value], e)
	}
	var groups []*group
	for _, value := range slices.SortedFunc(maps.Keys(byValue), g.compareValues) {
		groups = append(groups, &group{title: cmp.Or(value, "no "+g.subject()), entries: byValue[value]})
	}
	return groups
}

// labelCounts says, by the key of each label, how many members have each of its values.
func labelCounts(members []*fleet.Member) map[string]map[string]int {
	counts := map[string]map[string]int{}
	for _, member := range members {
		for key, value := range member.Labels {
			if counts[key] == nil {
				counts[key] = map[string]int{}
			}
			counts[key][value]++
		}
	}
	return counts
}

// defaultGrouping groups a large fleet by a label that most members have and that has few values: the environment if
// there is one, and otherwise the first by name. Without such a label it groups by version.
func defaultGrouping(members []*fleet.Member) grouping {
	if len(members) <= maxUngrouped {
		return ungrouped
	}
	counts := labelCounts(members)
	for _, key := range append([]string{"env", "environment"}, slices.Sorted(maps.Keys(counts))...) {
		holders := 0
		for _, count := range counts[key] {
			holders += count
		}
		hasFewValues := 1 < len(counts[key]) && len(counts[key]) <= maxDefaultGroups
		if hasFewValues && 2*holders > len(members) {
			return grouping(labelPrefix + key)
		}
	}
	return byVersion
}

// groupingRows has a row for each way to group the members. A row's ID is the grouping.
func groupingRows(s *screen.State) []screen.Row {
	const maxValuesNamed = 6
	row := func(g grouping, values []string) screen.Row {
		slices.SortFunc(values, g.compareValues)
		cells := []screen.Text{screen.Plain.Text(string(g)), screen.Faint.Text(printable.FirstFew(values, maxValuesNamed))}
		return screen.Row{ID: string(g), Cells: cells}
	}
	rows := []screen.Row{row(ungrouped, nil)}
	entries := newEntries(s, &inspect.FleetHealth{})
	for _, g := range []grouping{byState, byVersion} {
		values := map[string]bool{}
		for _, e := range entries {
			values[g.valueOf(e)] = true
		}
		delete(values, "")
		rows = append(rows, row(g, slices.Collect(maps.Keys(values))))
	}
	counts := labelCounts(s.Fleet.Members)
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		rows = append(rows, row(grouping(labelPrefix+key), slices.Collect(maps.Keys(counts[key]))))
	}
	return rows
}
