package review

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/fleet"
)

// maxGuessers is from how many members' values templates are guessed at a time. Each guess is tried on all members.
const maxGuessers = 8

// holding is what some members with the same variables have at one place of a tree of decoded JSON.
type holding struct {
	value       any
	variables   variableSet
	memberCount int
}

// countMembers adds up the members of the holdings at some indexes.
func countMembers(holdings []holding, indexes []int) int {
	count := 0
	for _, i := range indexes {
		count += holdings[i].memberCount
	}
	return count
}

// generalised is a holding with variables in place of the member's own values.
type generalised struct {
	value any
	// class is the same for equal values at one place.
	class int
}

// generaliser finds the variables that account for how members differ. It puts one in only where the values differ,
// and only for a member whose own value it gives back exactly.
type generaliser struct {
	// used names the variables that have been put in.
	used sets.Set[string]
	// changesTypes is true if a change turns a text into the number or boolean that it spells, or the reverse.
	changesTypes bool
}

// generalise returns a result for each holding of one place.
func (g *generaliser) generalise(holdings []holding) []generalised {
	results := make([]generalised, len(holdings))
	if areEqual(holdings) {
		for i := range results {
			results[i].value = holdings[0].value
		}
		return results
	}
	var mappings, lists, scalars []int
	for i, held := range holdings {
		switch held.value.(type) {
		case map[string]any:
			mappings = append(mappings, i)
		case []any:
			lists = append(lists, i)
		default:
			scalars = append(scalars, i)
		}
	}
	byShape := [][]generalised{
		g.mappings(pick(holdings, mappings)), g.lists(pick(holdings, lists)), g.scalars(pick(holdings, scalars)),
	}
	for shape, indexes := range [][]int{mappings, lists, scalars} {
		for k, i := range indexes {
			results[i] = byShape[shape][k]
			results[i].class += shape * len(holdings)
		}
	}
	return results
}

// areEqual compares neighbours, which is quick because those of one change share their values.
func areEqual(holdings []holding) bool {
	for i := 1; i < len(holdings); i++ {
		if !reflect.DeepEqual(holdings[i-1].value, holdings[i].value) {
			return false
		}
	}
	return true
}

func pick[T any](all []T, indexes []int) []T {
	picked := make([]T, len(indexes))
	for k, i := range indexes {
		picked[k] = all[i]
	}
	return picked
}

// child is an entry of a mapping or an item of a list. Those of different members that have the same slot are compared.
type child struct {
	slot  string
	value any
}

func (g *generaliser) mappings(holdings []holding) []generalised {
	slots := g.keys(holdings)
	children := make([][]child, len(holdings))
	for i, held := range holdings {
		mapping, _ := held.value.(map[string]any)
		for key, value := range mapping {
			slot, hasVariable := slots[i][key]
			if !hasVariable {
				slot = key
			}
			children[i] = append(children[i], child{slot: slot, value: value})
		}
		slices.SortFunc(children[i], func(a, b child) int { return strings.Compare(a.slot, b.slot) })
	}
	return g.parents(holdings, children, func(children []child) any {
		mapping := make(map[string]any, len(children))
		for _, entry := range children {
			mapping[entry.slot] = entry.value
		}
		return mapping
	})
}

// keys returns, for each mapping, the keys that have a variable in them.
// A key gets the template that most members' keys fit, if those are more than have the key itself.
func (g *generaliser) keys(holdings []holding) []map[string]string {
	holderCounts := map[string]int{}
	total := 0
	for _, held := range holdings {
		total += held.memberCount
		mapping, _ := held.value.(map[string]any)
		for key := range mapping {
			holderCounts[key] += held.memberCount
		}
	}
	guesses := make([]map[string][]template, len(holdings))
	fitCounts := map[string]int{}
	for i, held := range holdings {
		guesses[i] = map[string][]template{}
		mapping, _ := held.value.(map[string]any)
		for key := range mapping {
			if holderCounts[key] == total || len(held.variables) == 0 {
				continue
			}
			guesses[i][key] = templatesFor(key, held.variables)
			for _, guess := range guesses[i][key] {
				fitCounts[guess.String()] += held.memberCount
			}
		}
	}
	slots := make([]map[string]string, len(holdings))
	for i := range holdings {
		slots[i] = g.chooseTemplates(guesses[i], fitCounts, holderCounts)
	}
	return slots
}

// chooseTemplates returns, by key, the guess that most members fit, if those are more than hold the key.
func (g *generaliser) chooseTemplates(guesses map[string][]template, fitCounts, holderCounts map[string]int) map[string]string {
	chosen := map[string]string{}
	for key, templates := range guesses {
		if len(templates) == 0 {
			continue
		}
		best := slices.MaxFunc(templates, func(a, b template) int { return fitCounts[a.String()] - fitCounts[b.String()] })
		if fitCounts[best.String()] > holderCounts[key] {
			chosen[key] = best.String()
			g.used.Insert(best.names()...)
		}
	}
	return chosen
}

// lists compares items by their name where most lists have that name, and the others by their order.
func (g *generaliser) lists(holdings []holding) []generalised {
	holderCounts := map[string]int{}
	for _, held := range holdings {
		list, _ := held.value.([]any)
		for _, item := range list {
			holderCounts[nameOf(item)]++
		}
	}
	children := make([][]child, len(holdings))
	for i, held := range holdings {
		list, _ := held.value.([]any)
		earlierCounts := map[string]int{}
		for _, item := range list {
			name := nameOf(item)
			if holderCounts[name]*2 <= len(holdings) {
				name = ""
			}
			children[i] = append(children[i], child{slot: strconv.Itoa(earlierCounts[name]) + " " + name, value: item})
			earlierCounts[name]++
		}
	}
	return g.parents(holdings, children, func(children []child) any {
		list := make([]any, len(children))
		for i, item := range children {
			list[i] = item.value
		}
		return list
	})
}

