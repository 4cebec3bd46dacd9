package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"fleetdeck/internal/base/yamldoc"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
)

// patch is one document of a patch file: part of an object to merge, or a target with JSON patch operations.
type patch struct {
	yamldoc.Document
	group                 *string
	kind, namespace, name string
	labels                labels.Selector
	merge                 map[string]any
	operations            jsonpatch.Patch
}

// Patch returns the bundle with the patches of some files applied in order. A patch
// that matches nothing is an error. Objects that none touches are shared with b.
func (b *Bundle) Patch(files []string, options Options) (*Bundle, error) {
	r := newReader(options)
	r.Objects, r.Notices = slices.Clone(b.Objects), b.Notices
	for _, p := range r.readPatches(files) {
		r.requireMatch(p)
		before := r.Objects
		r.Objects = make([]Object, 0, len(before))
		for _, object := range before {
			if p.matches(object, r.Namespace) {
				r.applyPatch(p, object)
			} else {
				r.Objects = append(r.Objects, object)
			}
		}
	}
	return r.finish(nil)
}

// CheckPatches reports the patches that cannot be read or, unless b is nil, match nothing in it.
func (b *Bundle) CheckPatches(files []string, options Options) error {
	r := newReader(options)
	for _, p := range r.readPatches(files) {
		if b != nil {
			r.Objects = b.Objects
			r.requireMatch(p)
		}
	}
	return errors.Join(r.faults...)
}

func (r *reader) requireMatch(p patch) {
	if !slices.ContainsFunc(r.Objects, func(object Object) bool { return p.matches(object, r.Namespace) }) {
		r.fail(p.Errorf("the patch matches nothing: the bundle has no %s", strings.TrimSpace(cmp.Or(p.kind, "such object")+" "+p.name)))
	}
}

func (r *reader) readPatches(files []string) (patches []patch) {
	for _, path := range files {
		before, faults := len(patches), len(r.faults)
		for document := range r.documents(path) {
			p, err := parsePatch(document)
			if r.fail(err); err == nil {
				patches = append(patches, p)
			}
		}
		if len(patches) == before && len(r.faults) == faults {
			r.fail(fmt.Errorf("%s: the patch file is empty", path))
		}
	}
	return patches
}

func parsePatch(d yamldoc.Document) (patch, error) {
	p := patch{Document: d, labels: labels.Everything()}
	content, _ := d.Value.(map[string]any)
	target, names := d.Child("target"), d.Child("target")
	if target.Value == nil {
		p.merge, target, names = content, d, d.Child("metadata")
	}
	p.kind, p.namespace, p.name = target.Child("kind").Text(), names.Child("namespace").Text(), names.Child("name").Text()
	if apiVersion := target.Child("apiVersion").Text(); apiVersion != "" {
		p.group = new(schema.FromAPIVersionAndKind(apiVersion, "").Group)
	}
	switch {
	case encrypted(content):
		return p, d.Errorf(sopsMessage)
	case p.kind == "" || p.merge != nil && p.name == "":
		return p, d.Errorf("a patch is part of an object, with its kind and metadata.name; or else a target with a kind, and under patch a list of JSON patch operations")
	case p.merge != nil:
		// They only find the object, which may be in another version.
		p.merge = fields.Named("apiVersion").Without(fields.Named("metadata", "namespace").Without(p.merge))
		return p, nil
	}
	return p, p.parseOperations(target)
}

func (p *patch) parseOperations(target yamldoc.Document) (err error) {
	given, _ := target.Value.(map[string]any)
	for key := range given {
		if !slices.Contains([]string{"apiVersion", "group", "version", "kind", "namespace", "name", "labelSelector"}, key) {
			return target.Child(key).Errorf("unknown key %q; a target has kind, name, namespace, group and labelSelector", key)
		}
	}
	if group := target.Child("group"); group.Value != nil {
		p.group = new(group.Text())
	}
	if p.labels, err = labels.Parse(target.Child("labelSelector").Text()); err != nil {
		return target.Errorf("labelSelector: %v", err)
	}
	list := p.Child("patch").Value
	if text, ok := list.(string); ok { // as a kustomization has it
		for document := range yamldoc.Parse("", []byte(text)) {
			list = document.Value
		}
	}
	if p.operations, err = jsonpatch.DecodePatch(kube.JSON(list)); err != nil || len(p.operations) == 0 {
		return p.Child("patch").Errorf("patch must be a list of operations, each with op and path")
	}
	return nil
}

func (p patch) matches(object Object, namespace string) bool {
	return object.GetKind() == p.kind && (p.name == "" || p.name == object.GetName()) &&
		(p.namespace == "" || p.namespace == cmp.Or(object.GetNamespace(), namespace)) &&
		(p.group == nil || *p.group == object.GroupVersionKind().Group) && p.labels.Matches(labels.Set(object.GetLabels()))
}

func (p patch) applyTo(object *unstructured.Unstructured) (patched []byte, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("the patch does not have the object's shape")
		}
	}()
	original := kube.JSON(object.Object)
	if p.merge == nil {
		return p.operations.Apply(original)
	}
	if typed, err := scheme.Scheme.New(object.GroupVersionKind()); err == nil {
		return strategicpatch.StrategicMergePatch(original, kube.JSON(p.merge), typed)
	}
	return jsonpatch.MergePatch(original, kube.JSON(p.merge)) // the merge keys of a custom kind are not known
}

// applyPatch holds the result to the same checks as a file.
func (r *reader) applyPatch(p patch, object Object) {
	if p.merge["$patch"] == "delete" {
		return
	}
	patched, err := p.applyTo(object.Unstructured)
	if err != nil {
		message := err.Error()
		if secret.Is(object.Object) {
			message = withoutContent(secret.Scrub(message, object.Object, p.merge))
		}
		r.fail(p.Errorf("the patch does not fit %s %s: %s", object.GetKind(), object.GetName(), message))
		return
	}
	result := &reader{Options: r.Options}
	result.readText("", patched, false)
	for _, err := range result.faults {
		if fault, ok := errors.AsType[*yamldoc.Error](err); ok {
			err = p.Errorf("after the patch, %s", fault.Message)
		}
		r.fail(err)
	}
	for _, changed := range result.Objects {
		object.Unstructured = changed.Unstructured
		r.Objects = append(r.Objects, object)
	}
}
