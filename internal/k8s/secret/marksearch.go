package secret

import (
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

// needsSearch is false for what a Secret hides anyway, for what names the object, and for fleetdeck's own marks.
func (s *markSearch) needsSearch(keys []string) bool {
	switch path := strings.Join(keys, "."); {
	case slices.Contains([]string{"apiVersion", "kind", "metadata.name", "metadata.namespace"}, path):
		return false
	case len(keys) == 3 && keys[0] == "metadata" && strings.HasPrefix(keys[2], "fleetdeck/"):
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
