package variables

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Template is a decoded YAML mapping in which the references have been found, so that it can be filled many times.
type Template struct {
	tree map[string]any
	// root is nil if the tree has no reference.
	root  *branch
	names []string
}

// branch is a part of a tree that has references.
type branch struct {
	// step is the part's key, or its index in digits.
	step     string
	children []*branch
	// isOnlyInKey is true if the part's key has a reference, and its value none.
	isOnlyInKey bool
	// isText is true for a scalar that stays text, whatever the type of its variable.
	isText bool
}

// Rules say how the scalars of a template are treated. Each function may be nil.
type Rules struct {
	// Skip reports whether a text is to stay as it is.
	Skip func(text string) bool
	// NeedsText reports whether only text can stand at the end of some steps.
	NeedsText func(steps []string) bool
}

// NewTemplate keeps tree, and never changes it.
func NewTemplate(tree map[string]any, rules Rules) *Template {
	t := &Template{tree: tree}
	t.root = t.search(tree, make([]string, 0, 16), rules)
	slices.Sort(t.names)
	t.names = slices.Compact(t.names)
	return t
}

// search returns nil for a value without references.
func (t *Template) search(value any, steps []string, rules Rules) *branch {
	var children []*branch
	addChild := func(step string, item any, stepHasReference bool) {
		child := t.search(item, append(steps, step), rules)
		if child == nil && stepHasReference {
			child = &branch{isOnlyInKey: true}
		}
		if child != nil {
			child.step = step
			children = append(children, child)
		}
	}
	switch value := value.(type) {
	case string:
		if t.noteReferences(value, rules) {
			return &branch{isText: rules.NeedsText != nil && rules.NeedsText(steps)}
		}
	case []any:
		for i, item := range value {
			addChild(strconv.Itoa(i), item, false)
		}
	case map[string]any:
		for key, item := range value {
			addChild(key, item, t.noteReferences(key, rules))
		}
		slices.SortFunc(children, func(a, b *branch) int { return strings.Compare(a.step, b.step) })
	}
	if len(children) == 0 {
		return nil
	}
	return &branch{children: children}
}

func (t *Template) noteReferences(text string, rules Rules) (found bool) {
	if !MayBeIn(text) {
		return false
	}
	if rules.Skip != nil && rules.Skip(text) {
		return false
	}
	t.names = append(t.names, NamesIn(text)...)
	return true
}

// IsPlain reports whether Fill returns the tree as it is.
func (t *Template) IsPlain() bool { return t.root == nil }

// Names lists the variables that the template refers to, sorted.
func (t *Template) Names() []string { return t.names }

// Fill returns the tree with each reference replaced. The result shares all that has none with the template.
func (t *Template) Fill(values Set) (map[string]any, []*Error) {
	if t.IsPlain() {
		return t.tree, nil
	}
	f := &filler{values: values}
	return f.mapping(t.tree, t.root, make([]string, 0, 16)), f.faults
}

// filler fills one template once.
type filler struct {
	values Set
	faults []*Error
}

func (f *filler) fail(fault *Error, steps []string) {
	if fault != nil {
		fault.Steps = slices.Clone(steps)
		f.faults = append(f.faults, fault)
	}
}

func (f *filler) value(value any, at *branch, steps []string) any {
	if at.isOnlyInKey {
		return value
	}
	switch value := value.(type) {
	case map[string]any:
		return f.mapping(value, at, steps)
	case []any:
		filled := slices.Clone(value)
		for _, child := range at.children {
			i, _ := strconv.Atoi(child.step) // search has written it
			filled[i] = f.value(value[i], child, append(steps, child.step))
		}
		return filled
	case string:
		return f.scalar(value, at.isText, steps)
	}
	return value
}

func (f *filler) scalar(text string, isText bool, steps []string) any {
	if isText {
		replaced, fault := f.values.Text(text)
		f.fail(fault, steps)
		return replaced
	}
	replaced, fault := f.values.scalar(text)
	f.fail(fault, steps)
	return replaced
}

func (f *filler) mapping(mapping map[string]any, at *branch, steps []string) map[string]any {
	filled := maps.Clone(mapping)
	for _, child := range at.children {
		delete(filled, child.step)
	}
	for _, child := range at.children {
		here := append(slices.Clip(steps), child.step)
		key, fault := f.values.Text(child.step)
		if _, isTaken := filled[key]; isTaken && fault == nil {
			fault = &Error{Text: child.step, message: fmt.Sprintf("with its variables, the mapping has the key %q twice", key)}
		}
		f.fail(fault, here)
		filled[key] = f.value(mapping[child.step], child, here)
	}
	return filled
}
