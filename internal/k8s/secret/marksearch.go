package secret

import (
	"maps"
	"slices"
	"strings"
)

// markSearch finds the fields of one object that hold decrypted values.
type markSearch struct {
	decrypted *Decrypted
	isSecret  bool
	found     Marks
}

// visit takes the steps to a value, and among them the keys as they are written.
func (s *markSearch) visit(value any, steps, keys []string) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for key, child := range value {
			if childKeys := append(slices.Clip(keys), key); s.needsSearch(childKeys) {
				s.visit(child, append(slices.Clip(steps), keyStep(key)), childKeys)
			}
		}
	case []any:
		for _, item := range value {
			step := anyItem
			if name := nameOf(item); name != "" && !s.decrypted.isIn("name", name) {
				step = itemStep(name)
			}
			s.visit(item, append(slices.Clip(steps), step), keys)
		}
	default:
		if s.decrypted.isIn(keys[len(keys)-1], value) {
			s.found = append(s.found, steps)
		}
	}
}

var neverMarked = []string{"apiVersion", "kind", "metadata.name", "metadata.namespace", "metadata.managedFields"}

// needsSearch is false for what a Secret hides anyway, for what names the object, and for fleetdeck's own marks.
func (s *markSearch) needsSearch(keys []string) bool {
	switch path := strings.Join(keys, "."); {
	case slices.Contains(neverMarked, path):
		return false
	case len(keys) == 3 && keys[0] == "metadata" && strings.HasPrefix(keys[2], "fleetdeck/"):
		return false
	case keys[len(keys)-1] == MarksAnnotation: // as a template has it
		return false
	case s.isSecret:
		return path != "type" && !Covers(keys...)
	}
	return true
}

// widen marks the whole of each top field that has a mark. The metadata keep theirs, since they also name the object.
func (s *markSearch) widen() {
	for i, path := range s.found {
		if path[0] != "metadata" {
			s.found[i] = path[:1]
		}
	}
}

// WithMarks returns a copy of an object that also has the marks in a value of MarksAnnotation.
func WithMarks(object map[string]any, annotation string) map[string]any {
	carrier := map[string]any{"metadata": map[string]any{"annotations": map[string]any{MarksAnnotation: annotation}}}
	return withMarks(object, MarksOf(object, carrier))
}

// WithoutMarks returns a copy of an object, or of a template, that has none.
func WithoutMarks(object map[string]any) map[string]any {
	if annotations := annotationsOf(object); annotations[MarksAnnotation] != nil {
		others := maps.Clone(annotations)
		delete(others, MarksAnnotation)
		metadata := withEntry(object["metadata"].(map[string]any), "annotations", others)
		if len(others) == 0 {
			delete(metadata, "annotations")
		}
		object = withEntry(object, "metadata", metadata)
		if len(metadata) == 0 { // a template may have had none
			delete(object, "metadata")
		}
	}
	for _, key := range []string{"template", "jobTemplate"} {
		spec, _ := object["spec"].(map[string]any)
		if template, isThere := spec[key].(map[string]any); isThere {
			object = withEntry(object, "spec", withEntry(spec, key, WithoutMarks(template)))
		}
	}
	return object
}

// withMarks returns a copy of an object that has these marks. One of Kubernetes' workloads
// has them in its template too, from where its controller passes them on with the values.
func withMarks(object map[string]any, marks Marks) map[string]any {
	isWorkload := object["apiVersion"] == "apps/v1" || object["apiVersion"] == "batch/v1"
	return annotated(object, marks, isWorkload)
}

func annotated(object map[string]any, marks Marks, hasTemplates bool) map[string]any {
	annotations := withEntry(annotationsOf(object), MarksAnnotation, marks.String())
	metadata, _ := object["metadata"].(map[string]any)
	object = withEntry(object, "metadata", withEntry(metadata, "annotations", annotations))
	spec, _ := object["spec"].(map[string]any)
	for _, key := range []string{"template", "jobTemplate"} {
		template, isThere := spec[key].(map[string]any)
		inTemplate := marks.UnderKey("spec").UnderKey(key)
		if inTemplate.HideAll() {
			inTemplate = Marks{{"spec"}}
		}
		if hasTemplates && isThere && len(inTemplate) > 0 {
			object = withEntry(object, "spec", withEntry(spec, key, annotated(template, inTemplate, true)))
		}
	}
	return object
}

// withEntry returns a changed copy of a mapping, which may be nil.
func withEntry(mapping map[string]any, key string, value any) map[string]any {
	changed := make(map[string]any, len(mapping)+1)
	maps.Copy(changed, mapping)
	changed[key] = value
	return changed
}
