// Package kustomize calls the kustomize library so that no call depends on another, although the library keeps global state.
package kustomize

import (
	"errors"
	"io"
	"log"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// schemaLock guards the library's OpenAPI schema, which a kustomization may replace. Outside the lock it is the built-in one.
var schemaLock sync.Mutex

// Build returns the YAML of the kustomization in a folder, as `kubectl kustomize` gives it.
// The library logs parts of its input, so each line that is logged during the build first goes through scrub.
func Build(disk filesys.FileSystem, folder string, scrub func(string) string) (text []byte, err error) {
	schemaLock.Lock()
	defer schemaLock.Unlock()
	openapi.ResetOpenAPI() // a process of its own would not have parsed the built-in schema yet
	defer openapi.ResetOpenAPI()
	restoreLog := scrubLog(scrub)
	defer restoreLog()
	restorePrompts := suppressPrompts()
	defer restorePrompts()
	defer func() {
		if recover() != nil {
			err = errors.New("it crashed on this input; look for a null or a misplaced list in its patches")
		}
	}()
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified // as kubectl has it
	resources, err := krusty.MakeKustomizer(options).Run(disk, folder)
	if err != nil {
		return nil, explainPrompt(err)
	}
	return resources.AsYaml()
}

// IsClusterScoped reports whether a kind is one of Kubernetes' own that has no namespace.
func IsClusterScoped(kind schema.GroupVersionKind) bool {
	schemaLock.Lock()
	defer schemaLock.Unlock()
	return openapi.IsCertainlyClusterScoped(yaml.TypeMeta{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind})
}

// scrubLog puts scrub in front of the standard logger's output.
func scrubLog(scrub func(string) string) (restore func()) {
	scrubbed := &scrubbingWriter{next: log.Writer(), scrub: scrub}
	log.SetOutput(scrubbed)
	return func() {
		if log.Writer() == scrubbed { // the program may have chosen another output meanwhile
			log.SetOutput(scrubbed.next)
		}
	}
}

type scrubbingWriter struct {
	next  io.Writer
	scrub func(string) string
}

func (w *scrubbingWriter) Write(line []byte) (int, error) {
	_, err := io.WriteString(w.next, w.scrub(string(line)))
	return len(line), err
}
