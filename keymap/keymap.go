package keymap

import "slices"

// Binding ties an action to its keys on some screens.
type Binding struct {
	Action Action
	Keys   []string
	Scope  Scope
	Help   string
	// Short is the footer's word for it. An action without one is in the help only.
	Short string
	// Deliberate actions lead to a write or start a program, so pasted text never sets them off.
	Deliberate bool
}

// Map is a whole set of bindings. Its zero value has the default keys.
type Map struct{ bindings []Binding }

// all returns the bindings without copying them.
func (m Map) all() []Binding {
	if m.bindings == nil {
		return defaults
	}
	return m.bindings
}

// Bindings lists every binding.
func (m Map) Bindings() []Binding { return m.In(everywhere) }

// In lists the bindings that work on a screen.
func (m Map) In(scope Scope) []Binding {
	var found []Binding
	for _, b := range m.all() {
		if b.Scope.overlaps(scope) {
			b.Keys = slices.Clone(b.Keys)
			found = append(found, b)
		}
	}
	return found
}

// Resolve finds what a key does on a screen. Keys are named as in Bubble Tea, with "space" for the space bar.
func (m Map) Resolve(scope Scope, key string) (Binding, bool) {
	for _, b := range m.all() {
		if b.Scope.overlaps(scope) && slices.Contains(b.Keys, key) {
			return b, true
		}
	}
	return Binding{}, false
}

// Key returns the first key of an action, for a hint.
func (m Map) Key(action Action) string {
	for _, b := range m.all() {
		if b.Action == action && len(b.Keys) > 0 {
			return b.Keys[0]
		}
	}
	return "(no key)"
}
