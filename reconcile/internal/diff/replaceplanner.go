package diff

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/filledin"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/write"
)

// replacePlanner validates and describes a replace, once a Comparer has found that nothing gentler will do.
type replacePlanner struct {
	client kube.Client
	takes  takesRules
	owners ownerRules
}

// replaceWithSuccessor turns an update into a replace.
func (r replacePlanner) replaceWithSuccessor(
	ctx context.Context, update *Operation, live *unstructured.Unstructured, why string,
) (*Operation, error) {
	op := *update
	op.Write = write.Replace{Create: successorOf(op.Object, op.Applied, live)}
	return r.planReplace(ctx, &op, live, why)
}

// planReplace turns an update that the server refuses into the replace that its strategy now is.
// Nothing is deleted unless its successor is valid.
func (r replacePlanner) planReplace(
	ctx context.Context, op *Operation, live *unstructured.Unstructured, why string,
) (*Operation, error) {
	replace := op.Write.(write.Replace)
	refusal := validateSuccessor(ctx, r.client, replace.Create, live)
	if refusal == nil {
		return r.describeReplace(ctx, op, live, why)
	}
	if !freesQuota(ctx, r.client, op.Object, live, refusal) {
		return blockedByServer(op.Object, live, refusal)
	}
	replace.NeedsRoom = true
	op.Write = replace
	op, err := r.describeReplace(ctx, op, live, why)
	if err == nil {
		op.Notes = append(op.Notes, "not validated until the old object has left room in its quota")
	}
	return op, err
}

// describeReplace completes a replace whose successor is valid.
func (r replacePlanner) describeReplace(
	ctx context.Context, op *Operation, live *unstructured.Unstructured, why string,
) (*Operation, error) {
	replace := op.Write.(write.Replace)
	op = &Operation{Object: op.Object, Action: object.Replace, Write: replace, Applied: op.Applied}
	successor, warnings, err := dryRunSuccessor(ctx, r.client, replace.Create)
	if err != nil {
		return nil, err
	}
	after := replace.Create.Content
	if successor == nil {
		op.describe(live, after, differencesFromManifest(op.Object, live, after))
		op.Notes = append(op.Notes, "is compared with the manifest, since the server offers no dry-run of the new object")
	} else {
		after = withoutGenerated(op.Object, successor.Object)
		op.noteDryRun(successor, warnings, live)
		op.describe(live, after, differencesOf(op.Object, live.Object, after))
	}
	if op.GroupKind() == object.ServiceKind && !filledin.IsHeadless(after) {
		op.Notes = append(op.Notes, newAddressesNote+", unless the manifest sets them")
	}
	op.require(object.AllowReplace, why+", so the object is deleted and created again")
	r.owners.check(ctx, op, live, after)
	op.deletes = &deletion{live: live}
	op, err = r.takes.check(ctx, op)
	if err != nil {
		return nil, err
	}
	if replace, isReplace := op.Write.(write.Replace); isReplace && replace.Orphan {
		op.Notes = append(op.Notes, "its claims, and other dependents that must stay, are kept")
	}
	return op, nil
}

// planDisplacing turns a create or an update into a replace that first deletes what is in its way. live is nil for a create.
func (r replacePlanner) planDisplacing(
	ctx context.Context, op *Operation, live *unstructured.Unstructured, room *room,
) (*Operation, error) {
	if create, isCreate := op.Write.(write.Create); isCreate {
		op.Action = object.Replace
		op.Write = write.Replace{Create: create}
	} else {
		op.Write = write.Replace{Create: successorOf(op.Object, op.Applied, live)}
		var err error
		op, err = r.describeReplace(ctx, op, live, "it needs what an object that is to be deleted still holds")
		if err != nil || op.Action == object.Blocked {
			return op, err
		}
	}
	return r.takes.addDisplaced(ctx, op, room)
}
