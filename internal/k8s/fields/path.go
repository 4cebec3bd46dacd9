// Package fields addresses, compares and attributes the fields of unstructured objects.
package fields

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Path leads from the top of an object to one value.
type Path []Step

// Step enters a mapping by Name, or a list by the Keys of an item or else its Index.
type Step struct {
	Name   string
	InList bool
	Keys   []Key
	Index  int
}

// Key is a field that tells an item from the others in its list.
type Key struct{ Name, Value string }

// Named is a path through mappings only.
func Named(names ...string) Path {
	path := make(Path, len(names))
	for i, name := range names {
		path[i].Name = name
	}
	return path
}

// Names returns the names of the steps; those into lists are empty.
func (p Path) Names() []string {
	names := make([]string, len(p))
	for i, step := range p {
		names[i] = step.Name
	}
	return names
}

func (p Path) with(step Step) Path { return append(slices.Clip(p), step) }

const special = ".[]\",= \\"

func plain(text, unless string) bool {
	return text != "" && !strings.ContainsAny(text, unless) && strconv.CanBackquote(text)
}

// String gives spec.containers[name=web].image, or metadata.annotations["a.b/c"].
func (p Path) String() string {
	var out strings.Builder
	for i, step := range p {
		switch {
		case len(step.Keys) > 0:
			out.WriteString("[" + keyText(step.Keys) + "]")
		case step.InList:
			fmt.Fprintf(&out, "[%d]", step.Index)
		case !plain(step.Name, special):
			fmt.Fprintf(&out, "[%q]", step.Name)
		case i > 0:
			out.WriteString("." + step.Name)
		default:
			out.WriteString(step.Name)
		}
	}
	return out.String()
}

func keyText(keys []Key) string {
	parts := make([]string, len(keys))
	for i, key := range keys {
		if !plain(key.Value, special[1:]) {
			key.Value = strconv.Quote(key.Value)
		}
		parts[i] = key.Name + "=" + key.Value
	}
	return strings.Join(parts, ",")
}

// position finds the step's item in a list, or gives -1.
func (s Step) position(list []any) int {
	if len(s.Keys) == 0 {
		if s.Index < 0 || s.Index >= len(list) {
			return -1
		}
		return s.Index
	}
	return slices.IndexFunc(list, func(item any) bool {
		fields, _ := item.(map[string]any)
		return !slices.ContainsFunc(s.Keys, func(key Key) bool { return fmt.Sprint(fields[key.Name]) != key.Value })
	})
}

func (s Step) enter(value any) (any, bool) {
	if s.InList {
		list, _ := value.([]any)
		if i := s.position(list); i >= 0 {
			return list[i], true
		}
		return nil, false
	}
	mapping, _ := value.(map[string]any)
	child, ok := mapping[s.Name]
	return child, ok
}

// Get returns the value at the path.
func (p Path) Get(object map[string]any) (value any, found bool) {
	value = object
	for _, step := range p {
		if value, found = step.enter(value); !found {
			return nil, false
		}
	}
	return value, true
}

// With returns a copy of object that has value at the path, and shares all else with it.
// Mappings on the way are made; a list item that is missing leaves the object as it is.
func (p Path) With(object map[string]any, value any) map[string]any {
	changed, _ := p.rewrite(object, value, false).(map[string]any)
	return changed
}

// Without is With for taking a value out.
func (p Path) Without(object map[string]any) map[string]any {
	if _, found := p.Get(object); !found {
		return object
	}
	changed, _ := p.rewrite(object, nil, true).(map[string]any)
	return changed
}

func (p Path) rewrite(node, value any, remove bool) any {
	if len(p) == 0 {
		return value
	}
	step, last := p[0], len(p) == 1
	if step.InList {
		list, _ := node.([]any)
		i := step.position(list)
		if i < 0 {
			return node
		}
		if list = slices.Clone(list); last && remove {
			return slices.Delete(list, i, i+1)
		}
		list[i] = p[1:].rewrite(list[i], value, remove)
		return list
	}
	old, _ := node.(map[string]any)
	mapping := make(map[string]any, len(old)+1)
	maps.Copy(mapping, old)
	if last && remove {
		delete(mapping, step.Name)
	} else if mapping[step.Name] = p[1:].rewrite(old[step.Name], value, remove); mapping[step.Name] == nil && !last {
		return node
	}
	return mapping
}
