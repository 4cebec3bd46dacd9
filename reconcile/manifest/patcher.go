package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"fleetdeck/internal/base/faultlist"
	"fleetdeck/internal/base/yamldoc"
	"fleetdeck/internal/k8s/secret"
)

// patcher reads patch files and applies them to the objects of a bundle, and collects the errors of both.
type patcher struct {
	options Options
	faults  faultlist.List
	// files holds all the patch files to one set of limits.
	files yamldoc.Budget
}

func (p *patcher) readPatches(files []string) []*patch {
	var patches []*patch
	for _, path := range files {
		faultsBefore := p.faults.Count()
		inFile := p.readFile(path)
		if len(inFile) == 0 && p.faults.Count() == faultsBefore && !p.faults.Stopped() {
			p.faults.Add(fmt.Errorf("%s: the patch file is empty", path))
		}
		patches = append(patches, inFile...)
	}
	return patches
}

func (p *patcher) readFile(path string) []*patch {
	var patches []*patch
	for document := range documentsOf(path, p.options.OnRead, &p.files, &p.faults) {
		parsed, err := parsePatch(document, &p.files)
		if err != nil {
			p.faults.Add(err)
			continue
		}
		patches = append(patches, parsed)
	}
	return patches
}

func (p *patcher) requireMatch(next *patch, objects []Object) {
	if !slices.ContainsFunc(objects, func(object Object) bool { return next.matches(object, p.options.Namespace) }) {
		wanted := strings.TrimSpace(cmp.Or(next.kind, "such object") + " " + next.name)
		p.faults.Add(next.document.Errorf("the patch matches nothing: the bundle has no %s", wanted))
	}
}

// applyToAll returns the objects after one patch.
func (p *patcher) applyToAll(next *patch, objects []Object) []Object {
	after := make([]Object, 0, len(objects))
	var results yamldoc.Budget // a small patch of many objects can make a large bundle
	for _, object := range objects {
		switch {
		case p.faults.Stopped() || !next.matches(object, p.options.Namespace):
			after = append(after, object)
		case !next.deletes():
			after = append(after, p.apply(next, object, &results)...)
		}
	}
	return after
}

// apply returns what a patch makes of one object, with that object's file and line. The result is checked as a file is.
func (p *patcher) apply(next *patch, object Object, results *yamldoc.Budget) []Object {
	text, err := next.applyTo(object.Unstructured)
	if err != nil {
		message := err.Error()
		if secret.Is(object.Object) {
			message = next.sensitiveValues().Scrub(message, object.Object)
		}
		p.faults.Add(next.document.Errorf("the patch does not fit %s %s: %s", object.GetKind(), object.GetName(), message))
		return nil
	}
	patched := &reader{options: p.options, budget: *results}
	patched.readText(origin{}, text)
	*results = patched.budget
	p.faults.AddList(&patched.faults, func(err error) error {
		if fault, hasPlace := errors.AsType[*yamldoc.Error](err); hasPlace {
			return next.document.Errorf("after the patch, %s", fault.Message)
		}
		return err
	})
	for i := range patched.objects {
		patched.objects[i].File = object.File
		patched.objects[i].Line = object.Line
	}
	return patched.objects
}
