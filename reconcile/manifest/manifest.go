// Package manifest turns files, kustomizations and Helm charts into Kubernetes objects that know their file and line.
package manifest

import (
	"cmp"
	"context"

	"fleetdeck/internal/k8s/helm"
)

// Source says where a bundle's objects come from.
type Source struct {
	// Paths are files, or folders to read recursively. A folder with a kustomization is built instead.
	Paths []string
	// Kustomizations are folders to build with kustomize. Each must have a kustomization.
	Kustomizations []string
	Chart          *Chart
	// Text is read as one more file, named "stdin".
	Text []byte
	// Exclude has globs of files and folders to pass over, relative to each of Paths. ** stands for any
	// number of folders, and a glob without a slash matches a name at any depth.
	Exclude []string
	// SOPS decrypts, with the sops on PATH, each file that SOPS has encrypted. Otherwise such a file is an error.
	SOPS bool
	// Substitute turns on ${name} in manifests, patches and values files. Patches and values files are filled in from
	// Options.Variables as they are read. A manifest is returned as it is written, so that one read can serve many
	// clusters: call Object.Substitute on each object before you use it.
	Substitute bool
	// Kustomize has the settings for every kustomization of the source, whether it is in Kustomizations or below Paths.
	Kustomize Kustomize
}

// Kustomize lets the kustomizations of a Source do more than kubectl's.
type Kustomize struct {
	// Root is a folder anywhere below which a kustomization may read files. Without one, it reads only those below itself.
	Root string
	// Helm inflates helmCharts, with the helm on PATH.
	Helm bool
}

// Options say for which namespace and member a source is read.
type Options struct {
	// Namespace is what objects that name none will get. It is not written into them.
	Namespace string
	// KubeVersion and APIVersions describe the member to a chart. Without a version, a chart is checked but not rendered.
	KubeVersion string
	APIVersions []string
	// OnRead is called before each file or folder is read, or found missing.
	OnRead func(path string)
	// Variables are the values of ${name} in the patches and values files of a Source with Substitute, by name.
	// They are not put into manifests; Object.Substitute does that.
	Variables map[string]Variable
	// Cache lets several reads decrypt a file, and download a remote base or a chart, only once. The caller closes it
	// after the last read. If it is nil, the read has a cache of its own.
	Cache *Cache
}

func (o Options) withDefaults() Options {
	if o.OnRead == nil {
		o.OnRead = func(string) {}
	}
	o.Namespace = cmp.Or(o.Namespace, "default")
	return o
}

// Read returns all of a source's objects, or else all of its errors, joined.
func Read(ctx context.Context, source Source, options Options) (*Bundle, error) {
	return readWithOutput(ctx, source, options, nil)
}

// readWithOutput takes output for the source's chart, unless it is nil.
func readWithOutput(ctx context.Context, source Source, options Options, output *helm.Output) (*Bundle, error) {
	r, release := newReader(ctx, source, options)
	defer release()
	r.readPaths(ctx, source.Paths)
	for _, folder := range source.Kustomizations {
		r.options.OnRead(folder)
		r.readKustomization(ctx, folder)
	}
	if source.Chart != nil {
		r.readChart(ctx, output)
	}
	if source.Text != nil {
		r.readEncoded("stdin", source.Text)
	}
	r.faults.Add(findDuplicates(r.objects, r.options.Namespace)...)
	if err := r.faults.Join(ctx.Err()); err != nil {
		return nil, err
	}
	return &Bundle{Objects: r.objects, Notices: r.notices, files: r.files}, nil
}
