package compare

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"sync"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/filledin"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
)

type digest = [sha256.Size]byte

func digestOf(object map[string]any) digest { return sha256.Sum256(kube.JSON(object)) }

// content is what is compared of an object, with nothing masked.
type content struct {
	fields map[string]any
	digest digest
	// droppable names those of its fields that old servers do not store. It is computed on first
	// use, once for all equal contents.
	droppable func() []string
}

func newContent(compared map[string]any) *content {
	droppable := sync.OnceValue(func() []string { return filledin.DroppableFields(compared) })
	return &content{fields: compared, digest: digestOf(compared), droppable: droppable}
}

// group is the members that have one content, or as much of it as they can store.
type group struct {
	content *content
	// dropped names the fields that its members' servers are too old to store.
	dropped []string
	names   []string
}

// groupByContent returns the largest group first. Names, and groups of one size, are in the order of the holders.
func groupByContent(holders []holder) []*group {
	position := map[string]int{}
	var groups []*group
	for i, h := range holders {
		position[h.member.Name] = i
		isAlike := func(g *group) bool { return g.content.digest == h.content.digest && slices.Equal(g.dropped, h.dropped) }
		if known := slices.IndexFunc(groups, isAlike); known >= 0 {
			groups[known].names = append(groups[known].names, h.member.Name)
		} else {
			groups = append(groups, &group{content: h.content, dropped: h.dropped, names: []string{h.member.Name}})
		}
	}
	// Those that drop fields come last, and join the largest group that would look like them on their servers.
	slices.SortStableFunc(groups, func(a, b *group) int {
		return cmp.Or(len(a.dropped)-len(b.dropped), len(b.names)-len(a.names))
	})
	var joined []*group
	for _, g := range groups {
		if fuller := slices.IndexFunc(joined, g.isStoredFormOf); fuller >= 0 {
			joined[fuller].names = append(joined[fuller].names, g.names...)
		} else {
			joined = append(joined, g)
		}
	}
	for _, g := range joined {
		slices.SortFunc(g.names, func(a, b string) int { return position[a] - position[b] })
	}
	slices.SortFunc(joined, func(a, b *group) int {
		return cmp.Or(len(b.names)-len(a.names), position[a.names[0]]-position[b.names[0]])
	})
	return withTypicalFirst(joined)
}

// withTypicalFirst keeps an odd group from being the one that all are compared with. If the first three
// are of one size, it moves that one to the front which differs least from the other two.
func withTypicalFirst(groups []*group) []*group {
	const sampleSize = 3
	if len(groups) < sampleSize || len(groups[sampleSize-1].names) < len(groups[0].names) {
		return groups
	}
	distances := make([]int, sampleSize)
	for i, g := range groups[:sampleSize] {
		for _, other := range groups[:sampleSize] {
			distances[i] += len(fields.Compare(g.content.fields, other.content.fields))
		}
	}
	typical := slices.Index(distances, slices.Min(distances))
	return slices.Concat(groups[typical:typical+1], groups[:typical], groups[typical+1:])
}

// isStoredFormOf reports whether the group's members would hold what they do if they were given the content of another.
func (g *group) isStoredFormOf(other *group) bool {
	return len(g.dropped) > 0 && digestOf(filledin.WithoutDropped(other.content.fields, g.dropped)) == g.content.digest
}

// differencesFrom compares what both groups can store, and only then masks it.
func (g *group) differencesFrom(base *group, cover secret.Cover) []fields.Shown {
	from := filledin.WithoutDropped(base.content.fields, g.dropped)
	to := filledin.WithoutDropped(g.content.fields, base.dropped)
	differences := fields.Compare(from, to)
	if len(differences) == 0 { // the base drops the very fields that tell other groups apart
		differences = fields.Compare(base.content.fields, g.content.fields)
	}
	var shown []fields.Shown
	for _, difference := range differences {
		shown = append(shown, difference.Show(cover))
	}
	return shown
}
