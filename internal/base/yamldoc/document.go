package yamldoc

import (
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Document is a YAML or JSON document that is not empty, or a part of one. It knows its file and line.
type Document struct {
	// Value is made of the types that JSON has, with int64 for whole numbers.
	Value       any
	file        string
	node        *yaml.Node
	linesBefore int // the lines of the file before those that node counts
	positions   keyPositions
}

// Child returns the part of the document under a key, or in a list under an
// index in digits. One that is missing has no Value and its parent's line.
func (d Document) Child(key string) Document {
	child := Document{file: d.file, node: d.node, linesBefore: d.linesBefore, positions: d.positions}
	node := followAlias(d.node)
	switch value := d.Value.(type) {
	case map[string]any:
		child.Value = value[key]
		if i, found := d.positions.find(node, key); found {
			atKeyLine := *node.Content[i+1]
			atKeyLine.Line = node.Content[i].Line
			child.node = &atKeyLine
		}
	case []any:
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(value) {
			child.Value = value[i]
			if node.Kind == yaml.SequenceNode && i < len(node.Content) {
				child.node = node.Content[i]
			}
		}
	}
	return child
}

// Items returns the parts of a list.
func (d Document) Items() []Document {
	list, _ := d.Value.([]any)
	items := make([]Document, len(list))
	for i := range items {
		items[i] = d.Child(strconv.Itoa(i))
	}
	return items
}

// Text returns a scalar as it was written, so that a name such as 1.10 or no stays as it is.
func (d Document) Text() string {
	switch value := d.Value.(type) {
	case nil, map[string]any, []any:
		return ""
	case string:
		return value
	}
	if d.node.Kind == yaml.ScalarNode {
		return d.node.Value
	}
	return fmt.Sprint(d.Value)
}

// Line is where the document, or the part of it, starts.
func (d Document) Line() int { return d.node.Line + d.linesBefore }

// Place gives "file:line".
func (d Document) Place() string { return fmt.Sprintf("%s:%d", d.file, d.Line()) }

// PlaceOf is Place for some text within a scalar. In a literal block, that is on a line of its own.
func (d Document) PlaceOf(text string) string {
	line := d.Line()
	if before, _, isThere := strings.Cut(d.node.Value, text); isThere && d.node.Style&yaml.LiteralStyle != 0 {
		line += 1 + strings.Count(before, "\n")
	}
	return fmt.Sprintf("%s:%d", d.file, line)
}

// AtLinesOf returns the document with the line numbers of another that has the same keys.
func (d Document) AtLinesOf(other Document) Document {
	other.Value = d.Value
	other.file = d.file
	return other
}

// Errorf returns an *Error with the document's file and line.
func (d Document) Errorf(format string, args ...any) error {
	return &Error{File: d.file, Line: d.Line(), Message: fmt.Sprintf(format, args...)}
}
