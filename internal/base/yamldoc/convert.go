package yamldoc

import (
	"fmt"
	"math"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// converter turns the nodes of one chunk into the values that JSON has, within the limits.
type converter struct {
	budget     *Budget
	aliasDepth int // how many aliases are being expanded
	positions  keyPositions
}

func followAlias(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func errorAt(node *yaml.Node, format string, args ...any) *Error {
	return &Error{Line: node.Line, Message: fmt.Sprintf(format, args...)}
}

func (c *converter) value(node *yaml.Node, depth int) (any, *Error) {
	if depth > maxDepth {
		return nil, errorAt(node, tooDeep)
	}
	c.budget.values++
	if c.budget.values > maxValues {
		return nil, errorAt(node, tooMany)
	}
	if err := c.chargeExpansion(node); err != nil {
		return nil, err
	}
	switch node.Kind {
	case yaml.AliasNode:
		c.aliasDepth++
		defer func() { c.aliasDepth-- }()
		return c.value(node.Alias, depth)
	case yaml.MappingNode:
		return c.mapping(node, depth)
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, item := range node.Content {
			value, err := c.value(item, depth+1)
			if err != nil {
				return nil, err
			}
			list[i] = value
		}
		return list, nil
	}
	return scalar(node)
}

// chargeExpansion takes a node's cost out of the budget, if the node is reached through an alias.
func (c *converter) chargeExpansion(node *yaml.Node) *Error {
	if c.aliasDepth == 0 {
		return nil
	}
	c.budget.expansion += nodeCost + len(node.Value)
	if c.budget.expansion > maxExpansion {
		return errorAt(node, tooExpanded)
	}
	return nil
}

func (c *converter) mapping(node *yaml.Node, depth int) (any, *Error) {
	if c.budget.lastKeyWins {
		dropRepeatedKeys(node)
	}
	out := make(map[string]any, len(node.Content)/2)
	c.positions.add(node)
	var mergeSources []any
	for i := 0; i+1 < len(node.Content); i += 2 {
		key := followAlias(node.Content[i])
		if key.Kind != yaml.ScalarNode {
			return nil, errorAt(key, "a key must be plain text")
		}
		if err := c.chargeExpansion(key); err != nil {
			return nil, err
		}
		value, err := c.value(node.Content[i+1], depth+1)
		if err != nil {
			return nil, err
		}
		if key.Tag == "!!merge" {
			if several, ok := value.([]any); ok {
				mergeSources = append(mergeSources, several...)
			} else {
				mergeSources = append(mergeSources, value)
			}
			continue
		}
		if _, twice := out[key.Value]; twice {
			return nil, givenTwice(key, value)
		}
		out[key.Value] = value
	}
	if err := merge(node, out, mergeSources); err != nil {
		return nil, err
	}
	return out, nil
}

// dropRepeatedKeys leaves in a mapping only the last entry of each key, so that its lines are those of its values.
func dropRepeatedKeys(mapping *yaml.Node) {
	last := map[string]int{}
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		last[mapping.Content[i].Value] = i
	}
	var kept []*yaml.Node
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if key := mapping.Content[i]; last[key.Value] == i || key.Tag == "!!merge" {
			kept = append(kept, key, mapping.Content[i+1])
		}
	}
	mapping.Content = kept
}

var plainName = regexp.MustCompile(`^[\w./-]+$`)

// givenTwice names the key only if it is a name with a value. Any other may be a value that lacks a space or quotes.
func givenTwice(key *yaml.Node, value any) *Error {
	if value == nil || !plainName.MatchString(key.Value) {
		return errorAt(key, "a key is given twice")
	}
	return errorAt(key, "key %q is given twice", key.Value)
}

// merge carries out a mapping's "<<" keys. Its own keys win over the sources, and earlier sources over later ones.
func merge(node *yaml.Node, into map[string]any, sources []any) *Error {
	for _, source := range sources {
		fields, isMapping := source.(map[string]any)
		if !isMapping {
			return errorAt(node, "<< must name a mapping")
		}
		for key, value := range fields {
			if _, overridden := into[key]; !overridden {
				into[key] = value
			}
		}
	}
	return nil
}

// yaml11Booleans are the further words for true and false in YAML 1.1, which Kubernetes reads.
var yaml11Booleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

func scalar(node *yaml.Node) (any, *Error) {
	switch tag := node.ShortTag(); tag {
	case "!!str", "!!timestamp", "!!merge":
		unquoted := node.Style == 0
		if value, isBoolean := yaml11Booleans[node.Value]; isBoolean && unquoted {
			return value, nil
		}
		return node.Value, nil
	case "!!binary":
		return strings.Join(strings.Fields(node.Value), ""), nil
	case "!!null":
		return nil, nil
	case "!!bool", "!!int", "!!float":
		var value any
		if err := node.Decode(&value); err != nil {
			return nil, errorAt(node, "the value does not fit its tag %s", tag)
		}
		switch number := value.(type) {
		case int:
			return int64(number), nil
		case uint64:
			return float64(number), nil
		case float64:
			if math.IsNaN(number) || math.IsInf(number, 0) {
				return nil, errorAt(node, "JSON has no such number; quote it if it is text")
			}
		}
		return value, nil
	}
	return nil, errorAt(node, "Kubernetes has no custom YAML tags; quote a value that starts with !")
}
