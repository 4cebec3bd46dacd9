package diff

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/write"
)

// freesQuota reports whether a create was refused by a quota that it fits once an old object is gone.
// The quota is checked last, so such a create is valid otherwise. Asked for a copy of the old object, it tells what that uses.
func freesQuota(
	ctx context.Context, client kube.Client, old *desired.Object, live *unstructured.Unstructured, refusal error,
) bool {
	exceeded := kube.ExceededQuota(refusal)
	if len(exceeded) == 0 {
		return false
	}
	copyErr := validateSuccessor(ctx, client, write.Create{Object: old, Content: Recreatable(live.Object)}, live)
	usedByOld := kube.ExceededQuota(copyErr)
	phase := object.StringAt(live.Object, "status", "phase")
	isFinishedPod := old.GroupKind() == object.PodKind && (phase == "Succeeded" || phase == "Failed")
	for name, use := range exceeded {
		total := use.Total()
		if !isFinishedPod || strings.HasPrefix(name, "count/") { // a finished pod is only counted
			total.Sub(usedByOld[name].Requested)
		}
		if total.Cmp(use.Limit) > 0 {
			return false
		}
	}
	return true
}

// raisedQuota returns the manifest of the quota that has refused a create, if that leaves enough room for it, or else nil.
func raisedQuota(target *desired.Target, wanted *desired.Object, refusal error) *desired.Object {
	var quota *desired.Object
	for resourceName, use := range kube.ExceededQuota(refusal) {
		quota = target.Prerequisite(object.Key{Kind: "ResourceQuota", Namespace: wanted.Namespace, Name: use.Quota})
		if quota == nil {
			return nil
		}
		written, _ := fields.Named("spec", "hard", resourceName).Get(quota.Content)
		limit, err := resource.ParseQuantity(fmt.Sprint(written))
		if err != nil || limit.Cmp(use.Total()) < 0 {
			return nil
		}
	}
	return quota
}
