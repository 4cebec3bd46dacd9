package yamldoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

// parseJSON exists because a YAML parser refuses streams of objects and some of JSON's escapes.
func parseJSON(text []byte) ([]*yaml.Node, *Error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	open := []*yaml.Node{{}}
	line, counted := 1, 0
	for {
		token, err := decoder.Token()
		at := int(decoder.InputOffset())
		line, counted = line+bytes.Count(text[counted:at], []byte("\n")), at
		if errors.Is(err, io.EOF) && len(open) == 1 {
			return open[0].Content, nil
		}
		if err != nil {
			return nil, &Error{Line: line, Message: "not valid JSON here; look for a missing comma, quote or bracket"}
		}
		node := &yaml.Node{Kind: yaml.ScalarNode, Line: line}
		switch token {
		case json.Delim('}'), json.Delim(']'):
			open = open[:len(open)-1]
			continue
		case json.Delim('{'):
			node.Kind = yaml.MappingNode
		case json.Delim('['):
			node.Kind = yaml.SequenceNode
		case nil:
			node.Value = "null"
		default:
			node.Value = fmt.Sprint(token)
			if _, quoted := token.(string); quoted {
				node.Tag, node.Style = "!!str", yaml.DoubleQuotedStyle
			}
		}
		parent := open[len(open)-1]
		parent.Content = append(parent.Content, node)
		if node.Kind != yaml.ScalarNode {
			if open = append(open, node); len(open) > maxDepth+2 {
				return nil, &Error{Line: line, Message: tooDeep}
			}
		}
	}
}
