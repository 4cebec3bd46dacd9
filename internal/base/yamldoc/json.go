package yamldoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

// parseJSON reads a stream of JSON values into the nodes that the YAML parser would give.
// That parser refuses such streams, and some of JSON's escapes.
func parseJSON(text []byte) ([]*yaml.Node, *Error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	stream := &yaml.Node{}
	open := []*yaml.Node{stream} // the stream, then each object or array that is not yet closed
	line := 1
	countedTo := 0
	for {
		token, err := decoder.Token()
		offset := int(decoder.InputOffset())
		line += bytes.Count(text[countedTo:offset], []byte("\n"))
		countedTo = offset
		if errors.Is(err, io.EOF) && len(open) == 1 {
			return stream.Content, nil
		}
		if err != nil {
			return nil, &Error{Line: line, Message: "not valid JSON here; look for a missing comma, quote or bracket"}
		}
		if token == json.Delim('}') || token == json.Delim(']') {
			open = open[:len(open)-1]
			continue
		}
		node := nodeOfToken(token, line)
		parent := open[len(open)-1]
		parent.Content = append(parent.Content, node)
		if node.Kind != yaml.ScalarNode {
			open = append(open, node)
		}
		if depth := len(open) - 2; depth > maxDepth { // a value of the stream has depth 0
			return nil, &Error{Line: line, Message: tooDeep}
		}
	}
}

// nodeOfToken returns a scalar, or for an opening bracket an empty mapping or sequence.
func nodeOfToken(token json.Token, line int) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: line}
	switch token {
	case json.Delim('{'):
		node.Kind = yaml.MappingNode
	case json.Delim('['):
		node.Kind = yaml.SequenceNode
	case nil:
		node.Value = "null"
	default:
		node.Value = fmt.Sprint(token)
		if _, quoted := token.(string); quoted {
			node.Tag = "!!str"
			node.Style = yaml.DoubleQuotedStyle
		}
	}
	return node
}
