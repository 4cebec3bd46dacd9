package matrix

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Readings has the schemas of each member that has been read, by its name.
type Readings map[string]*Reading

// Reading is the schemas of one member. It never changes, and members with the same schemas share one.
// A nil Reading is that of a member which has not been read yet.
type Reading struct {
	kinds map[schema.GroupVersionKind]outcome
}

// outcome has a schema or a problem. It has neither for a kind that turned out not to be a custom resource.
type outcome struct {
	schema      *Schema
	problem     string
	isForbidden bool
}

func (r *Reading) covers(gvk schema.GroupVersionKind) bool {
	if r == nil {
		return false
	}
	_, wasRead := r.kinds[gvk]
	return wasRead
}

// mayImprove reports whether a schema is unknown for a reason that can pass, as on a server that has only just started.
func (r *Reading) mayImprove() bool {
	for _, each := range r.kinds {
		if each.problem != "" && !each.isForbidden {
			return true
		}
	}
	return false
}

// Schema returns the schema of a kind, or why it could not be read. A kind that no CRD defines has neither.
func (r *Reading) Schema(gvk schema.GroupVersionKind) (found *Schema, problem string) {
	if r == nil {
		return nil, ""
	}
	return r.kinds[gvk].schema, r.kinds[gvk].problem
}

// Problems says why some schemas could not be read. It is sorted, and has each reason once.
func (r *Reading) Problems() []string {
	if r == nil {
		return nil
	}
	problems := map[string]bool{}
	for _, each := range r.kinds {
		if each.problem != "" {
			problems[each.problem] = true
		}
	}
	return slices.Sorted(maps.Keys(problems))
}
