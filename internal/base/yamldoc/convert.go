package yamldoc

import (
	"fmt"
	"math"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	maxDepth = 200
	tooDeep  = "nesting is deeper than the limit of 200"
	// aliasBudget bounds what the aliases of one file may expand to, in bytes of
	// text plus nodeCost for each value.
	aliasBudget = 64 << 20
	nodeCost    = 64
)

type converter struct {
	budget  int
	inAlias int
}

func fault(node *yaml.Node, format string, args ...any) *Error {
	return &Error{Line: node.Line, Message: fmt.Sprintf(format, args...)}
}

func (c *converter) value(node *yaml.Node, depth int) (any, *Error) {
	if depth > maxDepth {
		return nil, fault(node, tooDeep)
	}
	if err := c.charge(node); err != nil {
		return nil, err
	}
	switch node.Kind {
	case yaml.AliasNode:
		c.inAlias++
		defer func() { c.inAlias-- }()
		return c.value(node.Alias, depth)
	case yaml.MappingNode:
		return c.mapping(node, depth)
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, item := range node.Content {
			var err *Error
			if list[i], err = c.value(item, depth+1); err != nil {
				return nil, err
			}
		}
		return list, nil
	}
	return scalar(node)
}

func (c *converter) charge(node *yaml.Node) *Error {
	if c.inAlias > 0 {
		if c.budget -= nodeCost + len(node.Value); c.budget < 0 {
			return fault(node, "aliases expand to more than the limit of 64 MiB or a million values")
		}
	}
	return nil
}

func (c *converter) mapping(node *yaml.Node, depth int) (any, *Error) {
	out := make(map[string]any, len(node.Content)/2)
	var merged []any
	for i := 0; i+1 < len(node.Content); i += 2 {
		key := node.Content[i]
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		if key.Kind != yaml.ScalarNode {
			return nil, fault(key, "a key must be plain text")
		}
		if err := c.charge(key); err != nil {
			return nil, err
		}
		value, err := c.value(node.Content[i+1], depth+1)
		if err != nil {
			return nil, err
		}
		if key.Tag == "!!merge" {
			if several, ok := value.([]any); ok {
				merged = append(merged, several...)
			} else {
				merged = append(merged, value)
			}
			continue
		}
		if _, twice := out[key.Value]; twice {
			return nil, fault(key, "key %q is given twice", key.Value)
		}
		out[key.Value] = value
	}
	for _, source := range merged {
		fields, ok := source.(map[string]any)
		if !ok {
			return nil, fault(node, "<< must name a mapping")
		}
		for key, value := range fields {
			if _, overridden := out[key]; !overridden {
				out[key] = value
			}
		}
	}
	return out, nil
}

// Kubernetes reads YAML 1.1, in which these words are true and false.
var oldBooleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

func scalar(node *yaml.Node) (any, *Error) {
	switch tag := node.ShortTag(); tag {
	case "!!str", "!!timestamp", "!!merge":
		if value, ok := oldBooleans[node.Value]; ok && node.Style == 0 {
			return value, nil
		}
		return node.Value, nil
	case "!!binary":
		return strings.Join(strings.Fields(node.Value), ""), nil
	case "!!null":
		return nil, nil
	case "!!bool", "!!int", "!!float":
		var value any
		if node.Decode(&value) != nil {
			return nil, fault(node, "the value does not fit its tag %s", tag)
		}
		switch number := value.(type) {
		case int:
			return int64(number), nil
		case uint64:
			return float64(number), nil
		case float64:
			if math.IsNaN(number) || math.IsInf(number, 0) {
				return nil, fault(node, "JSON has no such number; quote it if it is text")
			}
		}
		return value, nil
	}
	return nil, fault(node, "Kubernetes has no custom YAML tags; quote a value that starts with !")
}
