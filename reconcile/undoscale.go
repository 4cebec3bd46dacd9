package reconcile

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/reconcile/history"
	"fleetdeck/reconcile/internal/apply"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

const replicasNotKept = "the replicas are a decrypted value, which the journal does not keep; apply the bundle to set them back"

// planWorkloadUndo plans the reverse of a scale. It reads the journal, since a scale leaves no revision in the cluster.
func planWorkloadUndo(ctx context.Context, env *environment, run history.Run) (*Plan, error) {
	ref := Ref(run.Workload.Object)
	if run.Workload.Verb != history.Scale {
		const restarted = "there is nothing to undo: run %s restarted %s, and the old pods cannot be brought back"
		return nil, fmt.Errorf(restarted, run.ID, ref)
	}
	requests, hidden := reversalsOf(run)
	switch {
	case len(requests) == 0 && len(hidden) > 0:
		return nil, fmt.Errorf("run %s: %s", run.ID, replicasNotKept)
	case len(requests) == 0:
		return nil, fmt.Errorf("run %s scaled %s on no cluster, so there is nothing to undo", run.ID, ref)
	}
	workload := Workload{
		Kind:      schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind),
		Namespace: ref.Namespace,
		Name:      ref.Name,
		Members:   slices.Sorted(maps.Keys(requests)),
	}
	planner := &workloadPlanner{env: env, workload: workload, verb: history.Scale, undoes: run.ID}
	planner.requestFor = func(member string) memberRequest { return requests[member] }
	plan, err := planner.plan(ctx)
	if err != nil {
		return nil, err
	}
	for _, member := range hidden {
		plan.Errors = sortProblems(append(plan.Errors, Problem{Member: member, Message: replicasNotKept}))
	}
	return plan, nil
}

// reversalsOf returns the request that reverses a scale on each member that it may have reached. hidden names the members
// whose replica counts the journal has masked.
func reversalsOf(run history.Run) (requests map[string]memberRequest, hidden []string) {
	wasScaled := map[string]bool{}
	for _, result := range run.Results {
		wasScaled[result.Member] = object.Outcome(result.Outcome).MayHaveWritten() && result.Message != apply.AlreadyAsPlanned
	}
	requests = map[string]memberRequest{}
	for _, change := range run.Changes {
		from, to, isKept := recordedCounts(change)
		for _, scaled := range change.Scaled {
			switch {
			case !wasScaled[scaled.Member]:
			case !isKept:
				hidden = append(hidden, scaled.Member)
			default:
				earlier := &desired.EarlierScale{UID: types.UID(scaled.UID), Replicas: to}
				scale := &desired.Scale{Replicas: from, Reverses: earlier}
				requests[scaled.Member] = memberRequest{scale: scale, wasProtected: scaled.Protected}
			}
		}
	}
	return requests, hidden
}

// recordedCounts reads the one field in the diff of a scale.
func recordedCounts(change history.Change) (from, to int64, isKept bool) {
	if len(change.Fields) != 1 {
		return 0, 0, false
	}
	fromErr := json.Unmarshal(change.Fields[0].From, &from)
	toErr := json.Unmarshal(change.Fields[0].To, &to)
	return from, to, fromErr == nil && toErr == nil
}
