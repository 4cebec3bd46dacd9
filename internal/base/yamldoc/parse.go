// Package yamldoc reads YAML and JSON as Kubernetes does, with line numbers,
// within limits, and with errors that never quote a value.
package yamldoc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Error is a fault at a line of a file.
type Error struct {
	File    string
	Line    int
	Message string
	// Text is the document at fault, for a caller that wants to tell what it is. It is never printed.
	Text []byte
}

func (e *Error) Error() string { return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Message) }

// Document is one document that is not empty.
type Document struct {
	// Value is made of the types that JSON has, with int64 for whole numbers.
	Value  any
	file   string
	node   *yaml.Node
	offset int
}

// Parse yields each document of a file. A fault costs its own document only.
func Parse(file string, text []byte) iter.Seq2[Document, *Error] {
	return func(yield func(Document, *Error) bool) {
		converter := converter{budget: aliasBudget}
		for offset, chunk := range chunks(text) {
			nodes, fault := parseChunk(chunk)
			for _, node := range nodes {
				var value any
				if value, fault = converter.value(node, 0); fault != nil {
					break
				}
				if value != nil && !yield(Document{Value: value, file: file, node: node, offset: offset}, nil) {
					return
				}
			}
			if fault != nil {
				fault.File, fault.Line, fault.Text = file, fault.Line+offset, chunk
				if !yield(Document{}, fault) || converter.budget < 0 {
					return
				}
			}
		}
	}
}

// chunks cuts at document markers, which mean the same at the start of any line.
// It yields each part with the number of lines before it.
func chunks(text []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		start, startLine, at, line := 0, 0, 0, 0
		for content := range bytes.Lines(text) {
			skip := 0
			switch {
			case marks(content, "---"), marks(content, "..."):
				skip = len("---")
			case marks(content, "%YAML"):
				skip = len(bytes.TrimSuffix(content, []byte("\n")))
			}
			if skip > 0 {
				if !yield(startLine, text[start:at]) {
					return
				}
				start, startLine = at+skip, line
				for start < len(text) && text[start] == '\t' {
					start++
				}
			}
			at, line = at+len(content), line+1
		}
		yield(startLine, text[start:])
	}
}

func marks(line []byte, marker string) bool {
	rest, ok := bytes.CutPrefix(line, []byte(marker))
	return ok && (len(rest) == 0 || rest[0] == ' ' || rest[0] == '\t' || rest[0] == '\n')
}

func parseChunk(chunk []byte) ([]*yaml.Node, *Error) {
	trimmed := bytes.TrimSpace(chunk)
	if len(trimmed) == 0 {
		return nil, nil
	}
	if trimmed[0] != '{' && trimmed[0] != '[' {
		return parseYAML(chunk)
	}
	nodes, jsonFault := parseJSON(chunk)
	if jsonFault == nil {
		return nodes, nil
	}
	nodes, fault := parseYAML(chunk)
	if fault != nil && bytes.HasPrefix(bytes.TrimLeft(trimmed, "{[ \t\n"), []byte(`"`)) {
		return nil, jsonFault
	}
	return nodes, fault
}

func parseYAML(chunk []byte) ([]*yaml.Node, *Error) {
	var nodes []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(chunk)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nodes, nil
		} else if err != nil {
			return nil, syntaxError(err.Error(), chunk)
		}
		nodes = append(nodes, document.Content...)
	}
}

var (
	atLine        = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
	fence         = regexp.MustCompile("(?m)^```")
	oddSpace      = regexp.MustCompile(`(?m)^[ -]*([\w./-]+:)?\x{a0}`)
	control       = regexp.MustCompile(`[^\P{Cc}\t\n]`)
)

func syntaxError(message string, chunk []byte) *Error {
	fault := &Error{Line: 1, Message: atLine.ReplaceAllString(message, "")}
	if match := atLine.FindStringSubmatch(message); match != nil && match[1] != "" {
		fault.Line, _ = strconv.Atoi(match[1]) // digits only
	}
	switch match := unknownAnchor.FindStringSubmatch(message); {
	case match != nil: // the name may be a password that starts with a star
		fault.Line = lineAt(chunk, bytes.Index(chunk, []byte("*"+match[1])))
		fault.Message = "an alias names no anchor; quote a value that starts with *"
	case strings.Contains(message, "exceeded max depth"):
		fault.Message = tooDeep
	case strings.Contains(message, "control characters"):
		if at := control.FindIndex(chunk); at != nil {
			fault.Line = lineAt(chunk, at[0])
		}
	case fence.Match(chunk):
		fault.Line, fault.Message = lineAt(chunk, fence.FindIndex(chunk)[0]), "a Markdown code fence was copied with the text; remove it"
	case oddSpace.Match(chunk):
		fault.Line, fault.Message = lineAt(chunk, oddSpace.FindIndex(chunk)[0]), "a no-break space stands where YAML needs a plain one"
	case strings.Contains(message, "cannot start any token") && bytes.Contains(chunk, []byte("\n\t")):
		fault.Message += "; indent with spaces, not tabs"
	}
	return fault
}

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:min(max(offset, 0), len(text))], []byte("\n"))
}

// Child returns the part of the document under a key, or in a list under an
// index in digits. One that is missing has no Value and its parent's line.
func (d Document) Child(key string) Document {
	child := Document{file: d.file, node: d.node, offset: d.offset}
	node := d.node
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	switch value := d.Value.(type) {
	case map[string]any:
		child.Value = value[key]
		for i := 0; i+1 < len(node.Content); i += 2 {
			if node.Content[i].Value == key {
				placed := *node.Content[i+1]
				placed.Line = node.Content[i].Line
				child.node = &placed
			}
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
func (d Document) Line() int { return d.node.Line + d.offset }

// Errorf places a fault at the document.
func (d Document) Errorf(format string, args ...any) error {
	return &Error{File: d.file, Line: d.Line(), Message: fmt.Sprintf(format, args...)}
}
