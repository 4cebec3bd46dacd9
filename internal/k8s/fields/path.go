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

// everyItem is the Index of the step [*].
const everyItem = -1

// itemStep returns the step to an item of a list: by the named keys if it has them, and else by its index.
func itemStep(index int, item any, keyNames []string) Step {
	return Step{InList: true, Index: index, Keys: keysOf(item, keyNames)}
}

// Key is a field that tells an item from the others in its list.
type Key struct{ Name, Value string }

// Named returns a path through mappings only.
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

// Overlaps reports whether two paths are the same, or one leads on from the other.
func (p Path) Overlaps(other Path) bool {
	shared := min(len(p), len(other))
	return p[:shared].String() == other[:shared].String()
}

// IsCollection reports whether a path leads to a mapping whose entries have nothing to do with each other, as labels do.
func (p Path) IsCollection() bool { return slices.Contains(collections, p[len(p)-1].Name) }

func (p Path) with(step Step) Path { return append(slices.Clip(p), step) }

// These characters make the value of a key, or the name of a field, need quotes in a path.
const (
	specialInValue = `[]",= \`
	specialInName  = "." + specialInValue
)

func isPlain(text, special string) bool {
	return text != "" && !strings.ContainsAny(text, special) && strconv.CanBackquote(text)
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
		case !isPlain(step.Name, specialInName):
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
		if !isPlain(key.Value, specialInValue) {
			key.Value = strconv.Quote(key.Value)
		}
		parts[i] = key.Name + "=" + key.Value
	}
	return strings.Join(parts, ",")
}

// itemName is the name by which a step finds its item, or "".
func (s Step) itemName() string {
	for _, key := range s.Keys {
		if key.Name == "name" {
			return key.Value
		}
	}
	return ""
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

// enter returns what the step leads to inside value, and whether that is there.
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
		value, found = step.enter(value)
		if !found {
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

// Without returns a copy of object that lacks the value at the path, and shares all else with it.
func (p Path) Without(object map[string]any) map[string]any {
	if _, found := p.Get(object); !found {
		return object
	}
	changed, _ := p.rewrite(object, nil, true).(map[string]any)
	return changed
}

// WithoutAll is Without for several paths, all of which lead into object as it is given.
func WithoutAll(object map[string]any, paths []Path) map[string]any {
	// Removing an item moves those after it, so the paths go by position, and the last goes first.
	positions := map[string][]int{}
	var found []Path
	for _, path := range paths {
		if byPosition, indexes, present := path.byPosition(object); present && positions[byPosition.String()] == nil {
			positions[byPosition.String()] = append(indexes, -1)
			found = append(found, byPosition)
		}
	}
	slices.SortFunc(found, func(a, b Path) int { return slices.Compare(positions[b.String()], positions[a.String()]) })
	for _, path := range found {
		object = path.Without(object)
	}
	return object
}

// byPosition returns the path with the index of each item in place of its keys, and those indexes.
func (p Path) byPosition(object map[string]any) (path Path, indexes []int, present bool) {
	var value any = object
	for _, step := range p {
		if list, _ := value.([]any); step.InList {
			step = Step{InList: true, Index: step.position(list)}
			indexes = append(indexes, step.Index)
		}
		value, present = step.enter(value)
		if !present {
			return nil, nil, false
		}
		path = append(path, step)
	}
	return path, indexes, true
}

// rewrite copies the mappings and lists along the path, and at its end sets value or removes what is there.
func (p Path) rewrite(node, value any, remove bool) any {
	if len(p) == 0 {
		return value
	}
	step := p[0]
	last := len(p) == 1
	if step.InList {
		list, _ := node.([]any)
		i := step.position(list)
		if i < 0 {
			return node
		}
		list = slices.Clone(list)
		if last && remove {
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
		return mapping
	}
	child := p[1:].rewrite(old[step.Name], value, remove)
	if child == nil && !last {
		return node // a list further on is missing
	}
	mapping[step.Name] = child
	return mapping
}

// Expand replaces each [*] by the items that the list has in object.
func (p Path) Expand(object map[string]any) []Path {
	i := slices.IndexFunc(p, func(step Step) bool { return step.Index == everyItem })
	if i < 0 {
		return []Path{p}
	}
	value, _ := p[:i].Get(object)
	list, _ := value.([]any)
	names := keyNames(list)
	var paths []Path
	for index, item := range list {
		toItem := slices.Clone(p)
		toItem[i] = itemStep(index, item, names)
		paths = append(paths, toItem.Expand(object)...)
	}
	return paths
}
