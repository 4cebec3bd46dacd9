package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/printable"
	"fleetdeck/reconcile/history"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

// Workload says what to restart or scale, and where.
type Workload struct {
	// Kind may lack its version. A member that does not serve the version is asked in the one that it prefers.
	Kind            schema.GroupVersionKind
	Namespace, Name string
	// Members are the names of those to plan. The default is all of the fleet.
	Members []string
}

// String gives "Deployment shop/web".
func (w Workload) String() string { return printable.Object(w.Kind.Kind, w.Namespace, w.Name) }

func (w Workload) includes(member *fleet.Member) bool {
	return len(w.Members) == 0 || slices.Contains(w.Members, member.Name)
}

// check refuses a malformed name, and with refusal a built-in kind that is not listed in builtIn.
// It lets every custom kind pass, since only a member can tell what that allows.
func (w Workload) check(builtIn []string, refusal string) error {
	for _, segment := range []string{w.Namespace, w.Name} {
		if w.Name == "" || len(content.IsPathSegmentName(segment)) > 0 {
			return fmt.Errorf("%q does not name one workload", w.String())
		}
	}
	if kind := w.Kind.GroupKind(); !object.IsCustom(kind) && !slices.Contains(builtIn, kind.String()) {
		return fmt.Errorf("%s %s", w, refusal)
	}
	return nil
}

func planRestart(ctx context.Context, env *environment, spec Spec, workload Workload) (*Plan, error) {
	const refusal = "cannot be restarted; a Deployment, a StatefulSet, a DaemonSet, an Argo Rollout " +
		"and a custom kind with a pod template can"
	if err := workload.check([]string{"Deployment.apps", "StatefulSet.apps", "DaemonSet.apps"}, refusal); err != nil {
		return nil, err
	}
	restart := &desired.Restart{At: time.Now()}
	planner := &workloadPlanner{env: env, spec: spec, workload: workload, verb: history.Restart}
	planner.requestFor = func(string) memberRequest { return memberRequest{restart: restart} }
	return planner.plan(ctx)
}

func planScale(ctx context.Context, env *environment, spec Spec, workload Workload, replicas int32) (*Plan, error) {
	const refusal = "cannot be scaled; a Deployment, a StatefulSet, a ReplicaSet, a ReplicationController " +
		"and a custom kind with a scale subresource can"
	scalable := []string{"Deployment.apps", "StatefulSet.apps", "ReplicaSet.apps", "ReplicationController"}
	if err := workload.check(scalable, refusal); err != nil {
		return nil, err
	}
	if replicas < 0 {
		return nil, errors.New("the replicas must be 0 or more")
	}
	scale := &desired.Scale{Replicas: int64(replicas)}
	planner := &workloadPlanner{env: env, spec: spec, workload: workload, verb: history.Scale}
	planner.requestFor = func(string) memberRequest { return memberRequest{scale: scale} }
	return planner.plan(ctx)
}
