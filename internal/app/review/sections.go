package review

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/secret"
)

// sectionKind says how the lines of a section relate to its members.
type sectionKind int

const (
	// sameOnAll lines hold for each of the section's members.
	sameOnAll sectionKind = iota
	// withAlternatives has fields that change on each of the members, from or to other values.
	withAlternatives
	// againstManifest turns the manifest of a later section into that of its own members.
	againstManifest
	// wholeManifest is the new object of the largest variant.
	wholeManifest
)

// section is a part of a group's diff. A member's diff is that of the sections which have the member.
type section struct {
	kind sectionKind
	// members is nil for a section that is on all the members of the group.
	members []string
	// variants has the numbers of those that the members have.
	variants []int
	// isScattered marks fields in which nearly every member differs, as in a checksum. They set no member apart.
	isScattered bool
	lines       []fields.Line
	// restrictions has, by their number, the lines that hold for only some of the members.
	restrictions map[int]restriction
	// rarity is the size of the smallest set of members that the section sets apart.
	rarity int
}

// restriction is the variants that have one alternative.
type restriction struct {
	variantList
	// isRest is true if their members are all those whom the lines before have not named.
	isRest bool
}

// variantList is some variants by their numbers, and how many members they have.
type variantList struct {
	numbers     []int
	memberCount int
}

func (l *variantList) add(more variantList) {
	l.numbers = append(l.numbers, more.numbers...)
	l.memberCount += more.memberCount
}

// alternative is one way in which a field changes.
type alternative struct {
	variantList
	field fields.Shown
}

// changingField is one path of a group's diff.
type changingField struct {
	alternatives []alternative
	// variants lists the numbers of those that have the path.
	variants []int
	// groupSize counts all the members of the group, with those on which the field does not change.
	groupSize int
}

// isScattered reports whether nearly all the members of the group have an alternative of their own.
// One may lack the field, as does the member with whose manifest the others are compared.
func (f *changingField) isScattered() bool {
	memberCount := 0
	for _, next := range f.alternatives {
		memberCount += next.memberCount
	}
	return areScattered(len(f.alternatives), max(memberCount, f.groupSize-1))
}

func (f *changingField) add(field fields.Shown, having variantList) {
	at := slices.IndexFunc(f.alternatives, func(known alternative) bool {
		return bytes.Equal(known.field.From, field.From) && bytes.Equal(known.field.To, field.To)
	})
	if at < 0 {
		at = len(f.alternatives)
		f.alternatives = append(f.alternatives, alternative{field: field})
	}
	known := &f.alternatives[at]
	known.add(having)
	f.variants = append(f.variants, having.numbers...)
	known.field.Owner = joinOwners(known.field.Owner, field.Owner)
}

func (f *changingField) rarity() int {
	return slices.MinFunc(f.alternatives, func(a, b alternative) int { return a.memberCount - b.memberCount }).memberCount
}

// areScattered reports whether there are nearly as many different values as members.
func areScattered(valueCount, memberCount int) bool {
	return valueCount >= 3 && valueCount*4 > memberCount*3
}

// sectionsOf lays the diffs of variants out so that each field is shown once, the rarest first and the scattered last.
func sectionsOf(variants []Variant) []section {
	sections := fieldSections(variants, func(variant Variant) []fields.Shown { return variant.Fields })
	creating := slices.DeleteFunc(slices.Clone(variants), func(variant Variant) bool { return len(variant.Manifest) == 0 })
	var manifest []section
	if len(creating) > 0 {
		largest, _ := fields.Decode(creating[0].Manifest).(map[string]any)
		manifest = []section{{kind: wholeManifest, lines: fields.Marked('+', fields.Unfolded(largest))}}
		if len(creating) < len(variants) {
			manifest[0].members = membersOf(creating)
		}
		sections = append(sections, sectionsAgainst(largest, variants)...)
	}
	slices.SortStableFunc(sections, func(a, b section) int { return cmp.Compare(a.rarity, b.rarity) })
	scattered := slices.DeleteFunc(slices.Clone(sections), func(part section) bool { return !part.isScattered })
	return slices.Concat(slices.DeleteFunc(sections, func(part section) bool { return part.isScattered }), manifest, scattered)
}

func sectionsAgainst(largest map[string]any, variants []Variant) []section {
	if len(variants) == 1 {
		return nil
	}
	sections := fieldSections(variants, func(variant Variant) []fields.Shown {
		manifest, isNew := fields.Decode(variant.Manifest).(map[string]any)
		if !isNew {
			return nil
		}
		var differing []fields.Shown
		for _, difference := range fields.Compare(largest, manifest) {
			differing = append(differing, difference.Show(secret.Cover{})) // both are masked already
		}
		return differing
	})
	for i := range sections {
		sections[i].kind = againstManifest
	}
	return sections
}

