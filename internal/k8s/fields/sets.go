package fields

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Union returns the fields that are in any of the sets. It changes none of them.
func Union(sets ...Set) Set {
	union := Set{}
	for _, set := range sets {
		for key := range set {
			child, _ := set.child(key)
			known, isKnown := union.child(key)
			if isKnown && (len(known) == 0) != (len(child) == 0) {
				known = Union(known, Set{itself: map[string]any{}}) // an empty set stands for the field itself
			}
			union[key] = map[string]any(Union(known, child))
		}
	}
	return union
}

// UnionOf returns the fields that any of the managers holds.
func UnionOf(managers []Manager) Set {
	sets := make([]Set, len(managers))
	for i, manager := range managers {
		sets[i] = manager.Set
	}
	return Union(sets...)
}

// Minus returns the fields of set that are not in other.
func Minus(set, other Set) Set {
	rest := Set{}
	for key := range set {
		child, _ := set.child(key)
		otherChild, shared := other.child(key)
		if !shared {
			rest[key] = set[key]
		} else if left := Minus(child, otherChild); len(left) > 0 {
			rest[key] = map[string]any(left)
		}
	}
	return rest
}

// Mentioned returns the fields that a manifest sets. known is all that the managers
// of the live object hold, which tells how the items of its lists are told apart.
func Mentioned(manifest map[string]any, known Set) Set { return mentionedIn(manifest, known) }

func mentionedIn(value any, known Set) Set {
	mentioned := Set{}
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			child, _ := known.child(fieldPrefix + name)
			mentioned[fieldPrefix+name] = map[string]any(mentionedIn(field, child))
		}
	case []any:
		for key := range known {
			i := slices.IndexFunc(value, func(item any) bool { return describes(key, withDefaultKeys(item)) })
			if i >= 0 {
				child, _ := known.child(key)
				mentioned[key] = map[string]any(Union(mentionedIn(value[i], child), Set{itself: map[string]any{}}))
			}
		}
	}
	return mentioned
}

// withDefaultKeys fills in the one key of a built-in list that a manifest may leave out: the protocol of a port.
func withDefaultKeys(item any) any {
	mapping, isMapping := item.(map[string]any)
	if !isMapping || mapping["protocol"] != nil {
		return item
	}
	return Named("protocol").With(mapping, "TCP")
}

// listKeys says how the items of a list are told apart.
type listKeys struct {
	// names is empty where the whole item is its own key.
	names []string
}

// keysIn reads the keys of a list from a set about it. It returns false for a list that is one value.
func keysIn(set Set) (listKeys, bool) {
	for key := range set {
		if strings.HasPrefix(key, valuePrefix) {
			return listKeys{}, true
		}
		text, byKeys := strings.CutPrefix(key, keysPrefix)
		if !byKeys {
			continue
		}
		var keys map[string]any
		if err := utiljson.Unmarshal([]byte(text), &keys); err == nil {
			return listKeys{names: slices.Sorted(maps.Keys(keys))}, true
		}
	}
	return listKeys{}, false
}

// find returns the position of item in list, or -1. A key that item lacks has a default which is not known, and matches any.
func (k listKeys) find(list []any, item any) int {
	if len(k.names) == 0 {
		return slices.IndexFunc(list, func(other any) bool { return reflect.DeepEqual(item, other) })
	}
	wanted, _ := withDefaultKeys(item).(map[string]any)
	return slices.IndexFunc(list, func(other any) bool {
		candidate, _ := withDefaultKeys(other).(map[string]any)
		return !slices.ContainsFunc(k.names, func(name string) bool {
			return wanted[name] != nil && !reflect.DeepEqual(wanted[name], candidate[name])
		})
	})
}
