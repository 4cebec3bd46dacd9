package diff

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

// crdUpdate is what an object waits for that only the newer CRD of its plan allows.
const crdUpdate = "the update of its CRD"

// schemaUpdates knows the CRDs that are planned together with a target. Its methods are safe from many goroutines.
type schemaUpdates struct {
	client kube.Client
	target *desired.Target

	mu sync.Mutex
	// live has the CRDs that have been read, by name. One that is missing or cannot be read is nil.
	live map[string]map[string]any
}

func newSchemaUpdates(client kube.Client, target *desired.Target) *schemaUpdates {
	return &schemaUpdates{client: client, target: target, live: map[string]map[string]any{}}
}

func (s *schemaUpdates) liveOf(ctx context.Context, crd *desired.Object) map[string]any {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, wasRead := s.live[crd.Name]; !wasRead {
		s.live[crd.Name] = nil
		if live, _ := s.client.Get(ctx, crd.Path()); live != nil { // the CRD's own plan reports an error
			s.live[crd.Name] = live.Object
		}
	}
	return s.live[crd.Name]
}

// versionsAreAlike reports whether the versions of an object's kind differ in nothing but their names.
func (s *schemaUpdates) versionsAreAlike(wanted *desired.Object) bool {
	crd := s.target.Prerequisite(wanted.CRD())
	return crd != nil && object.StringAt(crd.Content, "spec", "conversion", "strategy") != "Webhook"
}

// isFixedByPlannedCRD reports whether the planned CRD of an object changes all that the server has refused the object for.
func (s *schemaUpdates) isFixedByPlannedCRD(ctx context.Context, wanted *desired.Object, refusal error) bool {
	causes := kube.Causes(refusal)
	crd := s.target.Prerequisite(wanted.CRD())
	isUnrelatedToSchema := len(causes) == 0 && !kube.IsUndeclaredField(refusal) && !kube.IsUnreadableManifest(refusal)
	if crd == nil || isUnrelatedToSchema {
		return false
	}
	current := schemaIn(s.liveOf(ctx, crd), wanted.Resource.Version)
	planned := schemaIn(crd.Content, wanted.Resource.Version)
	if current == nil || planned == nil || !planned.declaresAll(wanted.Content, true) {
		return false
	}
	return current.differsFrom(planned) && !slices.ContainsFunc(causes, func(cause metav1.StatusCause) bool {
		names := namesIn(cause)
		return !current.at(names).differsFrom(planned.at(names))
	})
}

var listIndex = regexp.MustCompile(`\[\d+\]`)

// namesIn returns the way to the schema that has led to a cause. A field is required by the mapping around it.
func namesIn(cause metav1.StatusCause) []string {
	names := strings.Split(listIndex.ReplaceAllString(cause.Field, ""), ".")
	if cause.Type == metav1.CauseTypeFieldValueRequired {
		return names[:len(names)-1]
	}
	return names
}

// openAPISchema is that of a custom resource, or of a part of one.
type openAPISchema map[string]any

// schemaIn returns the schema of one version of a CRD, or nil.
func schemaIn(crd map[string]any, version string) openAPISchema {
	item := fields.Step{InList: true, Keys: []fields.Key{{Name: "name", Value: version}}}
	value, _ := slices.Concat(fields.Named("spec", "versions"), fields.Path{item}).Get(crd)
	entry, _ := value.(map[string]any)
	return openAPISchema(entry).child("schema").child("openAPIV3Schema")
}

func (s openAPISchema) child(key string) openAPISchema {
	child, _ := s[key].(map[string]any)
	return child
}

// field returns the schema of a field of a mapping, or nil.
func (s openAPISchema) field(name string) openAPISchema {
	if property := s.child("properties").child(name); property != nil {
		return property
	}
	return s.child("additionalProperties")
}

// at follows the names of fields, through lists, as far as the schema knows them.
func (s openAPISchema) at(names []string) openAPISchema {
	for _, name := range names {
		inner := s
		for inner.child("items") != nil {
			inner = inner.child("items")
		}
		if inner.field(name) == nil {
			break
		}
		s = inner.field(name)
	}
	return s
}

// differsFrom passes over descriptions, and over the blanks that a server drops.
func (s openAPISchema) differsFrom(other openAPISchema) bool {
	isDropped := func(value any) bool { return value == nil || value == false || value == "" }
	return slices.ContainsFunc(fields.Compare(s, other), func(difference fields.Difference) bool {
		isDescription := difference.Path[len(difference.Path)-1].Name == "description"
		isKeptOnOneSide := !isDropped(difference.From) || !isDropped(difference.To)
		return !isDescription && isKeptOnOneSide
	})
}

// declaresAll reports whether the schema has a place for each field of a value. A whole object has its identity beside them.
func (s openAPISchema) declaresAll(value any, isWholeObject bool) bool {
	switch value := value.(type) {
	case []any:
		items := s.child("items")
		return items == nil || !slices.ContainsFunc(value, func(item any) bool { return !items.declaresAll(item, false) })
	case map[string]any:
		isWholeObject = isWholeObject || s["x-kubernetes-embedded-resource"] == true
		allowsOthers := s["x-kubernetes-preserve-unknown-fields"] == true || s["additionalProperties"] == true
		for name, inner := range value {
			field := s.field(name)
			isIdentity := isWholeObject && (name == "apiVersion" || name == "kind" || name == "metadata")
			isDeclared := isIdentity || field == nil && allowsOthers || field != nil && field.declaresAll(inner, false)
			if !isDeclared {
				return false
			}
		}
	}
	return true
}
