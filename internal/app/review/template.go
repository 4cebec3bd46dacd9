package review

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"fleetdeck/fleet"
)

// variableSet has variables of one member, by name.
type variableSet map[string]fleet.Variable

func reference(name string) string { return "${" + name + "}" }

// template is a text with variables in it. Its parts are a literal, a name, a literal and so on, and end with a literal.
type template []string

func (t template) String() string {
	var text strings.Builder
	for i, part := range t {
		if i%2 == 1 {
			part = reference(part)
		}
		text.WriteString(part)
	}
	return text.String()
}

// names returns those of the template's variables.
func (t template) names() []string {
	var names []string
	for i := 1; i < len(t); i += 2 {
		names = append(names, t[i])
	}
	return names
}

// gives reports whether putting a member's variables into the template gives exactly a scalar.
// As in a manifest, a template that is one variable and nothing else has the type of that variable, or is text
// in a field that takes only text.
func (t template) gives(scalar any, values variableSet) bool {
	rest, isText := scalar.(string)
	if isOneVariable := len(t) == 3 && t[0] == "" && t[2] == ""; isOneVariable {
		value, isSet := values[t[1]]
		hasItsType := isText || value.Typed
		return isSet && hasItsType && value.Text == fmt.Sprint(scalar)
	}
	for i, part := range t {
		if i%2 == 1 {
			value, isSet := values[part]
			if !isSet {
				return false
			}
			part = value.Text
		}
		if !strings.HasPrefix(rest, part) {
			return false
		}
		rest = rest[len(part):]
	}
	return isText && rest == ""
}

// templatesFor guesses from what templates one member may have got a scalar. Those with one variable come first.
func templatesFor(scalar any, values variableSet) []template {
	text := fmt.Sprint(scalar)
	var present []string
	for name, value := range values {
		if strings.Contains(text, value.Text) {
			present = append(present, name)
		}
	}
	slices.SortFunc(present, func(a, b string) int {
		return cmp.Or(cmp.Compare(len(values[b].Text), len(values[a].Text)), strings.Compare(a, b))
	})
	var choices [][]string
	for i := range present {
		choices = append(choices, present[i:i+1])
	}
	// A name such as prod-eu may hide two variables that the manifest has joined.
	for i := range len(present) - 1 {
		choices = append(choices, present[i:])
	}
	var templates []template
	for _, onlyWords := range []bool{true, false} {
		for _, names := range choices {
			guess := cutOut(text, names, values, onlyWords)
			isKnown := slices.ContainsFunc(templates, func(known template) bool { return slices.Equal(known, guess) })
			readsAsEscape := strings.Contains(guess.String(), "$${")
			if len(guess) > 1 && !isKnown && !readsAsEscape && guess.gives(scalar, values) {
				templates = append(templates, guess)
			}
		}
	}
	return templates
}

// cutOut replaces the values of the named variables in a text. Of two that start at one place, the earlier name wins.
// A short value must be a whole word, since it is inside many by accident.
func cutOut(text string, names []string, values variableSet, onlyWords bool) template {
	const minLengthInWord = 2
	var parts template
	literalStart := 0
	for at := 0; at < len(text); at++ {
		for _, name := range names {
			end := at + len(values[name].Text)
			mustBeWord := onlyWords || len(values[name].Text) < minLengthInWord
			if !strings.HasPrefix(text[at:], values[name].Text) || mustBeWord && (isInWord(text, at) || isInWord(text, end)) {
				continue
			}
			parts = append(parts, text[literalStart:at], name)
			literalStart = end
			at = end - 1
			break
		}
	}
	return append(parts, text[literalStart:])
}

// isInWord reports whether a place in a text has a letter or a digit on both sides.
func isInWord(text string, at int) bool {
	isLetter := func(character rune) bool { return unicode.IsLetter(character) || unicode.IsDigit(character) }
	before, _ := utf8.DecodeLastRuneInString(text[:at])
	after, _ := utf8.DecodeRuneInString(text[at:])
	return isLetter(before) && isLetter(after)
}

// expander returns what puts the values of a set in place of their references.
func expander(values variableSet) *strings.Replacer {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, reference(name), values[name].Text)
	}
	return strings.NewReplacer(pairs...)
}
