package matrix

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/secret"
)

// Schema is what a CRD asks of its objects in one version. A SchemaReader gives equal schemas the same pointer.
type Schema struct {
	// encoded is the JSON of what normalise leaves, with the scope as a further keyword at the top.
	encoded string
}

// node is one level of an OpenAPI schema.
type node = map[string]any

// ignoredKeywords do not decide which objects are valid. Servers also word or publish some of them by their own version.
var ignoredKeywords = []string{
	"description", "title", "example", "externalDocs", "x-kubernetes-group-version-kind", "x-kubernetes-selectable-fields",
}

// normalise takes out of a schema all that may differ while the same objects are valid.
func normalise(value any) {
	level, isNode := value.(node)
	if !isNode {
		return
	}
	if isReference(level) { // a CRD can have none, so this is the server's own ObjectMeta
		clear(level)
		level["type"] = "object"
		return
	}
	for _, keyword := range ignoredKeywords {
		delete(level, keyword)
	}
	for _, keyword := range []string{"required", "enum"} {
		set, _ := level[keyword].([]any)
		slices.SortFunc(set, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	}
	for _, property := range propertiesOf(level) {
		normalise(property)
	}
	for _, keyword := range []string{"items", "additionalProperties", "not"} {
		normalise(level[keyword])
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		alternatives, _ := level[keyword].([]any)
		for _, alternative := range alternatives {
			normalise(alternative)
		}
	}
}

// isReference knows both ways in which servers write one.
func isReference(level node) bool {
	if parts, _ := level["allOf"].([]any); len(parts) == 1 {
		if part, _ := parts[0].(node); part["$ref"] != nil {
			return true
		}
	}
	return level["$ref"] != nil
}

func propertiesOf(level node) node {
	properties, _ := level["properties"].(node)
	return properties
}

// Differences lists how another schema differs from this one, by the paths that the fields have in an object.
// A field that only one of them has is one entry, which gives its type. For any other, the path ends in a keyword.
func (s *Schema) Differences(other *Schema) []fields.Shown {
	var shown []fields.Shown
	for _, difference := range compareNodes(nil, s.decode(), other.decode()) {
		shown = append(shown, difference.Show(secret.Cover{}))
	}
	return shown
}

func (s *Schema) decode() node {
	var top node
	_ = json.Unmarshal([]byte(s.encoded), &top) // it was encoded from a node
	return top
}

func compareNodes(path fields.Path, from, to node) []fields.Difference {
	if from == nil || to == nil {
		return []fields.Difference{{Path: path, From: summarise(from), To: summarise(to)}}
	}
	fromKeywords, fromChildren := split(from)
	toKeywords, toChildren := split(to)
	differences := fields.Compare(fromKeywords, toKeywords)
	for i := range differences {
		differences[i].Path = slices.Concat(path, differences[i].Path)
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(fromChildren)), maps.Keys(toChildren))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		childPath := slices.Concat(path, fields.Named(name))
		differences = append(differences, compareNodes(childPath, fromChildren[name], toChildren[name])...)
	}
	return differences
}

// everyElement is the name of the child that stands for every item of a list, or every value of a map.
const everyElement = "*"

// split divides a level into what it says of its own value, and the levels below it.
func split(level node) (keywords node, children map[string]node) {
	keywords = maps.Clone(level)
	children = map[string]node{}
	delete(keywords, "properties")
	for name, property := range propertiesOf(level) {
		if child, isNode := property.(node); isNode {
			children[name] = child
		}
	}
	for _, keyword := range []string{"items", "additionalProperties"} {
		if child, isNode := level[keyword].(node); isNode {
			children[everyElement] = child
			delete(keywords, keyword)
		}
	}
	return keywords, children
}

// summarise words a field as "string" or "object with 12 fields". It is nil for one that is missing.
func summarise(level node) any {
	if level == nil {
		return nil
	}
	summary, hasType := level["type"].(string)
	if !hasType {
		summary = "any type"
	}
	if level["x-kubernetes-int-or-string"] == true {
		summary = "integer or string"
	}
	if count := countFields(level); count > 0 {
		summary += " with " + printable.Count(count, "field")
	}
	return summary
}

// countFields counts the named fields at every depth.
func countFields(level node) int {
	count := len(propertiesOf(level))
	_, children := split(level)
	for _, child := range children {
		count += countFields(child)
	}
	return count
}
