package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/internal/base/printable"
)

// Object is one manifest, without the fields that only a server sets.
type Object struct {
	*unstructured.Unstructured
	File string
	// Line is 0 for an object that a tool made.
	Line int

	template *objectTemplate
}

// Variables returns the sorted names of the variables that the manifest refers to. There are none unless its Source has
// Substitute. A manifest that has any has not been validated yet, and must go through Substitute before it is used.
func (o Object) Variables() []string {
	if o.template == nil {
		return nil
	}
	return o.template.Names()
}

// Substitute fills in the manifest's variables and validates the result. It is an error if one has neither a value nor
// a default. A manifest without variables is returned as it is. The result shares with o all that has no variable.
func (o Object) Substitute(given map[string]Variable) (Object, error) {
	if o.template == nil {
		return o, nil
	}
	document, faults := o.template.from.fill(o.template.document, o.template.Template, valuesOf(given))
	if len(faults) > 0 {
		return Object{}, errors.Join(faults...)
	}
	filled := &reader{}
	filled.addCheckedObject(o.template.from, document)
	if err := filled.faults.Join(); err != nil {
		return Object{}, err
	}
	return filled.objects[0], nil
}

// Place gives the file and line, for messages.
func (o Object) Place() string {
	if o.Line == 0 {
		return o.File
	}
	return fmt.Sprintf("%s:%d", o.File, o.Line)
}

// Bundle holds the objects of a Source.
type Bundle struct {
	Objects []Object
	// Notices warn of the parts of a chart that will not work as it does under Helm.
	Notices []string

	// files are those of its source, which hold for its patches too.
	files fileSettings
}

// Patch returns the bundle with the patches of some files applied in order. A patch
// that matches nothing is an error. Objects that none touches are shared with b.
func (b *Bundle) Patch(files []string, options Options) (*Bundle, error) {
	p := newPatcher(b.files, options)
	objects := slices.Clone(b.Objects)
	for _, next := range p.readPatches(files) {
		p.requireMatch(next, objects)
		objects = p.applyToAll(next, objects)
	}
	p.faults.Add(findDuplicates(objects, p.options.Namespace)...)
	if err := p.faults.Join(); err != nil {
		return nil, err
	}
	return &Bundle{Objects: objects, Notices: b.Notices, files: b.files}, nil
}

// CheckPatches reports the patches that cannot be read or, unless b is nil, match nothing in it.
// It neither decrypts nor substitutes.
func (b *Bundle) CheckPatches(files []string, options Options) error {
	p := newPatcher(fileSettings{}, options)
	for _, next := range p.readPatches(files) {
		if b != nil {
			p.requireMatch(next, b.Objects)
		}
	}
	return p.faults.Join()
}

// identity tells the objects of a bundle apart.
type identity struct {
	schema.GroupKind
	namespace, name, placement string
}

func identityOf(object Object, defaultNamespace string) identity {
	return identity{
		GroupKind: object.GroupVersionKind().GroupKind(),
		namespace: cmp.Or(object.GetNamespace(), defaultNamespace),
		name:      object.GetName(),
		// Objects with different placements may share a name; a member that gets both is caught later.
		placement: object.GetAnnotations()["fleetdeck/clusters"],
	}
}

// findDuplicates returns an error for each object that an earlier one already defines.
func findDuplicates(objects []Object, defaultNamespace string) []error {
	var faults []error
	first := make(map[identity]Object, len(objects))
	for _, object := range objects {
		id := identityOf(object, defaultNamespace)
		other, twice := first[id]
		if !twice {
			first[id] = object
			continue
		}
		name := printable.Object(id.Kind, object.GetNamespace(), id.name)
		faults = append(faults, fmt.Errorf("%s: %s is already defined at %s", object.Place(), name, other.Place()))
	}
	return faults
}
