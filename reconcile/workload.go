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

// Workload names the object that Engine.Restart or Engine.Scale acts on, and the members on which it does.
type Workload struct {
	// Kind may have an empty version. A member that does not serve the version is asked for the one that it prefers.
	Kind            schema.GroupVersionKind
	Namespace, Name string
	// Members names the members to plan for. If it is empty, the plan covers the whole fleet.
	Members []string
}

// String gives "Deployment shop/web".
func (w Workload) String() string { return printable.Object(w.Kind.Kind, w.Namespace, w.Name) }

func (w Workload) includes(member *fleet.Member) bool {
	return len(w.Members) == 0 || slices.Contains(w.Members, member.Name)
}

// check returns an error for a malformed name, and for a built-in kind that builtIn does not list, with refusal as its
// message. Every custom kind passes, since only a member can tell what that supports.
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
