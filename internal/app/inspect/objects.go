package inspect

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
)

// servedKind is KindOn for callers that need the kind. Its error says why the member does not offer it.
func servedKind(member *fleet.Member, ref Ref) (discovery.Kind, error) {
	if kind, isServed, _ := KindOn(member, ref.GroupVersionKind); isServed {
		return kind, nil
	}
	if member.State != fleet.Ready {
		return discovery.Kind{}, errors.New(member.Problem())
	}
	return discovery.Kind{}, fmt.Errorf("%s is %s there", ref.Kind, member.Catalog.Support(ref.GroupVersionKind))
}

// get reads an object. It is an error if there is none, and every error names the member.
func get(ctx context.Context, member *fleet.Member, ref Ref) (*unstructured.Unstructured, error) {
	kind, err := servedKind(member, ref)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", member.Name, err)
	}
	object, err := kube.Client{Transport: member}.Get(ctx, kube.Path(kind.Resource, ref.Namespace, ref.Name))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", member.Name, err)
	}
	if object == nil {
		return nil, fmt.Errorf("%s: %s does not exist there", member.Name, ref)
	}
	return object, nil
}

// YAML returns an object, with its sensitive values masked.
func YAML(ctx context.Context, member *fleet.Member, ref Ref) (string, error) {
	object, err := get(ctx, member, ref)
	if err != nil {
		return "", err
	}
	object.SetManagedFields(nil)
	return fields.YAML(CoverOf(object.Object).Mask(object.Object)), nil
}

// Events gives a line for each of an object's events, the newest first.
func Events(ctx context.Context, member *fleet.Member, ref Ref) ([]string, error) {
	object, err := get(ctx, member, ref)
	if err != nil {
		return nil, err
	}
	events, err := kube.Client{Transport: member}.Events(ctx, object)
	var lines []string
	for _, event := range events {
		age := printable.Age(time.Since(kube.LastSeen(event)))
		message := secret.Scrub(event.Message, object.Object)
		lines = append(lines, fmt.Sprintf("%4s ago  %-7s  %s: %s", age, event.Type, event.Reason, message))
	}
	return lines, err
}

// KindOn finds a kind on a member: in the given version, or else in the one that the member prefers.
// isServed is false if the member is known to lack the kind. It is an error if discovery cannot tell.
func KindOn(member *fleet.Member, gvk schema.GroupVersionKind) (kind discovery.Kind, isServed bool, err error) {
	if kind, isServed := member.Catalog.Kind(gvk); isServed {
		return kind, true, nil
	}
	if versions := member.Catalog.Versions(gvk.GroupKind()); len(versions) > 0 {
		return versions[0], true, nil
	}
	if member.Catalog.Support(gvk) == discovery.Absent {
		return discovery.Kind{}, false, nil
	}
	return discovery.Kind{}, false, fmt.Errorf("whether it serves %s is unknown", gvk.GroupKind())
}
