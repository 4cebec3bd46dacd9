package diff

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/write"
)

// restartTimeLayout has microseconds, since a second restart with the same value would restart nothing.
const restartTimeLayout = "2006-01-02T15:04:05.000000Z07:00"

// restartOf returns the write that restarts a workload, or says why there is none.
func restartOf(wanted *desired.Object, live map[string]any) (restart write.Restart, obstacle string) {
	at := wanted.Restart.At.UTC()
	if wanted.GroupKind() == object.RolloutKind {
		// Argo Rollouts deletes the pods that are older. It keeps whole seconds in its status, and waits until that is equal.
		return write.Restart{Address: wanted.Address, Path: fields.Named("spec", "restartAt"), Time: at.Format(time.RFC3339)}, ""
	}
	if _, hasPods := fields.Named("spec", "template", "spec", "containers").Get(live); !hasPods {
		return restart, "has no pod template in spec.template, so it cannot be restarted"
	}
	if paused, _ := fields.Named("spec", "paused").Get(live); paused == true {
		return restart, "is paused, so it would not restart; resume it first, as `kubectl rollout resume` does"
	}
	return write.Restart{Address: wanted.Address, Path: restartedAtPath, Time: at.Format(restartTimeLayout)}, ""
}

func planRestart(
	ctx context.Context, client kube.Client, wanted *desired.Object, live *unstructured.Unstructured,
) (*Operation, error) {
	restart, obstacle := restartOf(wanted, live.Object)
	if obstacle != "" {
		return Blocked(wanted, obstacle), nil
	}
	if present, _ := restart.Path.Get(live.Object); present == restart.Time {
		return nil, nil
	}
	op := &Operation{Object: wanted, Action: object.Update, Write: restart}
	after, err := op.tryWrite(ctx, client, live)
	if err != nil {
		return blockedByServer(wanted, live, err)
	}
	if stored, _ := restart.Path.Get(after.Object); stored != restart.Time {
		return Blocked(wanted, "the server does not store "+restart.Path.String()+", so it would not restart"), nil
	}
	op.describe(live, after.Object, differencesOf(wanted, live.Object, after.Object))
	withoutOwner(op.Fields, object.RestartManager)
	return op, nil
}

// whyPodsStay says why a restart would leave some or all pods of a workload as they are, or returns "".
func whyPodsStay(live *unstructured.Unstructured) string {
	replicas, hasReplicas, _ := unstructured.NestedInt64(live.Object, "spec", "replicas")
	ready, _, _ := unstructured.NestedInt64(live.Object, "status", "readyReplicas")
	partition, _, _ := unstructured.NestedInt64(live.Object, "spec", "updateStrategy", "rollingUpdate", "partition")
	goesInOrder := object.StringAt(live.Object, "spec", "podManagementPolicy") == "OrderedReady"
	switch {
	case hasReplicas && replicas == 0:
		return "it has 0 replicas, so there is no pod to restart"
	case object.StringAt(live.Object, "spec", "updateStrategy", "type") == "OnDelete":
		return "its update strategy is OnDelete, so no pod restarts until you delete it"
	case partition > 0:
		return fmt.Sprintf("its update strategy has a partition of %d, and the pods within that do not restart", partition)
	case goesInOrder && ready < replicas:
		return "it replaces no pod while one is not ready; delete a pod that stays so, once the restart is written"
	}
	return ""
}
