package screen

import "slices"

// MaxShownMembers is how many members count as shown where a screen sums them up. Each is probed as often as those of a small
// fleet are, so that all of a cohort of a thousand would keep the dashboard busy.
const MaxShownMembers = 100

// MemberShower is a screen that shows members, who are then probed more often.
type MemberShower interface {
	// ShownMembers names the members that the last frame has shown.
	ShownMembers() []string
}

// WithSmallGroups adds to some names those of whole groups, the smallest first, as long as that makes at most MaxShownMembers.
func WithSmallGroups(names []string, groups [][]string) []string {
	slices.SortStableFunc(groups, func(a, b []string) int { return len(a) - len(b) })
	for _, group := range groups {
		if len(names)+len(group) <= MaxShownMembers {
			names = append(names, group...)
		}
	}
	return names
}
