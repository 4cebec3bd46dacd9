// Package kustomize calls the kustomize library so that no call depends on another, although the library keeps global state.
package kustomize

import (
	"errors"
	"io"
	"log"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// schemaLock guards the library's OpenAPI schema, which a kustomization may replace. Outside the lock it is the built-in one.
var schemaLock sync.Mutex

// Options adapt a build to the file system that it reads.
type Options struct {
	// Scrub sees each line that is logged during the build, since the library logs parts of its input.
	Scrub func(string) string
	// ReadsAnywhere lifts the rule that a kustomization reads only files below itself. The file system must then set a limit.
	ReadsAnywhere bool
	// CorrectOrigin sees each origin that buildMetadata has put into an object.
	CorrectOrigin func(resource.Origin) resource.Origin
}

// Build returns the YAML of the kustomization in a folder, as `kubectl kustomize` gives it.
func Build(disk filesys.FileSystem, folder string, options Options) (text []byte, err error) {
	schemaLock.Lock()
	defer schemaLock.Unlock()
	openapi.ResetOpenAPI() // a process of its own would not have parsed the built-in schema yet
	defer openapi.ResetOpenAPI()
	restoreLog := scrubLog(options.Scrub)
	defer restoreLog()
	restorePrompts := suppressPrompts()
	defer restorePrompts()
	defer func() {
		if recover() != nil {
			err = errors.New("it crashed on this input; look for a null or a misplaced list in its patches")
		}
	}()
	settings := krusty.MakeDefaultOptions()
	settings.Reorder = krusty.ReorderOptionUnspecified // as kubectl has it
	if options.ReadsAnywhere {
		settings.LoadRestrictions = types.LoadRestrictionsNone
	}
	resources, err := krusty.MakeKustomizer(settings).Run(disk, folder)
	if err != nil {
		return nil, explainPrompt(err)
	}
	for _, object := range resources.Resources() {
		if err := correctOrigins(object, options.CorrectOrigin); err != nil {
			return nil, err
		}
	}
	return resources.AsYaml()
}

// correctOrigins leaves alone an annotation that does not parse, since the build has not written it.
func correctOrigins(object *resource.Resource, correct func(resource.Origin) resource.Origin) error {
	var faults []error
	if origin, _ := object.GetOrigin(); origin != nil && correct(*origin) != *origin {
		faults = append(faults, object.SetOrigin(new(correct(*origin))))
	}
	transformers, _ := object.GetTransformations()
	if slices.ContainsFunc(transformers, func(origin *resource.Origin) bool { return correct(*origin) != *origin }) {
		faults = append(faults, object.ClearTransformations())
		for _, origin := range transformers {
			faults = append(faults, object.AddTransformation(new(correct(*origin))))
		}
	}
	return errors.Join(faults...)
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
