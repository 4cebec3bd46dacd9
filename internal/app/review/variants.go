package review

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"index/suffixarray"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/base/variables"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile"
)

// Variant is one diff of a group, with the members that have it once their own variables are put in.
type Variant struct {
	Members []string
	Fields  []fields.Shown
	// Manifest is the object, if it is new. It is empty otherwise.
	Manifest json.RawMessage
	// Reason says why the change is blocked, and is empty for one that is not.
	Reason string

	hiddenID string
	// before and after are the whole object on one of the members.
	before, after json.RawMessage
}

// NewManifest returns the object of a change that makes a new one, or nothing. A replace does where it takes another's place.
func NewManifest(change *reconcile.Change) json.RawMessage {
	action := cmp.Or(change.Held, change.Action)
	before, after := change.JSON(change.Members[0])
	if len(before) > 0 || action != reconcile.Create && action != reconcile.Replace {
		return nil
	}
	return after
}

// variantOf returns a change as it is, without members.
func variantOf(change *reconcile.Change) Variant {
	variant := Variant{Manifest: NewManifest(change), hiddenID: change.HiddenID}
	variant.before, variant.after = change.JSON(change.Members[0])
	for _, field := range change.Fields {
		variant.Fields = append(variant.Fields, fields.Shown(field))
	}
	if change.Action == reconcile.Blocked {
		variant.Reason = change.Reason
	}
	return variant
}

// sample is the members of one change that have the same values for all the variables that may be in it.
type sample struct {
	change    *reconcile.Change
	members   []string
	variables variableSet
}

// variablesFunc returns a member's variables in the bundle of a change.
type variablesFunc func(change *reconcile.Change, member string) variableSet

// findVariants returns the variants of several changes, the largest first, and each member's values for the variables in them.
func findVariants(changes []*reconcile.Change, variablesOf variablesFunc) ([]Variant, map[string]variableSet) {
	samples := takeSamples(changes, variablesOf)
	trees := map[*reconcile.Change][]any{}
	g := &generaliser{used: sets.New[string]()}
	for _, change := range changes {
		trees[change] = treeOf(variantOf(change))
		g.changesTypes = g.changesTypes || changesType(trees[change])
	}
	holdings := make([]holding, len(samples))
	for i, next := range samples {
		holdings[i] = holding{value: trees[next.change], variables: next.variables, memberCount: len(next.members)}
	}
	results := g.generalise(holdings)

	type identity struct {
		class    int
		hiddenID string
	}
	var variants []Variant
	positions := map[identity]int{}
	values := map[string]variableSet{}
	for i, next := range samples {
		maps.DeleteFunc(next.variables, func(name string, _ fleet.Variable) bool { return !g.used.Has(name) })
		id := identity{class: results[i].class, hiddenID: next.change.HiddenID}
		if _, isKnown := positions[id]; !isKnown {
			positions[id] = len(variants)
			variants = append(variants, variantFrom(results[i].value, next))
		}
		variant := &variants[positions[id]]
		variant.Members = append(variant.Members, next.members...)
		addOwners(variant, next)
		for _, member := range next.members {
			if len(next.variables) > 0 {
				values[member] = next.variables
			}
		}
	}
	return sortVariants(variants), values
}

func sortVariants(variants []Variant) []Variant {
	for i := range variants {
		slices.Sort(variants[i].Members)
		variants[i].Members = slices.Compact(variants[i].Members)
	}
	slices.SortStableFunc(variants, func(a, b Variant) int {
		return cmp.Or(cmp.Compare(len(b.Members), len(a.Members)), strings.Compare(a.Members[0], b.Members[0]))
	})
	return variants
}

// takeSamples keeps of each member's variables those that could account for a difference.
func takeSamples(changes []*reconcile.Change, variablesOf variablesFunc) []sample {
	var all []sample
	texts := map[*reconcile.Change][]byte{}
	isIn := map[*reconcile.Change]func([]byte) bool{}
	for _, change := range changes {
		texts[change] = slices.Concat(kube.JSON(change.Fields), NewManifest(change), kube.JSON(change.Reason))
		isIn[change] = searcher(texts[change], len(change.Members))
		for _, member := range change.Members {
			all = append(all, sample{change: change, members: []string{member}, variables: variablesOf(change, member)})
		}
	}
	usable := usableNames(all, texts)
	type identity struct {
		change    *reconcile.Change
		variables string
	}
	var samples []sample
	positions := map[identity]int{}
	for _, next := range all {
		maps.DeleteFunc(next.variables, func(name string, value fleet.Variable) bool {
			encoded := kube.JSON(value.Text)
			return !usable.Has(name) || value.Text == "" || !isIn[next.change](encoded[1:len(encoded)-1])
		})
		id := identity{change: next.change, variables: fmt.Sprintf("%#v", next.variables)}
		if at, isKnown := positions[id]; isKnown {
			samples[at].members = append(samples[at].members, next.members...)
		} else {
			positions[id] = len(samples)
			samples = append(samples, next)
		}
	}
	return samples
}

