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
	files   sideFiles
}

func newPatcher(settings fileSettings, options Options) *patcher {
	p := &patcher{options: options.withDefaults()}
	p.files = sideFiles{fileSettings: settings, onRead: p.options.OnRead, faults: &p.faults}
	return p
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
	for document, from := range p.files.documentsOf(path) {
		parsed, err := p.readDocument(document, from)
		if err != nil {
			p.faults.Add(err)
			continue
		}
		patches = append(patches, parsed)
	}
	return patches
}

// readDocument parses operations that are given as text before it substitutes, so that no value is read as YAML.
func (p *patcher) readDocument(document yamldoc.Document, from origin) (*patch, error) {
	document, err := withParsedOperations(document, &p.files.budget)
	if err != nil {
		return nil, err
	}
	content, isMapping := document.Value.(map[string]any)
	target, _ := content["target"].(map[string]any)
	if isMapping && from.substitutes && !isLeftAlone(content) && !isLeftAlone(target) {
		var faults []error
		template := from.template(content, textFieldsOfPatch(content))
		document, faults = from.fill(document, template, valuesOf(p.options.Variables))
		if len(faults) > 0 {
			return nil, errors.Join(faults...)
		}
	}
	return parsePatch(document, from.decrypted)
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
		if secret.HasValues(object.Object) || next.decrypted != nil {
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
		patched.objects[i].Object = markPatched(patched.objects[i].Object, object.Object, next.decrypted)
	}
	return patched.objects
}

// markPatched marks the decrypted values in a patched object: those of the patch, which may
// be nil, and those that the object had before, since a patch can move them or drop their marks.
func markPatched(patched, before map[string]any, ofPatch *secret.Decrypted) map[string]any {
	if secret.MarksOf(before) != nil {
		earlier := &secret.Decrypted{}
		earlier.AddMarked(before)
		patched = earlier.Mark(patched)
	}
	return ofPatch.Mark(patched)
}
