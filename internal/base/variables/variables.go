// Package variables replaces ${name} and ${name:=default} in texts, in paths and in decoded YAML.
// A value goes into one scalar, and is never read again as YAML or as a reference.
package variables

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"fleetdeck/internal/base/yamldoc"
)

// Value is what a variable holds.
type Value struct {
	// Text is the value as it was written, so that 1.10 stays 1.10 inside a longer text.
	Text string
	// Typed is true if Text is the YAML of a number or a boolean.
	Typed bool
}

// ValueOf returns a scalar of a document as a value. isScalar is false for a null, a list and a mapping.
func ValueOf(scalar yamldoc.Document) (value Value, isScalar bool) {
	switch scalar.Value.(type) {
	case nil, []any, map[string]any:
		return Value{}, false
	case string:
		return Value{Text: scalar.Text()}, true
	}
	return Value{Text: scalar.Text(), Typed: true}, true
}

// decoded returns the value in its own type.
func (v Value) decoded() any {
	if v.Typed {
		for document, fault := range yamldoc.Parse("", []byte(v.Text)) {
			if _, isScalar := ValueOf(document); fault == nil && isScalar {
				return document.Value
			}
		}
	}
	return v.Text
}

const namePattern = `\w[\w./-]*`

var (
	// reference matches the three forms. Its groups are the escape, the name, and the default with its ":=".
	// A default may have references of its own, one deep.
	reference = regexp.MustCompile(`(\$?)\$\{(` + namePattern + `)(:=(?:\$\{[^{}]*\}|[^}])*)?\}`)
	wholeName = regexp.MustCompile(`^` + namePattern + `$`)
)

// IsName reports whether a reference can name a variable. Digits alone cannot, since ${1} is common in scripts and patterns.
func IsName(text string) bool {
	return wholeName.MatchString(text) && strings.Trim(text, "0123456789") != ""
}

// MayBeIn reports whether a text has a reference, or an escaped one.
func MayBeIn(text string) bool { return strings.Contains(text, "${") && reference.MatchString(text) }

// NamesIn lists the variables that a text refers to.
func NamesIn(text string) []string {
	if !MayBeIn(text) {
		return nil
	}
	var names []string
	for _, match := range reference.FindAllStringSubmatch(text, -1) {
		if isEscaped := match[1] != ""; !isEscaped && IsName(match[2]) {
			names = append(names, match[2])
			names = append(names, NamesIn(match[3])...)
		}
	}
	return names
}

// Escape returns a text in which every reference is escaped, so that replacing gives the original back.
func Escape(text string) string { return reference.ReplaceAllString(text, "$1$$$${$2$3}") }

// Error is a reference that cannot be replaced.
type Error struct {
	// Text is the scalar that has the reference, and Steps lead to it from the top of a tree.
	Text  string
	Steps []string
	// Reference is as it is written.
	Reference string

	message string
}

func (e *Error) Error() string { return e.message }

// Set has the values of some variables, by name.
type Set map[string]Value

// Only returns those of the set that have one of some names.
func (s Set) Only(names []string) Set {
	chosen := Set{}
	for _, name := range names {
		if value, isSet := s[name]; isSet {
			chosen[name] = value
		}
	}
	return chosen
}

// Text replaces each reference in a text.
func (s Set) Text(text string) (string, *Error) {
	return s.replace(text, func(string) string { return "" })
}

// Path replaces each reference in a path. It refuses a value that could lead out of its folder, such as "..".
func (s Set) Path(path string) (string, *Error) { return s.replace(path, whyNotInPath) }

// Word replaces each reference in a name or a version. It refuses a value that is empty, or that a
// program could take for an option.
func (s Set) Word(text string) (string, *Error) {
	return s.replace(text, func(value string) string {
		if strings.TrimSpace(value) == "" {
			return "it is empty"
		}
		if strings.HasPrefix(text, "${") && strings.HasPrefix(value, "-") {
			return "it starts with -"
		}
		return ""
	})
}

func whyNotInPath(value string) string {
	for part := range strings.SplitSeq(strings.ReplaceAll(value, `\`, "/"), "/") {
		if strings.Trim(part, ". ") == "" || !filepath.IsLocal(part) || strings.ContainsRune(part, 0) {
			return "in a path, a value must name something below its folder"
		}
	}
	return ""
}

// replace takes a check that says why a value may not stand in the text, or "".
func (s Set) replace(text string, whyNot func(value string) string) (string, *Error) {
	if !strings.Contains(text, "${") {
		return text, nil
	}
	var fault *Error
	replaced := reference.ReplaceAllStringFunc(text, func(written string) string {
		match := reference.FindStringSubmatch(written)
		if isEscaped := match[1] != ""; isEscaped {
			return written[1:]
		}
		if !IsName(match[2]) || fault != nil {
			return written
		}
		value, why := s.lookUp(match[2], match[3])
		if unfit := whyNot(value.Text); why == "" && unfit != "" {
			why = fmt.Sprintf("${%s} is %q, which cannot stand here: %s", match[2], value.Text, unfit)
		}
		if why != "" {
			fault = &Error{Text: text, Reference: written, message: why}
		}
		return value.Text
	})
	return replaced, fault
}

// lookUp returns the value of a reference, or why it has none. As in a shell, a default also stands in for an empty value.
func (s Set) lookUp(name, clause string) (value Value, why string) {
	value, isSet := s[name]
	fallback, hasDefault := strings.CutPrefix(clause, ":=")
	switch {
	case strings.Count(fallback, "${") > strings.Count(fallback, "}"):
		return Value{}, fmt.Sprintf("the default of ${%s} has a default with a variable; they may be nested only once", name)
	case hasDefault && value.Text == "" && MayBeIn(fallback):
		return s.valueOf(fallback)
	case hasDefault && value.Text == "":
		return defaultValue(fallback), ""
	case !isSet:
		const unknown = "variable ${%[1]s} is not set; give it in vars or as a label, " +
			"or write ${%[1]s:=default}, or $${%[1]s} for the text itself"
		return Value{}, fmt.Sprintf(unknown, name)
	}
	return value, ""
}

// plainScalar matches a default that YAML may read as a number or a boolean, and as nothing more.
var plainScalar = regexp.MustCompile(`^[\w.+-]+$`)

// defaultValue types a default as YAML would. Quotes around it make it text.
func defaultValue(written string) Value {
	isQuoted := len(written) >= 2 && written[0] == written[len(written)-1] && strings.ContainsAny(written[:1], `"'`)
	if isQuoted {
		return Value{Text: written[1 : len(written)-1]}
	}
	return Value{Text: written, Typed: plainScalar.MatchString(written)}
}

// valueOf gives a text its variables. One that is exactly one reference has the type of that variable.
func (s Set) valueOf(text string) (value Value, why string) {
	if match := reference.FindStringSubmatch(text); match != nil && match[0] == text && match[1] == "" && IsName(match[2]) {
		return s.lookUp(match[2], match[3])
	}
	replaced, fault := s.Text(text)
	if fault != nil {
		return Value{}, fault.message
	}
	return Value{Text: replaced}, ""
}

// scalar is Text, except that a text which is exactly one reference takes the type of its value.
func (s Set) scalar(text string) (any, *Error) {
	if replaced, fault := s.Text(text); fault != nil {
		return replaced, fault
	}
	value, _ := s.valueOf(text) // Text has found every fault
	return value.decoded(), nil
}
