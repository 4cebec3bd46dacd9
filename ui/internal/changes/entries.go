package changes

import (
	"cmp"
	"slices"
	"strings"

	"fleetdeck/internal/app/review"
)

// minLabelFold is the number from which a bundle's changes of only labels and annotations fold into one line.
const minLabelFold = 3

// entryKind is what a line of the list stands for.
type entryKind int

const (
	groupEntry entryKind = iota
	bundleEntry
	labelsEntry
)

// entry is one line of the list: a group, or the heading of several that fold.
type entry struct {
	id   string
	kind entryKind
	// groups are all that the line stands for, and so all that a key pressed on it is about.
	groups []*review.Group
	// bundle is the name in the heading of a bundle.
	bundle   string
	isFolded bool
	// foldID is that of the heading which folds the line away. A heading folds itself.
	foldID string
}

// listEntries puts groups under headings. Those of a single bundle get none for it.
// toggled has the IDs of the headings that the operator has folded or unfolded.
func listEntries(groups []*review.Group, toggled map[string]bool) []entry {
	var bundles []string
	byBundle := map[string][]*review.Group{}
	for _, group := range groups {
		bundle := strings.Join(group.Bundles, ", ")
		if byBundle[bundle] == nil {
			bundles = append(bundles, bundle)
		}
		byBundle[bundle] = append(byBundle[bundle], group)
	}
	entries := make([]entry, 0, len(groups)+2*len(bundles))
	for _, bundle := range bundles {
		heading := entry{kind: bundleEntry, groups: byBundle[bundle], bundle: cmp.Or(bundle, "(no name)")}
		if len(bundles) > 1 {
			heading.id = "bundle " + bundle
			heading.foldID = heading.id
			heading.isFolded = toggled[heading.id]
			entries = append(entries, heading)
		}
		if !heading.isFolded {
			entries = appendBundle(entries, heading, toggled)
		}
	}
	return entries
}

func appendBundle(entries []entry, bundle entry, toggled map[string]bool) []entry {
	labels := entry{id: "labels " + bundle.bundle, kind: labelsEntry}
	labels.foldID = labels.id
	labels.isFolded = !toggled[labels.id]
	var others []*review.Group
	for _, group := range bundle.groups {
		if group.ChangesOnlyLabels() {
			labels.groups = append(labels.groups, group)
		} else {
			others = append(others, group)
		}
	}
	if len(labels.groups) < minLabelFold {
		return appendGroups(entries, bundle.groups, bundle.id)
	}
	entries = append(appendGroups(entries, others, bundle.id), labels)
	if labels.isFolded {
		return entries
	}
	return appendGroups(entries, labels.groups, labels.id)
}

func appendGroups(entries []entry, groups []*review.Group, foldID string) []entry {
	for i, group := range groups {
		entries = append(entries, entry{id: group.ID, groups: slices.Clip(groups[i : i+1]), foldID: foldID})
	}
	return entries
}
