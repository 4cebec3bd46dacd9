package review

import (
	"fmt"
	"slices"
	"strings"

	"fleetdeck/fleet"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile"
)

// Filter narrows groups by words such as "field:image", "!action:create" and "cluster:prod-*". It ignores case.
// Its zero value is ready for use, by one goroutine.
type Filter struct {
	// Mistake says why the last text lists nothing: it leaves out a cluster or an action that does not exist.
	Mistake string

	terms []term
	// texts holds, by its ID, what has been searched of a change.
	texts map[string]changeText
}

// term is one word of a filter.
type term struct {
	// key is what stands before the colon, or empty for a plain word.
	key, wanted string
	isNegated   bool
	// pattern is wanted as a glob for the names of members.
	pattern fleet.Selector
}

// changeText has the paths and the values of a change, one to a line and in lower case.
type changeText struct{ paths, values string }

var termKeys = []string{"field", "value", "action", "kind", "bundle", "cluster", "member"}

var actionNames = []string{"create", "update", "replace", "delete", "blocked", "hand-edit"}

// Apply returns the groups with the changes and members that meet every word of a text.
func (f *Filter) Apply(text string, groups []*Group, members *fleet.Snapshot) []*Group {
	f.terms = parseTerms(text)
	f.Mistake = f.findMistake(members)
	if f.Mistake != "" {
		return nil
	}
	if len(f.terms) == 0 {
		f.texts = nil
		return groups
	}
	var matching []*Group
	for _, group := range groups {
		changes := slices.DeleteFunc(slices.Clone(group.Changes), func(c *reconcile.Change) bool { return !f.accepts(group, c) })
		if len(changes) == 0 {
			continue
		}
		if len(changes) < len(group.Changes) {
			group = group.withChanges(changes)
		}
		matching = append(matching, group)
	}
	if chosen := f.chosenMembers(members); chosen != nil {
		return Only(matching, func(member string) bool { return chosen[member] })
	}
	return matching
}

// findMistake looks for a misspelt negation, which would list, for approval, just what it was meant to leave out.
func (f *Filter) findMistake(members *fleet.Snapshot) string {
	for _, next := range f.terms {
		isWanted := func(action string) bool { return strings.Contains(action, next.wanted) }
		switch {
		case !next.isNegated:
		case next.isAboutMembers() && !slices.ContainsFunc(members.Members, next.isTrueOf):
			return fmt.Sprintf("No cluster matches %q.", next.wanted)
		case next.key == "action" && !slices.ContainsFunc(actionNames, isWanted):
			return fmt.Sprintf("%q is none of %s.", next.wanted, strings.Join(actionNames, ", "))
		}
	}
	return ""
}

// parseTerms leaves out a word that is still being typed, such as "!" or "field:".
func parseTerms(text string) []term {
	var terms []term
	for word := range strings.FieldsSeq(strings.ToLower(text)) {
		var next term
		next.wanted, next.isNegated = strings.CutPrefix(word, "!")
		if key, wanted, hasKey := strings.Cut(next.wanted, ":"); hasKey && slices.Contains(termKeys, key) {
			next.key = key
			next.wanted = wanted
		}
		next.pattern, _ = fleet.NewSelector([]string{next.wanted}, "") // only a glob that is no text fails, and matches nothing
		if next.wanted != "" {
			terms = append(terms, next)
		}
	}
	return terms
}

func (t term) isAboutMembers() bool { return t.key == "cluster" || t.key == "member" }

// isTrueOf takes a label, as in env=prod, a pattern for the name, or a part of the name.
func (t term) isTrueOf(member *fleet.Member) bool {
	for key, value := range member.Labels {
		if strings.ToLower(key+"="+value) == t.wanted {
			return true
		}
	}
	name := strings.ToLower(member.Name)
	matchesPattern := !t.pattern.IsZero() && t.pattern.Matches(&fleet.Member{Name: name})
	return matchesPattern || strings.Contains(name, t.wanted)
}

// chosenMembers returns those that meet all the terms about members, or nil if there is no such term.
func (f *Filter) chosenMembers(members *fleet.Snapshot) map[string]bool {
	if !slices.ContainsFunc(f.terms, term.isAboutMembers) {
		return nil
	}
	chosen := map[string]bool{}
	for _, member := range members.Members {
		chosen[member.Name] = true
	}
	for _, next := range f.terms {
		if !next.isAboutMembers() {
			continue
		}
		// prod-1 means that member alone, and not prod-10 too.
		isNamed := func(member *fleet.Member) bool { return strings.ToLower(member.Name) == next.wanted }
		isTrueOf := next.isTrueOf
		if slices.ContainsFunc(members.Members, isNamed) {
			isTrueOf = isNamed
		}
		for _, member := range members.Members {
			chosen[member.Name] = chosen[member.Name] && isTrueOf(member) != next.isNegated
		}
	}
	return chosen
}

func (f *Filter) accepts(group *Group, change *reconcile.Change) bool {
	for _, next := range f.terms {
		if !next.isAboutMembers() && strings.Contains(f.searched(next.key, group, change), next.wanted) == next.isNegated {
			return false
		}
	}
	return true
}

// searched returns, in lower case, the text in which a term with some key is looked for.
func (f *Filter) searched(key string, group *Group, change *reconcile.Change) string {
	switch key {
	case "field":
		return f.textOf(change).paths
	case "value":
		return f.textOf(change).values
	case "action":
		if group.IsHandEdit {
			return "hand-edit"
		}
		return string(change.Action) + " " + string(change.Held)
	case "kind":
		return strings.ToLower(change.Kind + " " + group.ShortKind())
	case "bundle":
		return strings.ToLower(change.Bundle)
	}
	return strings.ToLower(strings.Join([]string{change.String(), group.ShortKind(), string(change.Action), change.Bundle}, " "))
}

func (f *Filter) textOf(change *reconcile.Change) changeText {
	if text, isKnown := f.texts[change.ID]; isKnown {
		return text
	}
	var collected textCollector
	collected.add("", fields.Decode(NewManifest(change)))
	for _, field := range change.Fields {
		collected.add(field.Path, fields.Decode(field.From))
		collected.add(field.Path, fields.Decode(field.To))
	}
	if f.texts == nil {
		f.texts = map[string]changeText{}
	}
	text := changeText{paths: strings.ToLower(collected.paths.String()), values: strings.ToLower(collected.values.String())}
	f.texts[change.ID] = text
	return text
}

type textCollector struct{ paths, values strings.Builder }

// add collects the leaves of a value. The items of a list have the path of that list.
func (c *textCollector) add(path string, value any) {
	mapping, _ := value.(map[string]any)
	list, _ := value.([]any)
	for key, child := range mapping {
		c.add(path+"."+key, child)
	}
	for _, item := range list {
		c.add(path, item)
	}
	if value != nil && len(mapping)+len(list) == 0 {
		c.paths.WriteString(path + "\n")
		fmt.Fprintln(&c.values, value)
	}
}
