// Package roster describes a set of names briefly, by what they have in common, as in "env=prod, all 150 but prod-ap-2".
package roster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"fleetdeck/internal/base/printable"
)

const (
	// MaxListed is the size up to which a set is given by its names.
	MaxListed = 5
	// maxExceptions is how many names a description may take away from a rule or add to it.
	maxExceptions = 3
	// maxAlternatives is how many traits a rule may join with "or".
	maxAlternatives = 3
	// maxExamples is how many names stand for a set that no rule describes.
	maxExamples = 3
)

// Trait is something that several entries may share. An entry has at most one trait with each key.
type Trait struct {
	// Key ranks the trait: of two that describe a set equally well, that whose key came first is used.
	Key string
	// Text is how the trait is shown, such as "env=prod" or "v1.34".
	Text string
}

// Entry is a name with its traits.
type Entry struct {
	Name   string
	Traits []Trait
}

// Roster holds all the names that there are. It is not changed once it is made. A nil roster knows no names.
type Roster struct {
	names   []string
	traits  map[string][]Trait
	holders map[Trait][]string
	// rank puts the traits of the entries, in their order, before the starts of names.
	rank map[string]int
}

// New returns the roster of some entries. The start of a name, as in "prod-eu-*", is a trait too.
func New(entries []Entry) *Roster {
	r := &Roster{traits: map[string][]Trait{}, holders: map[Trait][]string{}, rank: map[string]int{}}
	for _, entry := range entries {
		r.names = append(r.names, entry.Name)
		r.addTraits(entry.Name, entry.Traits)
	}
	for _, entry := range entries {
		r.addTraits(entry.Name, prefixesOf(entry.Name))
	}
	return r
}

func (r *Roster) addTraits(name string, traits []Trait) {
	r.traits[name] = append(r.traits[name], traits...)
	for _, trait := range traits {
		r.holders[trait] = append(r.holders[trait], name)
		if _, isRanked := r.rank[trait.Key]; !isRanked {
			r.rank[trait.Key] = len(r.rank)
		}
	}
}

func prefixesOf(name string) []Trait {
	var prefixes []Trait
	for i, character := range name {
		if strings.ContainsRune("-_./:", character) {
			prefixes = append(prefixes, Trait{Key: strings.Repeat("*", len(prefixes)+1), Text: name[:i+1] + "*"})
		}
	}
	return prefixes
}

// Describe words a set of names. A small set is listed. Where no rule fits a large one, its first names stand for it.
func (r *Roster) Describe(names []string) string {
	if text, isExact := r.describe(names); isExact {
		return text
	}
	examples := printable.FirstFew(names, maxExamples)
	if shared := r.Shared(names); shared != "" {
		return examples + ", all with " + shared
	}
	return examples
}

// DescribeExactly is Describe for a reader who cannot ask for the names: where no rule fits, it lists them all.
func (r *Roster) DescribeExactly(names []string) string {
	if text, isExact := r.describe(names); isExact {
		return text
	}
	return strings.Join(names, ", ")
}

func (r *Roster) describe(names []string) (text string, isExact bool) {
	if len(names) <= MaxListed {
		return strings.Join(names, ", "), true
	}
	if r == nil {
		return "", false
	}
	set := r.newSet(names)
	var best *rule
	for _, candidate := range r.rulesFor(set) {
		if candidate.fits(set) && candidate.isShorterThan(best, set) {
			best = &candidate
		}
	}
	if best == nil {
		return "", false
	}
	return best.describe(set), true
}

// Shared returns a few words that are true of all the names and of as few others as possible, such as "v1.34".
// It is empty if nothing sets them apart from the whole roster.
func (r *Roster) Shared(names []string) string {
	if r == nil {
		return ""
	}
	set := r.newSet(names)
	var best *rule
	for _, candidate := range r.rulesFor(set) {
		if candidate.matched == len(names) && candidate.isShorterThan(best, set) {
			best = &candidate
		}
	}
	if best == nil {
		return ""
	}
	return best.text
}

// nameSet is a set to describe.
type nameSet struct {
	names []string
	has   map[string]bool
	// counts says how many of the names have each trait.
	counts map[Trait]int
}

func (r *Roster) newSet(names []string) nameSet {
	set := nameSet{names: names, has: make(map[string]bool, len(names)), counts: map[Trait]int{}}
	for _, name := range names {
		set.has[name] = true
		for _, trait := range r.traits[name] {
			set.counts[trait]++
		}
	}
	return set
}

