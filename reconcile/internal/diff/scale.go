package diff

import (
	"context"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/write"
)

// replicaCount is the number of replicas that a workload asks for.
type replicaCount struct {
	value int64
	// path is where the workload keeps it. It is nil if only the workload's Scale is known to have it.
	path fields.Path
}

// planScale also returns the workload as it would be, unless there is no operation or that is blocked.
func planScale(
	ctx context.Context, client kube.Client, wanted *desired.Object, live *unstructured.Unstructured,
) (op *Operation, after map[string]any, err error) {
	if earlier := wanted.Scale.Reverses; earlier != nil && earlier.UID != live.GetUID() {
		return Blocked(wanted, "is not the object that the run scaled, but another of the same name"), nil, nil
	}
	count, err := readReplicaCount(ctx, client, wanted.Address, live)
	switch {
	case apierrors.IsNotFound(err):
		return Blocked(wanted, "has no scale subresource, so it cannot be scaled"), nil, nil
	case err != nil:
		op, err = blockedByServer(wanted, live, err)
		return op, nil, err
	case count.value == wanted.Scale.Replicas:
		return nil, nil, nil
	case count.path == nil && secret.HasValues(live.Object):
		return Blocked(wanted, "its replicas may be a decrypted value, and its CRD, which tells, cannot be read"), nil, nil
	}
	scale := write.Scale{Address: wanted.Address, From: count.value, To: wanted.Scale.Replicas}
	op = &Operation{Object: wanted, Action: object.Update, Write: scale}
	answer, err := op.tryWrite(ctx, client, live)
	if err != nil {
		op, err = blockedByServer(wanted, live, err)
		return op, nil, err
	}
	stored, _, _ := unstructured.NestedInt64(answer.Object, "spec", "replicas") // it is left out at 0
	if stored == count.value {
		return Blocked(wanted, "the server, or a webhook, keeps its replicas as they are"), nil, nil
	}
	difference := fields.Difference{Path: count.path, From: count.value, To: stored}
	if count.path == nil {
		after = live.Object
		difference.Path = replicasPath
		op.Notes = append(op.Notes, "is shown as its scale subresource, since its CRD cannot be read")
	} else {
		after = count.path.With(live.Object, stored)
	}
	op.describe(live, after, []fields.Difference{difference})
	withoutOwner(op.Fields, object.ScaleManager)
	op.replicas = count
	return op, after, nil
}

// readReplicaCount sends no request for a kind of Kubernetes itself. It returns NotFound if there is no scale subresource.
func readReplicaCount(
	ctx context.Context, client kube.Client, address object.Address, live *unstructured.Unstructured,
) (replicaCount, error) {
	if !object.IsCustom(address.GroupKind()) {
		value, _, _ := unstructured.NestedInt64(live.Object, "spec", "replicas")
		return replicaCount{value: value, path: replicasPath}, nil
	}
	scale, err := kube.Into[autoscalingv1.Scale](ctx, client, kube.Request{Path: address.Path() + "/scale"})
	if err != nil {
		return replicaCount{}, err
	}
	return replicaCount{value: int64(scale.Spec.Replicas), path: customReplicasPath(ctx, client, address)}, nil
}

// customReplicasPath returns nil for a kind whose CRD may not be read, or that an aggregated server has.
func customReplicasPath(ctx context.Context, client kube.Client, address object.Address) fields.Path {
	type definition struct {
		Spec struct {
			Versions []struct {
				Name         string `json:"name"`
				Subresources struct {
					Scale struct {
						SpecReplicasPath string `json:"specReplicasPath"`
					} `json:"scale"`
				} `json:"subresources"`
			} `json:"versions"`
		} `json:"spec"`
	}
	crds := schema.GroupVersionResource{Group: object.CRDKind.Group, Version: "v1", Resource: "customresourcedefinitions"}
	crd, _ := kube.Into[definition](ctx, client, kube.Request{Path: kube.Path(crds, "", address.CRD().Name)})
	for _, version := range crd.Spec.Versions {
		if path := version.Subresources.Scale.SpecReplicasPath; version.Name == address.Resource.Version && path != "" {
			return fields.Named(strings.Split(strings.TrimPrefix(path, "."), ".")...)
		}
	}
	return nil
}
