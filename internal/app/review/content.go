package review

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/internal/base/roster"
	"fleetdeck/reconcile"
)

// content is what a group shows. It holds no change, so a later plan with the same changes can share it.
type content struct {
	// variants are the largest first. The only one of a group has no Members, since it is on all of them.
	variants []Variant
	// values has, by member, the variables that the variants refer to.
	values map[string]variableSet

	sections      func() []section
	mainVariants  func() [][]string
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
	c.mainVariants = sync.OnceValue(func() [][]string { return mainVariantsOf(variants, c.sections()) })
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

// variableValues is one variable of a group, with its values.
type variableValues struct {
	name string
	// values are the most common first.
	values []heldValue
}

type heldValue struct {
	text    string
	members []string
}

// odd returns the values that a few members have where many have another.
func (v variableValues) odd() []heldValue {
	const minMajority = 3
	return slices.DeleteFunc(slices.Clone(v.values), func(value heldValue) bool {
		return len(value.members) > roster.MaxListed || len(value.members)*minMajority > len(v.values[0].members)
	})
}

// variablesOn returns the variables that some members have, by name.
func (c *content) variablesOn(members []string) []variableValues {
	if len(c.values) == 0 {
		return nil
	}
	holders := map[string]map[string][]string{}
	for _, member := range members {
		for name, value := range c.values[member] {
			if holders[name] == nil {
				holders[name] = map[string][]string{}
			}
			holders[name][value.Text] = append(holders[name][value.Text], member)
		}
	}
	var all []variableValues
	for _, name := range slices.Sorted(maps.Keys(holders)) {
		variable := variableValues{name: name}
		for _, text := range slices.Sorted(maps.Keys(holders[name])) {
			variable.values = append(variable.values, heldValue{text: text, members: holders[name][text]})
		}
		slices.SortStableFunc(variable.values, func(a, b heldValue) int { return len(b.members) - len(a.members) })
		all = append(all, variable)
	}
	return all
}
