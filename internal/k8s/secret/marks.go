package secret

import (
	"iter"
	"net/url"
	"slices"
	"strings"
)

// MarksAnnotation lists the fields of an object that hold decrypted values. The object carries it into
// the cluster, so that those fields stay hidden where the encrypted file is not at hand, as in a delete or an undo.
const MarksAnnotation = "fleetdeck/sensitive"

// anyItem is the step into every item of a list.
const anyItem = "[]"

// Marks are the paths, from some place in an object, of the fields to hide. A step is an escaped key,
// "[NAME]" for the item of a list that has this name, or anyItem.
type Marks [][]string

// MarksOf joins the marks of some states of an object. Each may be nil.
func MarksOf(objects ...map[string]any) Marks {
	var marks Marks
	for _, object := range objects {
		annotations := annotationsOf(object)
		listed, _ := annotations[MarksAnnotation].(string)
		for path := range strings.FieldsSeq(listed) {
			if object["kind"] == "ControllerRevision" { // it has its workload's annotations, and that one's spec under data
				path = "data/" + path
			}
			marks = append(marks, strings.Split(path, "/"))
		}
	}
	if marks == nil {
		return nil
	}
	for _, object := range objects {
		for key := range annotationsOf(object) {
			if copiesObject(key) {
				marks = append(marks, []string{"metadata", "annotations", keyStep(key)})
			}
		}
	}
	return marks
}

func annotationsOf(object map[string]any) map[string]any {
	metadata, _ := object["metadata"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	return annotations
}

func keyStep(key string) string {
	if key == "" {
		return "%"
	}
	return url.PathEscape(key)
}

func itemStep(name string) string { return "[" + url.PathEscape(name) + "]" }

// nameOf returns "" for an item without a name.
func nameOf(item any) string {
	mapping, _ := item.(map[string]any)
	name, _ := mapping["name"].(string)
	return name
}

// String gives the value of the annotation.
func (m Marks) String() string {
	paths := make([]string, len(m))
	for i, path := range m {
		paths[i] = strings.Join(path, "/")
	}
	slices.Sort(paths)
	return strings.Join(slices.Compact(paths), " ")
}

// HideAll reports whether all that is at this place is to be hidden.
func (m Marks) HideAll() bool {
	return slices.ContainsFunc(m, func(path []string) bool { return len(path) == 0 })
}

// UnderKey returns the marks from an entry of a mapping on.
func (m Marks) UnderKey(key string) Marks {
	step := keyStep(key)
	return m.under(func(first string) bool { return first == step })
}

// UnderItem returns the marks from an item of a list on. An item whose name is not known, "", may be any.
func (m Marks) UnderItem(name string) Marks {
	step := itemStep(name)
	return m.under(func(first string) bool {
		return first == anyItem || first == step || name == "" && strings.HasPrefix(first, "[")
	})
}

func (m Marks) under(leadsHere func(first string) bool) Marks {
	var below Marks
	for _, path := range m {
		if len(path) == 0 {
			below = append(below, path)
		} else if leadsHere(path[0]) {
			below = append(below, path[1:])
		}
	}
	return below
}

// Mask returns a value with Hidden in place of each marked scalar. It shares the rest with value.
func (m Marks) Mask(value any) any {
	if len(m) == 0 || value == nil {
		return value
	}
	switch value := value.(type) {
	case map[string]any:
		masked := make(map[string]any, len(value))
		for key, child := range value {
			masked[key] = m.UnderKey(key).Mask(child)
		}
		return masked
	case []any:
		masked := make([]any, len(value))
		for i, item := range value {
			masked[i] = m.UnderItem(nameOf(item)).Mask(item)
		}
		return masked
	}
	return Hidden
}

// scalars yields what Mask hides, each with the key that it stands under.
func (m Marks) scalars(value any) iter.Seq2[string, any] {
	return func(yield func(string, any) bool) { m.yieldScalars("", value, yield) }
}

func (m Marks) yieldScalars(key string, value any, yield func(string, any) bool) (goOn bool) {
	if len(m) == 0 || value == nil {
		return true
	}
	switch value := value.(type) {
	case map[string]any:
		for childKey, child := range value {
			if !m.UnderKey(childKey).yieldScalars(childKey, child, yield) {
				return false
			}
		}
		return true
	case []any:
		for _, item := range value {
			if !m.UnderItem(nameOf(item)).yieldScalars(key, item, yield) {
				return false
			}
		}
		return true
	}
	return yield(key, value)
}

// everything marks a whole tree.
var everything = Marks{nil}

// Cover is all that must be hidden of one object.
type Cover struct {
	IsSecret bool
	Marks    Marks
}

// CoverOf joins what must be hidden of some states of an object. Each may be nil.
func CoverOf(objects ...map[string]any) Cover {
	return Cover{IsSecret: slices.ContainsFunc(objects, Is), Marks: MarksOf(objects...)}
}

// WithCopies also hides the fields of some states to which the server or a controller has copied a hidden value, as from
// serviceAccountName to serviceAccount, and the annotations of a Secret that quote its data. What the manifest has in the
// open stays so. The manifest and each state may be nil.
func (c Cover) WithCopies(manifest map[string]any, states ...map[string]any) Cover {
	originals := c.Marks
	if c.IsSecret {
		originals = append(slices.Clip(originals), []string{"data"})
	}
	if len(originals) == 0 {
		return c
	}
	hidden := &Decrypted{}
	hidden.AddPlain(c.Mask(manifest))
	for _, state := range append(states, manifest) {
		for _, scalar := range originals.scalars(state) {
			if text, isText := scalar.(string); isText && len(text) >= minWord {
				hidden.AddText(text)
			}
		}
	}
	search := markSearch{decrypted: hidden, isSecret: c.IsSecret}
	for _, state := range states {
		search.visit(state, nil, nil)
	}
	c.Marks = slices.Concat(c.Marks, search.found)
	return c
}

// Mask returns one state of the object as it may be shown.
func (c Cover) Mask(object map[string]any) map[string]any {
	if len(c.Marks) > 0 {
		object, _ = c.Marks.Mask(object).(map[string]any)
	}
	if c.IsSecret {
		return maskBelow(object, nil)
	}
	return object
}

// HasValues reports whether Mask hides anything of an object: it is a Secret, or holds decrypted values.
func HasValues(object map[string]any) bool {
	return Is(object) || annotationsOf(object)[MarksAnnotation] != nil
}