// rulesFor returns the rules that may describe a set, the plainest first.
func (r *Roster) rulesFor(set nameSet) []rule {
	traits := slices.SortedFunc(maps.Keys(set.counts), func(a, b Trait) int {
		return cmp.Or(cmp.Compare(r.rank[a.Key], r.rank[b.Key]), strings.Compare(a.Text, b.Text))
	})
	rules := []rule{newRule("", 0, r.names, set)}
	var widespread []Trait
	for _, trait := range traits {
		isWidespread := len(set.names)-set.counts[trait] <= maxExceptions && len(r.holders[trait]) < len(r.names)
		hasSameHolders := func(earlier Trait) bool { return slices.Equal(r.holders[earlier], r.holders[trait]) }
		if isWidespread && !slices.ContainsFunc(widespread, hasSameHolders) {
			widespread = append(widespread, trait)
			rules = append(rules, newRule(trait.Text, 1, r.holders[trait], set))
		}
	}
	for i, first := range widespread {
		for _, second := range widespread[i+1:] {
			lacksSecond := func(name string) bool { return !slices.Contains(r.traits[name], second) }
			both := slices.DeleteFunc(slices.Clone(r.holders[first]), lacksSecond)
			rules = append(rules, newRule(first.Text+" and "+second.Text, 2, both, set))
		}
	}
	if rules[0].fits(set) { // a rule for the many would hide the few that are left out
		return rules
	}
	for tolerance := range maxExceptions + 1 {
		nearlyWhole := slices.DeleteFunc(slices.Clone(traits), func(trait Trait) bool {
			return set.counts[trait] < 2 || len(r.holders[trait])-set.counts[trait] > min(tolerance, set.counts[trait]-1)
		})
		rules = append(rules, r.alternatives(nearlyWhole, set)...)
	}
	return rules
}

// alternatives returns rules such as "v1.24 or env=dev", from traits whose holders are nearly all in the set.
// Each adds to the one before it the trait that accounts for most of the names that are left.
func (r *Roster) alternatives(traits []Trait, set nameSet) []rule {
	var rules []rule
	var texts, holders []string
	isHolder := map[string]bool{}
	for len(texts) < maxAlternatives {
		var best Trait
		var bestGain []string
		for _, trait := range traits {
			gain := slices.DeleteFunc(slices.Clone(r.holders[trait]), func(name string) bool { return isHolder[name] })
			if len(gain) > len(bestGain) {
				best = trait
				bestGain = gain
			}
		}
		if len(bestGain) == 0 {
			break
		}
		for _, name := range bestGain {
			isHolder[name] = true
		}
		texts = append(texts, best.Text)
		slices.Sort(texts)
		holders = slices.Concat(holders, bestGain)
		rules = append(rules, newRule(strings.Join(texts, " or "), len(texts), holders, set))
	}
	return rules
}

// rule is a condition on traits, held against one set.
type rule struct {
	// text is empty for the rule that all names meet.
	text       string
	traitCount int
	// holders meet the rule, and matched counts those of them that are in the set.
	holders []string
	matched int
}

func newRule(text string, traitCount int, holders []string, set nameSet) rule {
	made := rule{text: text, traitCount: traitCount, holders: holders}
	for _, name := range holders {
		if set.has[name] {
			made.matched++
		}
	}
	return made
}

// exceptionCount counts the names that meet the rule and are not in the set, and the reverse.
func (r rule) exceptionCount(set nameSet) int { return len(r.holders) + len(set.names) - 2*r.matched }

// fits reports whether the rule describes a set with few enough exceptions. The rule "all" may have up to MaxListed.
func (r rule) fits(set nameSet) bool {
	if r.text == "" {
		return r.exceptionCount(set) <= MaxListed
	}
	return r.exceptionCount(set) <= maxExceptions
}

// cost is how much there is to read. An exception weighs more than a trait.
func (r rule) cost(set nameSet) int { return 2*r.exceptionCount(set) + r.traitCount }

// isShorterThan reports whether the rule describes a set at less cost than another, which may be nil.
func (r rule) isShorterThan(other *rule, set nameSet) bool {
	return other == nil || r.cost(set) < other.cost(set)
}

func (r rule) describe(set nameSet) string {
	text := printable.Join(", ", r.text, fmt.Sprintf("all %d", len(r.holders)))
	if r.exceptionCount(set) == 0 {
		return text
	}
	holds := map[string]bool{}
	var lacking []string
	for _, name := range r.holders {
		holds[name] = true
		if !set.has[name] {
			lacking = append(lacking, name)
		}
	}
	if len(lacking) > 0 {
		text += " but " + strings.Join(lacking, ", ")
	}
	if extra := slices.DeleteFunc(slices.Clone(set.names), func(name string) bool { return holds[name] }); len(extra) > 0 {
		text += "; also " + strings.Join(extra, ", ")
	}
	return text
}
