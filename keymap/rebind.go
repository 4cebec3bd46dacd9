package keymap

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
)

// keyName matches the names that Bubble Tea gives to keys. A terminal sends ctrl+i as tab and ctrl+m as enter,
// so those two are left out.
var keyName = regexp.MustCompile(`^(alt\+)?(` +
	`[^\s\pC]|` + // one printable character
	`space|enter|esc|tab|shift\+tab|backspace|delete|insert|` +
	`f([1-9]|1\d|20)|` +
	`ctrl\+[a-hj-ln-z\\\]^_@]|` +
	`(ctrl\+)?(pgup|pgdown)|` +
	`(ctrl\+)?(shift\+)?(up|down|left|right|home|end)` +
	`)$`)

// New returns a map in which some actions have other keys than their default ones. An empty list leaves an
// action without a key. It reports each unknown action or key, and each key that two actions would share.
func New(keys map[Action][]string) (Map, error) {
	bindings := Map{}.Bindings()
	var errs []error
	for _, action := range slices.Sorted(maps.Keys(keys)) {
		i := slices.IndexFunc(bindings, func(b Binding) bool { return b.Action == action })
		if i < 0 {
			errs = append(errs,
				fmt.Errorf("%q is bound to %q, which is no action; `fleetdeck keys` lists them", keys[action], action))
			continue
		}
		bindings[i].Keys = slices.Clone(keys[action])
		errs = append(errs, checkKeys(bindings[i])...)
	}
	yieldKeys(bindings, keys)
	for i, earlier := range bindings {
		for _, later := range bindings[i+1:] {
			errs = append(errs, checkConflicts(earlier, later)...)
		}
	}
	return Map{bindings: bindings}, errors.Join(errs...)
}

// yieldKeys takes from each yielding binding the default keys that have been given to another action on one of its screens.
func yieldKeys(bindings []Binding, given map[Action][]string) {
	for i, binding := range bindings {
		_, isGiven := given[binding.Action]
		yields := slices.ContainsFunc(yielding, func(b Binding) bool { return b.Action == binding.Action })
		if isGiven || !yields {
			continue
		}
		for _, other := range bindings {
			if other.Scope.overlaps(binding.Scope) {
				isTaken := func(key string) bool { return slices.Contains(given[other.Action], key) }
				bindings[i].Keys = slices.DeleteFunc(bindings[i].Keys, isTaken)
			}
		}
	}
}

// checkKeys refuses names that are no key, and a binding that would leave no way out of a screen.
func checkKeys(b Binding) []error {
	isWayOut := b.Action == Quit || b.Action == Back
	if isWayOut && len(b.Keys) == 0 {
		return []error{fmt.Errorf("%s must keep a key", b.Action)}
	}
	var errs []error
	for _, key := range b.Keys {
		if !keyName.MatchString(key) {
			errs = append(errs, fmt.Errorf("%s is bound to %q, which is no key; "+
				"write one character, or a name such as space, enter, pgup, f5 or ctrl+d", b.Action, key))
		}
	}
	return errs
}

// checkConflicts refuses a key that has two meanings on one screen, or that both opens the summary and confirms it.
// The bindings must be in the order of defaults, where Confirm comes after the approvals.
func checkConflicts(earlier, later Binding) []error {
	approves := earlier.Action == Approve || earlier.Action == ApproveAll
	var errs []error
	for _, key := range earlier.Keys {
		if !slices.Contains(later.Keys, key) {
			continue
		}
		conflict := fmt.Sprintf("%q is bound to both %s and %s", key, earlier.Action, later.Action)
		switch {
		case earlier.Scope.overlaps(later.Scope):
			errs = append(errs, fmt.Errorf("%s (%s)", conflict, earlier.Scope&later.Scope))
		case approves && later.Action == Confirm:
			errs = append(errs, fmt.Errorf("%s, so holding it down would write", conflict))
		}
	}
	return errs
}
