package fields

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Set is a set of fields in the server's FieldsV1 form.
type Set map[string]any

// The keys of a Set start with one of these.
const (
	fieldPrefix = "f:" // a field of a mapping, by name
	keysPrefix  = "k:" // an item of a list, by its keys in JSON
	valuePrefix = "v:" // an item of a list, by its whole value in JSON
	// itself is the key that stands for the mapping or item as such, which its creator owns.
	itself = "."
)

// Manager is one entry of metadata.managedFields.
type Manager struct {
	Name        string
	Applies     bool // through server-side apply, not by an update
	Subresource string
	Time        string
	Set         Set
	Entry       map[string]any // the entry as the server sent it
}

// Managers lists who owns fields of a live object.
func Managers(object map[string]any) []Manager {
	metadata, _ := object["metadata"].(map[string]any)
	entries, _ := metadata["managedFields"].([]any)
	managers := make([]Manager, len(entries))
	for i, item := range entries {
		m := &managers[i]
		m.Entry, _ = item.(map[string]any)
		m.Name, _ = m.Entry["manager"].(string)
		m.Subresource, _ = m.Entry["subresource"].(string)
		m.Time, _ = m.Entry["time"].(string)
		m.Set, _ = m.Entry["fieldsV1"].(map[string]any)
		m.Applies = m.Entry["operation"] == "Apply"
	}
	return managers
}

func (s Set) child(key string) (Set, bool) {
	child, ok := s[key].(map[string]any)
	return child, ok
}

// item finds the part of the set that is about one item of a list.
func (s Set) item(item any) (Set, bool) {
	for key := range s {
		if describes(key, item) {
			return s.child(key)
		}
	}
	return nil, false
}

// describes reports whether a key of a Set stands for an item of a list.
func describes(key string, item any) bool {
	var described any
	if text, byValue := strings.CutPrefix(key, valuePrefix); byValue {
		err := utiljson.Unmarshal([]byte(text), &described)
		return err == nil && reflect.DeepEqual(described, item)
	}
	if text, byKeys := strings.CutPrefix(key, keysPrefix); byKeys {
		err := utiljson.Unmarshal([]byte(text), &described)
		return err == nil && hasKeys(item, described)
	}
	return false
}

func hasKeys(item, keys any) bool {
	fields, _ := item.(map[string]any)
	wanted, _ := keys.(map[string]any)
	for name, value := range wanted {
		if !reflect.DeepEqual(fields[name], value) {
			return false
		}
	}
	return true
}

// Holds reports whether the set has the field of object at path, or any field below it.
func (s Set) Holds(object map[string]any, path Path) bool {
	var value any = object
	for i, step := range path {
		if len(s) == 0 {
			return i > 0 && mayBeOwnedWhole(path[i-1], value)
		}
		var found bool
		value, found = step.enter(value)
		if !found {
			return false
		}
		if step.InList {
			s, found = s.item(value)
		} else {
			s, found = s.child(fieldPrefix + step.Name)
		}
		if !found {
			return false
		}
	}
	return true
}

// mayBeOwnedWhole reports whether a set that ends at a field has all that is below it. A manager that
// has made the labels, and has lost each of them to others since, is left with such a set and holds none.
func mayBeOwnedWhole(field Step, value any) bool {
	_, isMapping := value.(map[string]any)
	return !isMapping || !slices.Contains(collections, field.Name)
}

// Extract returns the part of object that is in the set.
func (s Set) Extract(object map[string]any) map[string]any {
	part := make(map[string]any, len(s))
	for key := range s {
		name, isField := strings.CutPrefix(key, fieldPrefix)
		if value, present := object[name]; isField && present {
			child, _ := s.child(key)
			part[name] = child.extractValue(value)
		}
	}
	return part
}

func (s Set) extractValue(value any) any {
	if len(s) == 0 {
		return value
	}
	switch value := value.(type) {
	case map[string]any:
		return s.Extract(value)
	case []any:
		part := []any{}
		for _, item := range value {
			if child, owned := s.item(item); owned {
				part = append(part, child.extractValue(item))
			}
		}
		return part
	}
	return value
}

// Additions lists the fields of object that are in the set and not claimed. An
// item of a list that the set's manager added is one field, not many.
func (s Set) Additions(object map[string]any, claimed func(Path) bool) []Path {
	return s.additions(nil, object, claimed)
}

func (s Set) additions(path Path, value any, claimed func(Path) bool) (found []Path) {
	if len(path) > 0 {
		_, created := s[itself]
		addedItem := created && path[len(path)-1].InList
		ownedWhole := len(s) == 0 && mayBeOwnedWhole(path[len(path)-1], value) || addedItem
		if ownedWhole && !claimed(path) {
			return []Path{path}
		}
	}
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if child, held := s.child(fieldPrefix + name); held {
				found = append(found, child.additions(path.with(Step{Name: name}), value[name], claimed)...)
			}
		}
	case []any:
		names := keyNames(value)
		for i, item := range value {
			if child, held := s.item(item); held {
				found = append(found, child.additions(path.with(itemStep(i, item, names)), item, claimed)...)
			}
		}
	}
	return found
}