// fieldSections puts together the fields that change on the same members.
func fieldSections(variants []Variant, fieldsOf func(Variant) []fields.Shown) []section {
	var keys []string
	byKey := map[string]*changingField{}
	groupSize := len(membersOf(variants))
	for number, variant := range variants {
		shown := fieldsOf(variant)
		for i, key := range fieldKeys(shown) {
			if byKey[key] == nil {
				byKey[key] = &changingField{groupSize: groupSize}
				keys = append(keys, key)
			}
			byKey[key].add(shown[i], variantList{numbers: []int{number}, memberCount: len(variant.Members)})
		}
	}
	var identities []string
	byIdentity := map[string][]*changingField{}
	for _, key := range keys {
		field := byKey[key]
		identity := strconv.AppendBool(nil, len(field.alternatives) > 1)
		identity = strconv.AppendBool(identity, field.isScattered())
		for _, number := range field.variants {
			identity = strconv.AppendInt(append(identity, ' '), int64(number), 10)
		}
		if byIdentity[string(identity)] == nil {
			identities = append(identities, string(identity))
		}
		byIdentity[string(identity)] = append(byIdentity[string(identity)], field)
	}
	sections := make([]section, len(identities))
	for i, identity := range identities {
		changing := byIdentity[identity]
		sections[i] = newSection(changing)
		if having := changing[0].variants; len(having) < len(variants) {
			sections[i].members = membersOf(pick(variants, having))
		}
	}
	return sections
}

func membersOf(variants []Variant) []string {
	var members []string
	for _, variant := range variants {
		members = append(members, variant.Members...)
	}
	slices.Sort(members)
	return slices.Compact(members)
}

func newSection(changing []*changingField) section {
	slices.SortStableFunc(changing, func(a, b *changingField) int { return cmp.Compare(a.rarity(), b.rarity()) })
	made := section{kind: sameOnAll, rarity: changing[0].rarity(), restrictions: map[int]restriction{}}
	made.variants = changing[0].variants
	made.isScattered = changing[0].isScattered()
	if len(changing[0].alternatives) > 1 {
		made.kind = withAlternatives
	}
	paths := make([]string, len(changing))
	for i, field := range changing {
		paths[i] = field.alternatives[0].field.Path
	}
	for i, place := range fields.Outline(paths) {
		made.lines = append(made.lines, place.Parents...)
		made.addAlternatives(place, changing[i].alternatives)
	}
	return made
}

// drawnAlternative is the lines of one alternative, or of several that look the same.
type drawnAlternative struct {
	variantList
	lines []fields.Line
}

// addAlternatives shows once the lines with which all alternatives begin and end, and between them those of each.
func (s *section) addAlternatives(place fields.Place, alternatives []alternative) {
	if len(alternatives) == 1 {
		s.lines = append(s.lines, place.Lines(alternatives[0].field)...)
		return
	}
	drawn := drawAlternatives(place, alternatives)
	largest := drawn[len(drawn)-1].lines
	head := len(largest)
	for _, next := range drawn {
		head = min(head, sharedCount(largest, next.lines))
	}
	tail := len(largest) - head
	for _, next := range drawn {
		tail = min(tail, sharedCount(reversed(largest[head:]), reversed(next.lines[head:])))
	}
	firstLine := len(s.lines)
	s.lines = append(s.lines, largest[:head]...)
	isEachNamed := true
	for i, next := range drawn {
		own := next.lines[head : len(next.lines)-tail]
		for _, line := range own {
			s.restrictions[len(s.lines)] = restriction{variantList: next.variantList, isRest: isEachNamed && i == len(drawn)-1}
			s.lines = append(s.lines, line)
		}
		isEachNamed = isEachNamed && len(own) > 0
	}
	s.lines = append(s.lines, largest[len(largest)-tail:]...)
	if len(drawn) < len(alternatives) {
		first := &s.lines[firstLine]
		first.Comment = printable.Join("; ", first.Comment, "the clusters also differ in lines that do not change")
	}
}

// drawAlternatives returns the rarest first.
func drawAlternatives(place fields.Place, alternatives []alternative) []drawnAlternative {
	var drawn []drawnAlternative
	positions := map[string]int{}
	for _, next := range alternatives {
		lines := place.Lines(next.field)
		var text strings.Builder
		for _, line := range lines {
			text.WriteString(line.String() + "\n")
		}
		if _, isKnown := positions[text.String()]; !isKnown {
			positions[text.String()] = len(drawn)
			drawn = append(drawn, drawnAlternative{lines: lines})
		}
		drawn[positions[text.String()]].add(next.variantList)
	}
	slices.SortStableFunc(drawn, func(a, b drawnAlternative) int { return cmp.Compare(a.memberCount, b.memberCount) })
	return drawn
}

// sharedCount returns with how many equal lines two lists begin.
func sharedCount(a, b []fields.Line) int {
	count := 0
	for count < min(len(a), len(b)) && a[count].String() == b[count].String() {
		count++
	}
	return count
}

func reversed(lines []fields.Line) []fields.Line {
	lines = slices.Clone(lines)
	slices.Reverse(lines)
	return lines
}

// lineCounts is the size of a diff.
type lineCounts struct{ added, removed int }

func countLines(sections []section) lineCounts {
	var counts lineCounts
	for _, part := range sections {
		for _, line := range part.lines {
			switch line.Mark {
			case '+':
				counts.added++
			case '-':
				counts.removed++
			}
		}
	}
	return counts
}

// String leaves out a count of zero.
func (c lineCounts) String() string {
	var parts []string
	if c.added > 0 {
		parts = append(parts, "+"+strconv.Itoa(c.added))
	}
	if c.removed > 0 {
		parts = append(parts, "-"+strconv.Itoa(c.removed))
	}
	return strings.Join(parts, " ")
}