// searcher returns what reports whether a text contains another. It makes an index if many members will search the text.
func searcher(text []byte, memberCount int) func(part []byte) bool {
	const minMembersForIndex = 20
	if memberCount < minMembersForIndex {
		return func(part []byte) bool { return bytes.Contains(text, part) }
	}
	index := suffixarray.New(text)
	return func(part []byte) bool { return len(index.Lookup(part, 1)) > 0 }
}

// usableNames returns the variables that differ between members. It leaves out one whose reference
// stands in a change as plain text, since a reader could not tell the two apart.
func usableNames(samples []sample, texts map[*reconcile.Change][]byte) sets.Set[string] {
	first := variableSet{}
	usable := sets.New[string]()
	for _, next := range samples {
		for name, value := range next.variables {
			if known, isKnown := first[name]; !isKnown {
				first[name] = value
			} else if known != value {
				usable.Insert(name)
			}
		}
	}
	for name := range usable {
		for _, text := range texts {
			if !variables.IsName(name) || bytes.Contains(text, []byte(reference(name))) {
				usable.Delete(name)
			}
		}
	}
	return usable
}

// The parts of a tree are lists and not mappings, so that no name of a part is taken for a variable.
const (
	fieldsPart = iota
	manifestPart
	reasonPart
)

// treeOf gives all that a variant shows as one value.
func treeOf(variant Variant) []any {
	byKey := make(map[string]any, len(variant.Fields))
	for i, key := range fieldKeys(variant.Fields) {
		byKey[key] = []any{fields.Decode(variant.Fields[i].From), fields.Decode(variant.Fields[i].To)}
	}
	return []any{fieldsPart: byKey, manifestPart: fields.Decode(variant.Manifest), reasonPart: variant.Reason}
}

// changesType reports whether a field of a tree has a number or a boolean on one side, and the same as text on the other.
func changesType(tree []any) bool {
	byKey, _ := tree[fieldsPart].(map[string]any)
	for _, field := range byKey {
		sides, _ := field.([]any)
		from := scalarsIn(sides[0])
		to := scalarsIn(sides[1])
		if spellsAny(from, to) || spellsAny(to, from) {
			return true
		}
	}
	return false
}

// spellsAny reports whether one of some scalars is the text of a number or a boolean among others.
func spellsAny(scalars, others []any) bool {
	known := sets.New(scalars...)
	return slices.ContainsFunc(others, func(other any) bool { return isTyped(other) && known.Has(fmt.Sprint(other)) })
}

func scalarsIn(value any) []any {
	var children []any
	switch value := value.(type) {
	case map[string]any:
		children = slices.Collect(maps.Values(value))
	case []any:
		children = value
	default:
		return []any{value}
	}
	var scalars []any
	for _, next := range children {
		scalars = append(scalars, scalarsIn(next)...)
	}
	return scalars
}

// repeatMark ends the key of a field whose path has come before, as it may where the path is masked.
const repeatMark = "\x00"

// fieldKeys returns a key of its own for each field.
func fieldKeys(shown []fields.Shown) []string {
	keys := make([]string, len(shown))
	counts := make(map[string]int, len(shown))
	for i, field := range shown {
		keys[i] = field.Path + strings.Repeat(repeatMark, counts[field.Path])
		counts[field.Path]++
	}
	return keys
}

// variantFrom is the reverse of treeOf. The fields are in the order of the sample's change, and have no owners yet.
func variantFrom(tree any, from sample) Variant {
	variant := variantOf(from.change)
	parts, _ := tree.([]any)
	byKey, _ := parts[fieldsPart].(map[string]any)
	expand := expander(from.variables)
	generalKeys := map[string]string{}
	for key := range byKey {
		generalKeys[expand.Replace(key)] = key
	}
	for i, key := range fieldKeys(variant.Fields) {
		sides, _ := byKey[generalKeys[key]].([]any)
		path := strings.TrimRight(generalKeys[key], repeatMark)
		variant.Fields[i] = fields.Shown{Path: path, From: encode(sides[0]), To: encode(sides[1])}
	}
	variant.Manifest = encode(parts[manifestPart])
	variant.Reason, _ = parts[reasonPart].(string)
	return variant
}

func encode(value any) json.RawMessage {
	if value == nil {
		return nil
	}
	return kube.JSON(value)
}

// addOwners adds to a variant's fields the managers that lose them on the members of a sample.
func addOwners(variant *Variant, from sample) {
	owners := map[string]string{}
	for _, field := range from.change.Fields {
		if field.Owner != "" {
			owners[field.Path] = field.Owner
		}
	}
	if len(owners) == 0 {
		return
	}
	expand := expander(from.variables)
	for i, field := range variant.Fields {
		variant.Fields[i].Owner = joinOwners(field.Owner, owners[expand.Replace(field.Path)])
	}
}

func joinOwners(known, more string) string {
	if known == "" || more == "" {
		return known + more
	}
	return strings.Join(distinct.Append(strings.Split(known, ", "), strings.Split(more, ", ")...), ", ")
}
