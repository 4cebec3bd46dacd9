package keymap

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
)

var keyName = regexp.MustCompile(`^(alt\+)?([^\s\pC]|space|enter|esc|tab|shift\+tab|backspace|delete|insert|f([1-9]|1\d|20)|ctrl\+[a-hj-ln-z\\\]^_@]|(ctrl\+)?(pgup|pgdown)|(ctrl\+)?(shift\+)?(up|down|left|right|home|end))$`)

// New gives some actions other keys than their default ones; an empty list leaves an
// action without. It reports each unknown action or key, and each clash with both its sides.
func New(keys map[Action][]string) (Map, error) {
	m := Map{bindings: Map{}.Bindings()}
	var faults []error
	for _, action := range slices.Sorted(maps.Keys(keys)) {
		i := slices.IndexFunc(m.bindings, func(b Binding) bool { return b.Action == action })
		if i < 0 {
			faults = append(faults, fmt.Errorf("%q is bound to %q, which is no action; `fleetdeck keys` lists them", keys[action], action))
			continue
		}
		if m.bindings[i].Keys = slices.Clone(keys[action]); len(keys[action]) == 0 && (action == Quit || action == Back) {
			faults = append(faults, fmt.Errorf("%s must keep a key", action))
		}
		for _, key := range keys[action] {
			if !keyName.MatchString(key) {
				faults = append(faults, fmt.Errorf("%s is bound to %q, which is no key; write one character, or a name such as space, enter, pgup, f5 or ctrl+d", action, key))
			}
		}
	}
	for i, a := range m.bindings {
		for _, b := range m.bindings[i+1:] {
			for _, key := range a.Keys {
				switch {
				case !slices.Contains(b.Keys, key):
				case a.Scope&b.Scope != 0:
					faults = append(faults, fmt.Errorf("%q is bound to both %s and %s (%s)", key, a.Action, b.Action, a.Scope&b.Scope))
				case b.Action == Confirm && (a.Action == Approve || a.Action == ApproveAll):
					faults = append(faults, fmt.Errorf("%q is bound to both %s and %s, so holding it down would write", key, a.Action, b.Action))
				}
			}
		}
	}
	return m, errors.Join(faults...)
}