func nameOf(item any) string {
	mapping, _ := item.(map[string]any)
	name, _ := mapping["name"].(string)
	return name
}

// parents generalises the children of each slot together, and then builds one value for each class of parent.
func (g *generaliser) parents(holdings []holding, children [][]child, build func([]child) any) []generalised {
	bySlot := map[string][]holding{}
	for i, held := range holdings {
		for _, entry := range children[i] {
			held.value = entry.value
			bySlot[entry.slot] = append(bySlot[entry.slot], held)
		}
	}
	queues := make(map[string][]generalised, len(bySlot))
	for slot, slotHoldings := range bySlot {
		queues[slot] = g.generalise(slotHoldings)
	}
	results := make([]generalised, len(holdings))
	bySignature := map[string]generalised{}
	for i := range holdings {
		var signature []byte
		for k, entry := range children[i] {
			result := queues[entry.slot][0]
			queues[entry.slot] = queues[entry.slot][1:]
			children[i][k].value = result.value
			signature = fmt.Appendf(signature, "%d:%s%+d,", len(entry.slot), entry.slot, result.class)
		}
		if _, isKnown := bySignature[string(signature)]; !isKnown {
			bySignature[string(signature)] = generalised{value: build(children[i]), class: len(bySignature)}
		}
		results[i] = bySignature[string(signature)]
	}
	return results
}

// scalars takes the largest set of members that one template or one plain value accounts for, and goes on with the rest.
func (g *generaliser) scalars(holdings []holding) []generalised {
	if g.changesTypes || slices.ContainsFunc(holdings, func(held holding) bool { return isTyped(held.value) }) {
		holdings = withTypesKeptApart(holdings)
	}
	results := make([]generalised, len(holdings))
	open := make([]int, len(holdings))
	for i, held := range holdings {
		results[i].value = held.value
		open[i] = i
	}
	for {
		best, fitting := bestTemplate(holdings, open)
		if best == nil {
			break
		}
		settled := mostCommonValue(holdings, open)
		if explainsMore(holdings, fitting, settled) {
			settled = fitting
			g.used.Insert(best.names()...)
			text := best.String()
			for _, i := range fitting {
				results[i].value = text
			}
		}
		isSettled := sets.New(settled...).Has
		open = slices.DeleteFunc(open, isSettled)
	}
	classes := map[any]int{}
	for i, result := range results {
		if _, isKnown := classes[result.value]; !isKnown {
			classes[result.value] = len(classes)
		}
		results[i].class = classes[result.value]
	}
	return results
}

// isTyped reports whether a scalar is a number or a boolean.
func isTyped(scalar any) bool {
	_, isText := scalar.(string)
	return !isText && scalar != nil
}

// withTypesKeptApart lets no number or boolean variable stand for a whole text, so that "2" does not look the same as 2.
func withTypesKeptApart(holdings []holding) []holding {
	holdings = slices.Clone(holdings)
	for i, held := range holdings {
		holdings[i].variables = maps.Clone(held.variables)
		maps.DeleteFunc(holdings[i].variables, func(_ string, variable fleet.Variable) bool {
			return variable.Typed && held.value == variable.Text
		})
	}
	return holdings
}

// explainsMore reports whether the members that fit a template outweigh those with one plain value. A variable may equal
// a value by accident, so the template must give that value on most of its members, or fit far more.
func explainsMore(holdings []holding, fitting, plain []int) bool {
	const farMore = 3
	fitCount := countMembers(holdings, fitting)
	plainCount := countMembers(holdings, plain)
	bothCount := countMembers(holdings, sets.New(fitting...).Intersection(sets.New(plain...)).UnsortedList())
	return fitCount > plainCount && (bothCount*2 > plainCount || fitCount >= farMore*plainCount)
}

// bestTemplate returns the template that gives most of the open holdings, and those. It must give two different values.
func bestTemplate(holdings []holding, open []int) (best template, fitting []int) {
	guessers := distinctHolders(holdings, open)
	step := max(1, len(guessers)/maxGuessers)
	for k := 0; k < len(guessers) && len(fitting) < len(open); k += step {
		guesser := holdings[guessers[k]]
		for _, guess := range templatesFor(guesser.value, guesser.variables) {
			misfits := func(i int) bool { return !guess.gives(holdings[i].value, holdings[i].variables) }
			fits := slices.DeleteFunc(slices.Clone(open), misfits)
			givesAnother := slices.ContainsFunc(fits, func(i int) bool { return holdings[i].value != guesser.value })
			if givesAnother && countMembers(holdings, fits) > countMembers(holdings, fitting) {
				best = guess
				fitting = fits
			}
		}
	}
	return best, fitting
}

// distinctHolders returns the first and the last holder of each value, since one of them may have it by accident.
func distinctHolders(holdings []holding, open []int) []int {
	holders := sets.New[int]()
	for _, indexes := range byValue(holdings, open) {
		holders.Insert(indexes[0], indexes[len(indexes)-1])
	}
	return sets.List(holders)
}

func mostCommonValue(holdings []holding, open []int) []int {
	classes := slices.Collect(maps.Values(byValue(holdings, open)))
	return slices.MaxFunc(classes, func(a, b []int) int {
		return cmp.Or(countMembers(holdings, a)-countMembers(holdings, b), b[0]-a[0])
	})
}

func byValue(holdings []holding, open []int) map[any][]int {
	indexes := map[any][]int{}
	for _, i := range open {
		indexes[holdings[i].value] = append(indexes[holdings[i].value], i)
	}
	return indexes
}
