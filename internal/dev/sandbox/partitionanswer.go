package sandbox

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"fleetdeck/internal/k8s/kube"
)

// partitionAnswer leaves the objects of other partitions out of an answer, and takes the suffix out of what remains.
// It works line by line, since a server sends each object, list and event of a watch as one line of JSON.
type partitionAnswer struct {
	http.ResponseWriter
	suffix []byte
	// isCollection is true if the answer may hold the objects of other partitions.
	isCollection bool
	// isRenamedKind is true for an answer about namespaces or nodes.
	isRenamedKind bool
	// pending is the start of a line whose end has not come yet.
	pending []byte
}

func (a *partitionAnswer) WriteHeader(code int) {
	a.Header().Del("Content-Length")
	a.ResponseWriter.WriteHeader(code)
}

// Unwrap lets the proxy flush.
func (a *partitionAnswer) Unwrap() http.ResponseWriter { return a.ResponseWriter }

func (a *partitionAnswer) Write(content []byte) (int, error) {
	if !strings.HasPrefix(a.Header().Get("Content-Type"), "application/json") {
		return a.ResponseWriter.Write(content)
	}
	for part := range bytes.Lines(content) {
		a.pending = append(a.pending, part...)
		if !bytes.HasSuffix(part, []byte("\n")) {
			break
		}
		if err := a.writePending(); err != nil {
			return 0, err
		}
	}
	return len(content), nil
}

// finish writes a last line that has no line break.
func (a *partitionAnswer) finish() {
	if len(a.pending) > 0 {
		_ = a.writePending() // the client is gone
	}
}

func (a *partitionAnswer) writePending() error {
	line := a.pending
	a.pending = nil
	if a.isCollection {
		line = a.withoutForeignObjects(line)
	}
	_, err := a.ResponseWriter.Write(bytes.ReplaceAll(line, a.suffix, nil))
	return err
}

// withoutForeignObjects filters a list or a table. For an event about a foreign object it returns nothing.
func (a *partitionAnswer) withoutForeignObjects(line []byte) []byte {
	if isEvent := bytes.HasPrefix(line, []byte(`{"type":`)); isEvent {
		if a.isForeign(line) {
			return nil
		}
		return line
	}
	var document map[string]json.RawMessage
	if err := json.Unmarshal(line, &document); err != nil {
		return line
	}
	for _, key := range []string{"items", "rows"} {
		var entries []json.RawMessage
		if err := json.Unmarshal(document[key], &entries); err == nil {
			document[key] = kube.JSON(slices.DeleteFunc(entries, a.isForeign))
		}
	}
	return append(kube.JSON(document), '\n')
}

// isForeign reports whether an item, a row or an event is of another partition, or of the server's own namespaces and nodes.
func (a *partitionAnswer) isForeign(entry json.RawMessage) bool {
	if bytes.Contains(entry, []byte(partitionMark)) {
		return !bytes.Contains(entry, a.suffix)
	}
	type metadata struct{ Name, Namespace string }
	var decoded struct {
		Metadata metadata
		Object   struct{ Metadata metadata }
	}
	_ = json.Unmarshal(entry, &decoded) // what has no metadata is shared
	hasNamespace := decoded.Metadata.Namespace+decoded.Object.Metadata.Namespace != ""
	hasName := decoded.Metadata.Name+decoded.Object.Metadata.Name != ""
	return hasNamespace || a.isRenamedKind && hasName
}
