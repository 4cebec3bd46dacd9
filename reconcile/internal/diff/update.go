package diff

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/discovery"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/write"
)

// update finds the write that gives a live object the state of its manifest. It tries the gentlest first:
// an apply, then a takeover, and then a takeover that also removes the extras which stand in the way.
type update struct {
	client  kube.Client
	catalog *discovery.Catalog
	// op gets the strategy that was tried last.
	op   *Operation
	live *unstructured.Unstructured
	// content is that of op, less the keys that the server has refused for having no value.
	content map[string]any
	// movesManagers is true if all entries of managedFields have to move to the manifest's API version.
	movesManagers bool
	// onlyCreateIsAccepted is true once the server has refused all those writes, and has accepted the manifest as a new object.
	onlyCreateIsAccepted bool
}

func newUpdate(client kube.Client, catalog *discovery.Catalog, op *Operation, live *unstructured.Unstructured) *update {
	return &update{client: client, catalog: catalog, op: op, live: live, content: op.Applied, movesManagers: op.AwaitsCRD}
}

// choose gives the operation its strategy, and returns what that would make of the object.
func (u *update) choose(ctx context.Context) (*unstructured.Unstructured, error) {
	applied, err := u.tryApply(ctx)
	if content, hadNulls := write.WithoutRefusedNulls(u.content, err); hadNulls {
		u.content = content
		applied, err = u.tryApply(ctx)
	}
	if err != nil && !mayRestOnLiveObject(err) {
		return nil, err
	}
	u.movesManagers = kube.IsVersionMismatch(err)
	leavesFields := needsTakeover(u.op.Object, u.content, u.live, applied) || u.formerVersionIsGone()
	isDecided := err == nil || len(kube.ImmutableFields(err)) > 0
	if !leavesFields && isDecided {
		return applied, err
	}
	state := stateAfterTakeover(u.op.Object, u.content, u.live, applied)
	after, err := u.tryTakeover(ctx, state)
	if !mayRestOnLiveObject(err) || len(kube.ImmutableFields(err)) > 0 {
		return after, err
	}
	return u.takeBack(ctx, state, err)
}

// mayRestOnLiveObject reports whether a refusal may be for something that the object has, and the manifest lacks.
func mayRestOnLiveObject(err error) bool {
	isUnrelated := kube.IsUnreadableManifest(err) || kube.IsTransient(err) || kube.LacksRight(err) ||
		apierrors.IsInternalError(err)
	mayRestOnLive := isRefusal(err) && !isUnrelated
	return mayRestOnLive || kube.IsVersionMismatch(err) || kube.IsUnreadableLiveObject(err)
}

// isFrozen reports whether the server does not even take an update that adds nothing but an annotation.
func (u *update) isFrozen(ctx context.Context) bool {
	annotated := fields.Named("metadata", "annotations", "fleetdeck/dry-run").With(nil, "true")
	_, err := u.client.Do(ctx, write.Patch{Object: u.op.Object, Body: annotated}.DryRun())
	return err != nil
}

// formerVersionIsGone reports whether the server has forgotten which fields were applied last, along with their API version.
func (u *update) formerVersionIsGone() bool {
	former := formerVersionOf(u.op.Object, u.live)
	return former != "" && !slices.ContainsFunc(u.catalog.Versions(u.op.GroupKind()), func(kind discovery.Kind) bool {
		return kind.GroupVersion().String() == former
	})
}

// formerVersionOf returns the API version under which fleetdeck has applied an object, unless the manifest has the same.
func formerVersionOf(wanted *desired.Object, live *unstructured.Unstructured) string {
	for _, manager := range fields.Managers(live.Object) {
		version := object.StringAt(manager.Entry, "apiVersion")
		if manager.Name == object.FieldManager && manager.Applies && version != live.GetAPIVersion() && wanted.Undo == nil {
			return version
		}
	}
	return ""
}

func (u *update) tryApply(ctx context.Context) (*unstructured.Unstructured, error) {
	owners := write.Owners{ReleaseAll: u.op.IsReleased() && u.op.Undo.Foreign}
	u.op.Write = write.Apply{Object: u.op.Object, Content: u.content, Owners: owners}
	return u.op.tryWrite(ctx, u.client, u.live)
}

func (u *update) tryTakeover(ctx context.Context, state map[string]any) (*unstructured.Unstructured, error) {
	u.useTakeover(state)
	return u.op.tryWrite(ctx, u.client, u.live)
}

func (u *update) useTakeover(state map[string]any) {
	if u.movesManagers {
		state = fields.Named("metadata", "managedFields").With(state, write.EntriesAtVersion(u.live))
	}
	u.op.Write = newTakeover(u.op.Object, u.content, state, u.live)
}

// withoutDryRun chooses a takeover that waits for another part of the plan, and returns the state that it asks for.
func (u *update) withoutDryRun(awaited string) *unstructured.Unstructured {
	state := stateAfterTakeover(u.op.Object, u.content, u.live, nil)
	u.useTakeover(state)
	u.op.await(awaited)
	return &unstructured.Unstructured{Object: state}
}

// takeBack removes from a state that the server has refused as few of its extras as it takes to be accepted.
func (u *update) takeBack(ctx context.Context, state map[string]any, refusal error) (*unstructured.Unstructured, error) {
	createErr := validateSuccessor(ctx, u.client, write.Create{Object: u.op.Object, Content: u.content}, u.live)
	isUnanswered := createErr != nil && !isRefusal(createErr)
	if apierrors.IsInvalid(createErr) || isUnanswered {
		return nil, createErr // it names the manifest's own faults, and no others
	}
	var removed []extra
	for _, extras := range extrasByOrigin(u.op.Object, u.content, state, u.live) {
		removed = append(removed, extras...)
		_, err := u.tryTakeover(ctx, withoutExtras(state, removed))
		if err == nil {
			return u.keepWhatCanStay(ctx, state, removed)
		}
		if !isRefusal(err) {
			return nil, err
		}
	}
	u.onlyCreateIsAccepted = createErr == nil || freesQuota(ctx, u.client, u.op.Object, u.live, createErr)
	return nil, refusal
}

// keepWhatCanStay starts from extras without which state is accepted, and puts back each that the server accepts too.
// It goes round again after each success, since one may need another, as a mount needs its volume.
func (u *update) keepWhatCanStay(ctx context.Context, state map[string]any, removed []extra) (*unstructured.Unstructured, error) {
	for countBefore := 0; countBefore != len(removed); {
		countBefore = len(removed)
		for i := len(removed) - 1; i >= 0 && len(removed) > 1; i-- {
			fewer := slices.Delete(slices.Clone(removed), i, i+1)
			_, err := u.tryTakeover(ctx, withoutExtras(state, fewer))
			if err == nil {
				removed = fewer
			} else if !isRefusal(err) {
				return nil, err
			}
		}
	}
	for _, one := range removed {
		u.op.Notes = distinct.Append(u.op.Notes, one.note())
		u.op.takenBack = append(u.op.takenBack, one.path)
	}
	return u.tryTakeover(ctx, withoutExtras(state, removed))
}
