package manifest

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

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
	document yamldoc.Document
	// decrypted is nil unless its file was encrypted.
	decrypted *secret.Decrypted

	// These choose the objects. Only kind is required.
	group                 *string // nil for any; "" is the core group
	kind, namespace, name string
	labels                labels.Selector

	// One of these is set.
	merge      map[string]any
	operations jsonpatch.Patch
}

// targetKeys are those that a kustomization's target may have, and that are accepted here.
var targetKeys = []string{"apiVersion", "group", "version", "kind", "namespace", "name", "labelSelector"}

// maxCopied bounds, in bytes, what the copy operations of one JSON patch add. Each may double the object.
const maxCopied = 8 << 20

// The library takes its limit from a variable, and kustomize uses the same library.
func init() { jsonpatch.AccumulatedCopySizeLimit = maxCopied }

// withParsedOperations returns a document with a list in place of operations that are given as text, as a kustomization has them.
func withParsedOperations(document yamldoc.Document, budget *yamldoc.Budget) (yamldoc.Document, error) {
	content, _ := document.Value.(map[string]any)
	text, isText := content["patch"].(string)
	if !isText || content["target"] == nil || isEncrypted(content) {
		return document, nil
	}
	for operations, fault := range budget.Parse("", []byte(text)) {
		if fault != nil {
			return document, document.Child("patch").Errorf("patch: %s", fault.Message)
		}
		document.Value = fields.Named("patch").With(content, operations.Value)
	}
	return document, nil
}

func parsePatch(document yamldoc.Document, decrypted *secret.Decrypted) (*patch, error) {
	content, _ := document.Value.(map[string]any)
	if isEncrypted(content) {
		return nil, document.Errorf(sopsMessage)
	}
	p := &patch{document: document, decrypted: decrypted, labels: labels.Everything()}
	target := document.Child("target")
	isMerge := target.Value == nil
	if isMerge {
		p.parseTarget(document, document.Child("metadata"))
	} else {
		p.parseTarget(target, target)
	}
	lacksName := isMerge && p.name == ""
	if p.kind == "" || lacksName {
		return nil, document.Errorf("a patch is part of an object, with its kind and metadata.name; " +
			"or else a target with a kind, and under patch a list of JSON patch operations")
	}
	if isMerge {
		// These two only find the object, which may be in another version.
		p.merge = fields.Named("metadata", "namespace").Without(content)
		p.merge = fields.Named("apiVersion").Without(p.merge)
		return p, nil
	}
	if err := p.parseSelectors(target); err != nil {
		return nil, err
	}
	return p, p.parseOperations(document.Child("patch"))
}

// parseTarget reads the kind and apiVersion from one part of the document, and the name and namespace from another.
func (p *patch) parseTarget(typeMeta, objectMeta yamldoc.Document) {
	p.kind = typeMeta.Child("kind").Text()
	if apiVersion := typeMeta.Child("apiVersion").Text(); apiVersion != "" {
		p.group = new(schema.FromAPIVersionAndKind(apiVersion, "").Group)
	}
	p.namespace = objectMeta.Child("namespace").Text()
	p.name = objectMeta.Child("name").Text()
}

// parseSelectors reads the keys that only a target has, and refuses unknown ones.
func (p *patch) parseSelectors(target yamldoc.Document) error {
	given, _ := target.Value.(map[string]any)
	for key, value := range given {
		if slices.Contains(targetKeys, key) {
			continue
		}
		name := secret.Hidden
		if secret.IsKey(key, value) {
			name = strconv.Quote(key)
		}
		return target.Child(key).Errorf("unknown key %s; a target has kind, name, namespace, group and labelSelector", name)
	}
	if group := target.Child("group"); group.Value != nil {
		p.group = new(group.Text())
	}
	selector, err := labels.Parse(target.Child("labelSelector").Text())
	if err != nil {
		return target.Errorf("labelSelector: %v", err)
	}
	p.labels = selector
	return nil
}

func (p *patch) parseOperations(part yamldoc.Document) error {
	operations, err := jsonpatch.DecodePatch(kube.JSON(part.Value))
	if err != nil || len(operations) == 0 {
		return part.Errorf("patch must be a list of operations, each with op and path")
	}
	p.operations = operations
	return nil
}

func (p *patch) matches(object Object, defaultNamespace string) bool {
	switch {
	case object.GetKind() != p.kind,
		p.name != "" && p.name != object.GetName(),
		p.namespace != "" && p.namespace != cmp.Or(object.GetNamespace(), defaultNamespace),
		p.group != nil && *p.group != object.GroupVersionKind().Group:
		return false
	}
	return p.labels.Matches(labels.Set(object.GetLabels()))
}

// sensitiveValues returns all that may be secret in the patch, for when it or its object has sensitive values.
func (p *patch) sensitiveValues() *secret.Values {
	classifier := &inputClassifier{values: &secret.Values{}}
	classifier.add("", p.document.Value)
	p.decrypted.AddTo(classifier.values)
	return classifier.values
}

// deletes reports whether the patch takes its object out of the bundle.
func (p *patch) deletes() bool { return p.merge["$patch"] == "delete" }

// applyTo returns the patched object as JSON.
func (p *patch) applyTo(object *unstructured.Unstructured) (patched []byte, err error) {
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
