// Package compare reads one object on many members, and groups the members by what it holds.
package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/version"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/k8s/kube"
)

// commonVersion returns the version of a kind that most members serve, since its fields may differ between versions.
// Among equals it takes that of ref, then the one that most members prefer, then the most mature.
func commonVersion(members []*fleet.Member, ref inspect.Ref) string {
	serving := map[string]int{}
	preferring := map[string]int{}
	for _, member := range members {
		for i, kind := range member.Catalog.Versions(ref.GroupKind()) {
			serving[kind.Version]++
			if i == 0 {
				preferring[kind.Version]++
			}
		}
	}
	if len(serving) == 0 {
		return ref.Version
	}
	preferring[ref.Version] = len(members) + 1
	return slices.MaxFunc(slices.Collect(maps.Keys(serving)), func(a, b string) int {
		return cmp.Or(serving[a]-serving[b], preferring[a]-preferring[b], version.CompareKubeAwareVersionStrings(a, b))
	})
}

// read returns the object in the version of ref, or else in the member's preferred one.
// It returns nil only if the member has said that it has no such object, or no such kind.
func read(ctx context.Context, member *fleet.Member, ref inspect.Ref) (*unstructured.Unstructured, error) {
	if member.State != fleet.Ready {
		return nil, errors.New(member.Problem())
	}
	kind, isServed, err := inspect.KindOn(member, ref.GroupVersionKind)
	if !isServed {
		return nil, err
	}
	if !kind.Namespaced {
		ref.Namespace = ""
	} else if ref.Namespace == "" {
		return nil, fmt.Errorf("its objects of the kind %s are in namespaces", ref.Kind)
	}
	response, err := kube.Client{Transport: member}.Do(ctx, kube.Request{Path: kube.Path(kind.Resource, ref.Namespace, ref.Name)})
	if kube.IsMissingObject(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return kube.Decode(response.Body)
}
