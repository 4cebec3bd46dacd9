package review

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// definition is what the overview reads of a CustomResourceDefinition.
type definition struct {
	Spec struct {
		Versions []definedVersion `json:"versions"`
	} `json:"spec"`
}

type definedVersion struct {
	Name    string `json:"name"`
	Served  bool   `json:"served"`
	Storage bool   `json:"storage"`
	Schema  struct {
		Root *schemaNode `json:"openAPIV3Schema"`
	} `json:"schema"`
}

type schemaNode struct {
	Type         string                 `json:"type"`
	Required     []string               `json:"required"`
	Enum         []json.RawMessage      `json:"enum"`
	Properties   map[string]*schemaNode `json:"properties"`
	Items        *schemaNode            `json:"items"`
	KeepsUnknown bool                   `json:"x-kubernetes-preserve-unknown-fields"`
	// Values is a schema or a boolean.
	Values json.RawMessage `json:"additionalProperties"`
}

// children returns the schemas one step down, by the text of that step.
func (n *schemaNode) children() map[string]*schemaNode {
	children := map[string]*schemaNode{}
	for name, property := range n.Properties {
		children["."+name] = property
	}
	if n.Items != nil {
		children["[]"] = n.Items
	}
	var values schemaNode
	if err := json.Unmarshal(n.Values, &values); err == nil {
		children[".*"] = &values
	}
	return children
}

// schemaEffect is what a change of a CRD means for its objects. The overview has them in this order.
type schemaEffect int

const (
	versionGoes schemaEffect = iota
	fieldGoes
	// fieldNarrows may make objects invalid that were valid.
	fieldNarrows
	versionComes
	fieldComes
)

// schemaChange is one line of the overview of a CRD's diff.
type schemaChange struct {
	effect schemaEffect
	// version is that of the CRD.
	version, text string
	// members is nil for a change that is on all the members of the group.
	members []string
}

// schemaChangesOf lists the versions and fields that come and go. The variants must be those of a CRD.
func schemaChangesOf(variants []Variant) []schemaChange {
	var all []schemaChange
	having := map[string][]int{}
	for number, variant := range variants {
		before := variant.before
		if len(variant.Manifest) > 0 { // a new CRD has had no versions
			before = json.RawMessage("{}")
		}
		for _, change := range compareDefinitions(before, variant.after) {
			if having[change.text] == nil {
				all = append(all, change)
			}
			having[change.text] = append(having[change.text], number)
		}
	}
	for i, change := range all {
		if numbers := having[change.text]; len(numbers) < len(variants) {
			all[i].members = membersOf(pick(variants, numbers))
		}
	}
	slices.SortStableFunc(all, func(a, b schemaChange) int { return cmp.Compare(a.effect, b.effect) })
	return all
}

// schemaComparison collects the changes of one version after another.
type schemaComparison struct {
	version string
	changes []schemaChange
}

func (c *schemaComparison) add(effect schemaEffect, text string) {
	c.changes = append(c.changes, schemaChange{effect: effect, version: c.version, text: text})
}

// compareDefinitions returns nothing if a side is missing.
func compareDefinitions(encodedBefore, encodedAfter json.RawMessage) []schemaChange {
	var before, after definition
	if err := json.Unmarshal(encodedBefore, &before); err != nil {
		return nil
	}
	if err := json.Unmarshal(encodedAfter, &after); err != nil {
		return nil
	}
	var c schemaComparison
	for _, old := range before.Spec.Versions {
		c.version = old.Name
		at := slices.IndexFunc(after.Spec.Versions, func(version definedVersion) bool { return version.Name == old.Name })
		if at < 0 {
			c.add(versionGoes, "version "+old.Name)
		} else {
			c.compareVersions(old, after.Spec.Versions[at])
		}
	}
	for _, added := range after.Spec.Versions {
		c.version = added.Name
		if !slices.ContainsFunc(before.Spec.Versions, func(version definedVersion) bool { return version.Name == added.Name }) {
			c.add(versionComes, "version "+added.Name+roleOf(added))
		}
	}
	return c.changes
}

func roleOf(version definedVersion) string {
	switch {
	case version.Storage:
		return ", in which objects are stored"
	case !version.Served:
		return ", not served"
	}
	return ""
}

func (c *schemaComparison) compareVersions(before, after definedVersion) {
	if before.Served && !after.Served {
		c.add(versionGoes, "version "+after.Name+" is no longer served")
	}
	if !before.Served && after.Served {
		c.add(versionComes, "version "+after.Name+" is now served")
	}
	if !before.Storage && after.Storage {
		c.add(versionComes, "objects are now stored in version "+after.Name)
	}
	c.compareSchemas("", before.Schema.Root, after.Schema.Root)
}

// compareSchemas names only the topmost of the fields that come or go together.
func (c *schemaComparison) compareSchemas(path string, before, after *schemaNode) {
	if before == nil || after == nil {
		return
	}
	nameOf := func(step string) string { return c.version + " " + strings.TrimPrefix(path+step, ".") }
	if after.Type != "" && before.Type != after.Type {
		c.add(fieldNarrows, nameOf("")+" becomes "+after.Type+", from "+cmp.Or(before.Type, "any type"))
	}
	if before.KeepsUnknown && !after.KeepsUnknown {
		c.add(fieldGoes, strings.TrimSpace(nameOf(""))+" keeps only the fields in its schema")
	}
	c.compareEnums(nameOf(""), before.Enum, after.Enum)
	for _, name := range after.Required {
		if !slices.Contains(before.Required, name) {
			c.add(fieldNarrows, nameOf("."+name)+" becomes required")
		}
	}
	old := before.children()
	current := after.children()
	for _, step := range slices.Sorted(maps.Keys(old)) {
		if current[step] == nil {
			c.add(fieldGoes, nameOf(step))
		}
		c.compareSchemas(path+step, old[step], current[step])
	}
	for _, step := range slices.Sorted(maps.Keys(current)) {
		if old[step] == nil {
			c.add(fieldComes, nameOf(step))
		}
	}
}

// compareEnums takes an empty list for one that allows any value.
func (c *schemaComparison) compareEnums(name string, before, after []json.RawMessage) {
	if len(after) == 0 {
		return
	}
	var allowed []string
	for _, value := range after {
		allowed = append(allowed, string(value))
	}
	if len(before) == 0 {
		c.add(fieldNarrows, name+" must now be one of "+strings.Join(allowed, ", "))
	}
	for _, value := range before {
		if !slices.Contains(allowed, string(value)) {
			c.add(fieldNarrows, name+" can no longer be "+string(value))
		}
	}
}
