package review

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/reconcile"
)

// content is what a group shows. It holds no change, so a later plan with the same changes can share it.
type content struct {
	// variants are the largest first. The only one of a group has no Members, since it is on all of them.
	variants []Variant
	// values has, by member, the variables that the variants refer to.
	values map[string]variableSet

	sections      func() []section
	schemaChanges func() []schemaChange
	size          func() lineCounts
	// alone has, for each of several variants, its content without the others.
	alone []func() *content
}

func newContent(changes []*reconcile.Change, variablesOf variablesFunc) *content {
	if len(changes) == 1 {
		return contentFrom([]Variant{variantOf(changes[0])}, nil)
	}
	return contentFrom(findVariants(changes, variablesOf))
}

func contentFrom(variants []Variant, values map[string]variableSet) *content {
	c := &content{variants: variants, values: values}
	if len(variants) == 1 {
		variants[0].Members = nil
	} else {
		for _, variant := range variants {
			c.alone = append(c.alone, sync.OnceValue(func() *content { return contentFrom([]Variant{variant}, values) }))
		}
	}
	c.sections = sync.OnceValue(func() []section { return sectionsOf(variants) })
	c.schemaChanges = sync.OnceValue(func() []schemaChange { return schemaChangesOf(variants) })
	c.size = sync.OnceValue(func() lineCounts { return countLines(c.sections()) })
	return c
}

// only returns the content for some members.
func (c *content) only(members []string) *content {
	if len(c.variants) == 1 {
		return c
	}
	chosen := sets.New(members...)
	var variants []Variant
	last := 0
	for number, variant := range c.variants {
		variant.Members = slices.DeleteFunc(slices.Clone(variant.Members), func(name string) bool { return !chosen.Has(name) })
		if len(variant.Members) > 0 {
			variants = append(variants, variant)
			last = number
		}
	}
	if len(variants) == 1 {
		return c.alone[last]()
	}
	return contentFrom(sortVariants(variants), c.values)
}

// valueCount is a value of a variable, and how many members have it.
type valueCount struct {
	text  string
	count int
}

// valuesOf returns the values of each variable on some members, the most common first.
func (c *content) valuesOf(members []string) map[string][]valueCount {
	if len(c.values) == 0 {
		return nil
	}
	counts := map[string]map[string]int{}
	for _, member := range members {
		for name, value := range c.values[member] {
			if counts[name] == nil {
				counts[name] = map[string]int{}
			}
			counts[name][value.Text]++
		}
	}
	values := map[string][]valueCount{}
	for name, byText := range counts {
		for _, text := range slices.Sorted(maps.Keys(byText)) {
			values[name] = append(values[name], valueCount{text: text, count: byText[text]})
		}
		slices.SortStableFunc(values[name], func(a, b valueCount) int { return cmp.Compare(b.count, a.count) })
	}
	return values
}
