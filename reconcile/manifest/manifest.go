// Package manifest turns files, kustomizations and Helm charts into Kubernetes objects that know their file and line.
package manifest

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// maxObjects is the most that one bundle may hold.
const maxObjects = 50_000

var errTooMany = errors.New("the bundle has more than the limit of 50,000 objects; split it")

// Source says where a bundle's objects come from.
type Source struct {
	// Paths are files, or folders to read recursively. A folder with a kustomization is built instead.
	Paths []string
	// Kustomizations are folders that must have one.
	Kustomizations []string
	Chart          *Chart
	// Text is read as one more file, named "stdin".
	Text []byte
}

// Object is one manifest, without the fields that only a server sets.
type Object struct {
	*unstructured.Unstructured
	File string
	// Line is 0 for an object that a tool made.
	Line int
}

// Place gives the file and line, for messages.
func (o Object) Place() string {
	if o.Line == 0 {
		return o.File
	}
	return fmt.Sprintf("%s:%d", o.File, o.Line)
}

// Bundle is what a Source gave.
type Bundle struct {
	Objects []Object
	// Notices tell of what a chart does that will not work as it does under Helm.
	Notices []string
}

// Options are the circumstances of one reading.
type Options struct {
	// Namespace is what objects that name none will get. It is not written into them.
	Namespace string
	// KubeVersion and APIVersions describe the member to a chart. Without a version, a chart is checked but not rendered.
	KubeVersion string
	APIVersions []string
	// OnRead is called before each file or folder is read, or found missing.
	OnRead func(path string)
}

// Read returns all of a source's objects, or else all of its errors, joined.
func Read(ctx context.Context, source Source, options Options) (*Bundle, error) {
	r := newReader(options)
	r.readPaths(ctx, source.Paths)
	for _, folder := range source.Kustomizations {
		r.OnRead(folder)
		r.readKustomization(ctx, folder)
	}
	if source.Chart != nil {
		r.readChart(ctx, source.Chart)
	}
	if source.Text != nil {
		r.readRaw("stdin", source.Text)
	}
	return r.finish(ctx.Err())
}

func newReader(options Options) *reader {
	if options.OnRead == nil {
		options.OnRead = func(string) {}
	}
	options.Namespace = cmp.Or(options.Namespace, "default")
	return &reader{Options: options}
}

func (r *reader) finish(err error) (*Bundle, error) {
	r.findDuplicates()
	if err := errors.Join(append(r.faults, err)...); err != nil {
		return nil, err
	}
	return &r.Bundle, nil
}

func (r *reader) notice(format string, args ...any) {
	r.Notices = append(r.Notices, fmt.Sprintf(format, args...))
}

type reader struct {
	Options
	Bundle
	faults []error
	full   bool
}

// fail collects an error, if it is one. Past a hundred, more would only bury the first.
func (r *reader) fail(err error) {
	const most = 100
	switch {
	case err == nil || len(r.faults) > most:
	case len(r.faults) == most:
		r.faults, r.full = append(r.faults, errors.New("more errors follow; mend these first")), true
	default:
		r.faults = append(r.faults, err)
	}
}
