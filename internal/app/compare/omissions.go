package compare

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/filledin"
	"fleetdeck/internal/k8s/secret"
)

// The reasons of an Omission.
const (
	whyDropped   = "that Kubernetes does not store it"
	whyAllocated = "looks allocated"
	whySupplied  = "differs, but a controller fills it in"
)

// holder is a member that has the object.
type holder struct {
	answer
	member *fleet.Member
	// dropped names the fields that other members have, and that this one is too old to store.
	dropped []string
}

// markDropped sets the dropped fields of each holder, and returns the names of the members by such field.
func markDropped(holders []holder) map[string][]string {
	var droppable []string
	for _, h := range holders {
		droppable = distinct.Append(droppable, h.content.droppable()...)
	}
	namesByField := map[string][]string{}
	for i, h := range holders {
		for _, field := range droppable {
			if filledin.Drops(h.member.Version, field) && !slices.Contains(h.content.droppable(), field) {
				holders[i].dropped = append(holders[i].dropped, field)
				namesByField[field] = append(namesByField[field], h.member.Name)
			}
		}
	}
	return namesByField
}

// leaveOutAllocated takes from the holders' contents the addresses and node ports that may have been allocated,
// and that vary as if they were. It returns the names of the members by such field.
func leaveOutAllocated(holders []holder, cover secret.Cover) map[string][]string {
	valuesByField := map[string]map[types.UID]string{}
	for _, h := range holders {
		for _, path := range h.maybeAllocated {
			if valuesByField[path.String()] == nil {
				valuesByField[path.String()] = map[types.UID]string{}
			}
			value, _ := path.Get(h.content.fields)
			valuesByField[path.String()][h.uid] = fmt.Sprint(value)
		}
	}
	maps.DeleteFunc(valuesByField, func(_ string, values map[types.UID]string) bool { return !looksAllocated(values) })
	namesByField := map[string][]string{}
	for i, h := range holders {
		var allocated []fields.Path
		for _, path := range h.maybeAllocated {
			if valuesByField[path.String()] != nil {
				allocated = append(allocated, path)
				field := fields.Difference{Path: path}.Show(cover).Path // the name of a port may be a decrypted value
				namesByField[field] = append(namesByField[field], h.member.Name)
			}
		}
		if len(allocated) > 0 {
			holders[i].content = newContent(fields.WithoutAll(h.content.fields, allocated))
		}
	}
	return namesByField
}

// looksAllocated reports whether nearly each of three or more clusters has a value of its own.
// In a large fleet, some clusters pick the same node port by chance.
func looksAllocated(valueByCluster map[types.UID]string) bool {
	const minClusters = 3
	distinctValues := len(slices.Compact(slices.Sorted(maps.Values(valueByCluster))))
	return distinctValues >= minClusters && 4*distinctValues > 3*len(valueByCluster)
}

// suppliedPart stands for a ClusterRole's aggregated rules, or for an object's injected CAs.
type suppliedPart struct {
	field  string
	digest digest
}

func suppliedPartOf(live *unstructured.Unstructured) *suppliedPart {
	field, value := filledin.Supplied(live)
	if field == "" {
		return nil
	}
	return &suppliedPart{field: field, digest: digestOf(map[string]any{field: value})}
}

// differingSupplied returns the names of the members by supplied field, unless that is the same on all that have it.
func differingSupplied(holders []holder) map[string][]string {
	namesByField := map[string][]string{}
	digests := map[digest]bool{}
	for _, h := range holders {
		if h.supplied != nil {
			namesByField[h.supplied.field] = append(namesByField[h.supplied.field], h.member.Name)
			digests[h.supplied.digest] = true
		}
	}
	if len(digests) <= 1 {
		return nil
	}
	return namesByField
}
