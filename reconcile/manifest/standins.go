package manifest

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/resource"

	"fleetdeck/internal/k8s/kustomize"
	"fleetdeck/internal/k8s/secret"
)

// standIn is a file or a folder that exists only for kustomize, beside a kustomization that has been rewritten to name it.
type standIn struct {
	// name is one element of a path, and below is what follows it in the entry of the kustomization.
	name, below string
	// address is the entry that it replaces. One without an address holds the objects of a chart.
	address string
	// kustomization is the name of the file that has the entry.
	kustomization string
	// open is called when kustomize comes to the entry.
	open func() (fetched, error)
}

func (s *standIn) entry() string { return filepath.Join(s.name, s.below) }

// standIns are those of one build.
type standIns struct {
	byPath map[string]*standIn
	byName map[string]*standIn
}

// add returns the entry for a new stand-in. address is empty for a chart.
func (s *standIns) add(owner *kustomization, address string, open func() (fetched, error)) string {
	added := &standIn{
		name:          fmt.Sprintf(".fleetdeck-%d-stand-in", len(s.byName)),
		address:       address,
		kustomization: filepath.Base(owner.path),
		open:          sync.OnceValues(open),
	}
	if base, isBase := kustomize.ParseRemoteBase(address); isBase {
		// With the depth of the base, the name stays in the origin of a file that lies beside the base.
		added.below = strings.ReplaceAll(base.Folder, "..", "__")
	}
	s.byName[added.name] = added
	s.byPath[filepath.Join(owner.folder, added.entry())] = added
	return added.entry()
}

// withAddresses gives a message of kustomize the entries that the user has written.
func (s *standIns) withAddresses(message string) string {
	for _, added := range s.byName {
		written := "helmCharts"
		if added.address != "" {
			written = secret.WithoutCredentials(added.address)
		}
		message = strings.ReplaceAll(message, added.entry(), written)
	}
	return message
}

// correctOrigin returns the origin that an object or a transformer would have had without stand-ins.
func (s *standIns) correctOrigin(origin resource.Origin) resource.Origin {
	if origin.ConfiguredIn == "" {
		return s.correctPath(origin)
	}
	file := s.correctPath(resource.Origin{Repo: origin.Repo, Ref: origin.Ref, Path: origin.ConfiguredIn})
	origin.Repo = file.Repo
	origin.Ref = file.Ref
	origin.ConfiguredIn = file.Path
	return origin
}

func (s *standIns) correctPath(origin resource.Origin) resource.Origin {
	elements := strings.Split(origin.Path, string(filepath.Separator))
	for i, element := range elements {
		added := s.byName[element]
		if added == nil {
			continue
		}
		origin.Path = filepath.Join(elements[:i]...)
		if added.address == "" {
			origin.ConfiguredIn = filepath.Join(origin.Path, added.kustomization)
			origin.ConfiguredBy.APIVersion = "builtin"
			origin.ConfiguredBy.Kind = chartGeneratorKind
			origin.Path = ""
			return origin
		}
		rest, _ := filepath.Rel(added.entry(), filepath.Join(elements[i:]...)) // both start with the name
		origin = *origin.Append(added.address)
		origin.Path = filepath.Join(origin.Path, rest)
		return s.correctPath(origin)
	}
	return origin
}
