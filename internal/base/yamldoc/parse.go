// Package yamldoc reads YAML and JSON as Kubernetes does, with line numbers,
// within limits, and with errors that never quote a value.
package yamldoc

import (
	"bytes"
	"errors"
	"io"
	"iter"

	"go.yaml.in/yaml/v3"
)

// Parse yields each document of a file. For one that cannot be read it yields an error, and goes on with the next.
func Parse(file string, text []byte) iter.Seq2[Document, *Error] {
	return func(yield func(Document, *Error) bool) { new(Budget).Parse(file, text)(yield) }
}

// ParseLastKeyWins is Parse that takes the last value of a key which is given twice, as kubectl does in a kubeconfig.
func ParseLastKeyWins(file string, text []byte) iter.Seq2[Document, *Error] {
	return func(yield func(Document, *Error) bool) { (&Budget{lastKeyWins: true}).Parse(file, text)(yield) }
}

func parseChunks(budget *Budget, file string, text []byte, yield func(Document, *Error) bool) {
	for linesBefore, chunk := range chunks(text) {
		converted, fault := convertChunk(budget, chunk)
		for _, document := range converted {
			document.file = file
			document.linesBefore = linesBefore
			if !yield(document, nil) {
				return
			}
		}
		if fault == nil {
			continue
		}
		fault.File = file
		fault.Line += linesBefore
		fault.Text = chunk
		if !yield(Document{}, fault) || budget.isSpent() {
			return
		}
	}
}

// convertChunk returns the documents of a chunk that are not empty, up to the first fault.
func convertChunk(budget *Budget, chunk []byte) ([]Document, *Error) {
	if len(chunk) > maxSeparators && countSeparators(chunk) > maxSeparators {
		return nil, &Error{Line: 1, Message: tooLong}
	}
	nodes, fault := parseChunk(chunk)
	if fault != nil || len(nodes) == 0 {
		return nil, fault
	}
	values := converter{budget: budget, positions: keyPositions{}}
	var documents []Document
	for _, node := range nodes {
		value, fault := values.value(node, 0)
		if fault != nil {
			return documents, fault
		}
		if value != nil {
			documents = append(documents, Document{Value: value, node: node, positions: values.positions})
		}
	}
	return documents, nil
}

// chunks cuts a text at its document markers, which mean the same at the start of any line.
// It yields each part with the number of lines before it.
func chunks(text []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		var chunkStart, linesBeforeChunk int
		var lineStart, linesBefore int
		for line := range bytes.Lines(text) {
			if length := markerLength(line); length > 0 {
				if !yield(linesBeforeChunk, text[chunkStart:lineStart]) {
					return
				}
				linesBeforeChunk = linesBefore
				chunkStart = lineStart + length
				for chunkStart < len(text) && text[chunkStart] == '\t' {
					chunkStart++
				}
			}
			lineStart += len(line)
			linesBefore++
		}
		yield(linesBeforeChunk, text[chunkStart:])
	}
}

// markerLength returns the length of the document marker or version directive that starts a line, or 0.
func markerLength(line []byte) int {
	switch {
	case startsWithWord(line, "---"), startsWithWord(line, "..."):
		return len("---")
	case startsWithWord(line, "%YAML"):
		return len(bytes.TrimSuffix(line, []byte("\n")))
	}
	return 0
}

func startsWithWord(line []byte, word string) bool {
	rest, found := bytes.CutPrefix(line, []byte(word))
	return found && (len(rest) == 0 || rest[0] == ' ' || rest[0] == '\t' || rest[0] == '\n')
}

// parseChunk reads JSON or YAML. A chunk that starts with a bracket may be either.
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
	nodes, yamlFault := parseYAML(chunk)
	meantAsJSON := bytes.HasPrefix(bytes.TrimLeft(trimmed, "{[ \t\n"), []byte(`"`))
	if yamlFault != nil && meantAsJSON {
		return nil, jsonFault
	}
	return nodes, yamlFault
}

func parseYAML(chunk []byte) ([]*yaml.Node, *Error) {
	var nodes []*yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(chunk))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nodes, nil
		}
		if err != nil {
			return nil, syntaxError(err.Error(), chunk)
		}
		nodes = append(nodes, document.Content...)
	}
}
