package manifest

import (
	"fmt"

	"fleetdeck/internal/base/yamldoc"
)

// kustomization is a kustomization file that a build has come to.
type kustomization struct {
	// path is the file, and folder the real path of what its entries are relative to.
	path, folder string
	text         []byte
	// namespace is its own, or else that of the nearest kustomization that led to it and has one.
	namespace string
	// clone is nil unless it is part of a remote base.
	clone *clone
}

// document has no Value if the text does not parse.
func (k *kustomization) document() yamldoc.Document {
	for document, fault := range yamldoc.ParseLastKeyWins(k.path, k.text) {
		if fault != nil {
			break
		}
		return document
	}
	return yamldoc.Document{}
}

// place gives the file and line of a part of it.
func (k *kustomization) place(steps ...string) string {
	document := k.document()
	if document.Value == nil {
		return k.path
	}
	for _, step := range steps {
		document = document.Child(step)
	}
	return document.Place()
}

// faultAt returns an error that starts with the file and line of an entry in one of its lists.
func (k *kustomization) faultAt(list string, index int, err error) error {
	return fmt.Errorf("%s: kustomize: %w", k.place(list, fmt.Sprint(index)), err)
}
