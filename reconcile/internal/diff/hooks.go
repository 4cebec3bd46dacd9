package diff

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/write"
)

// This file finds out what can be known of a release's hooks before they run.

// triedHook is what the member has said of one hook.
type triedHook struct {
	*desired.Hook
	// live is the object that has its name, or nil.
	live *unstructured.Unstructured
	// obstacle says why the member would not take it, and err that it has not answered.
	obstacle string
	err      error
}

// planHooks returns why some hook cannot run. It adds to the release's operation the consent that the hooks need.
func planHooks(ctx context.Context, client kube.Client, result *Result, op *Operation) (obstacle string, err error) {
	var hooks []*triedHook
	for _, hook := range op.Release.Hooks() {
		hooks = append(hooks, &triedHook{Hook: hook})
	}
	async.Each(hooks, object.AtOnce, func(hook *triedHook) { hook.try(ctx, client, result) })
	op.HookUIDs = map[object.Key]types.UID{}
	for _, hook := range hooks {
		if hook.obstacle != "" || hook.err != nil {
			return fmt.Sprintf("its %s cannot be created: %s", hook.Hook, hook.obstacle), hook.err
		}
		if hook.live != nil {
			op.HookUIDs[hook.Key] = hook.live.GetUID()
			hook.requireConsent(op, result)
		}
		if slices.Contains(op.Release.Pre, hook.Hook) && hook.Name != "" && hook.GroupKind() != object.CRDKind {
			writeTwinAgain(result, hook)
		}
	}
	return "", nil
}

func (h *triedHook) try(ctx context.Context, client kube.Client, result *Result) {
	h.obstacle = cmp.Or(h.Obstacle, whyOutOfScope(result.Target, h.Object))
	if h.obstacle != "" || h.AwaitsCRD {
		return
	}
	var err error
	if h.Name != "" {
		h.live, err = client.Get(ctx, h.Path())
	}
	if h.live != nil && object.RunsToAnEnd(h.GroupKind()) && !h.ReplacesObject() { // a write over it would start nothing
		h.obstacle = "one of that name exists, and its delete policy does not remove it; delete it, or add before-hook-creation"
		return
	}
	if err == nil {
		_, err = client.Do(ctx, write.Hook{Object: h.Object}.DryRun())
	}
	// The object that is there now may hold the quota or the address that the hook needs.
	isInTheWay := h.live != nil && (kube.IsAlreadyAllocated(err) || len(kube.ExceededQuota(err)) > 0)
	switch {
	case err == nil, apierrors.IsAlreadyExists(err), isInTheWay, isLiftedByPlan(result.Target, err):
	case !isRefusal(err):
		h.err = err
	case apierrors.IsInternalError(err): // as from a webhook that the release itself is to bring up
	default:
		h.obstacle = HookSecrets(result).Scrub(err.Error(), h.Content)
	}
}

// requireConsent asks before a hook deletes or overwrites what is not the release's, and before it deletes data.
func (h *triedHook) requireConsent(op *Operation, result *Result) {
	bundle := result.Target.Bundle
	isOwn := IsHook(h.live) || isPartOf(h.live, op.Release.ID) || result.Inventory.Entry(h.Key).Owns(h.live, bundle.Name)
	if !isOwn || otherBundle(h.live, bundle) != "" {
		op.require(object.AllowAdopt, fmt.Sprintf("its %s takes the place of an object that is not the release's", h.Hook))
	}
	if h.ReplacesObject() && HoldsData(h.GroupKind()) {
		op.require(object.AllowCascade, fmt.Sprintf("its %s deletes the object of that name, with all that is in it", h.Hook))
	}
}

// IsHook reports whether an object was made of a chart's hook.
func IsHook(live *unstructured.Unstructured) bool {
	return live.GetAnnotations()[helm.HookAnnotation] != ""
}

// writeTwinAgain has the ordinary object that a hook takes the place of written after that hook, whatever it leaves.
func writeTwinAgain(result *Result, hook *triedHook) {
	isTwin := func(wanted *desired.Object) bool { return wanted.Key == hook.Key && wanted.Removal == "" }
	i := slices.IndexFunc(result.Objects, isTwin)
	if i < 0 {
		return
	}
	wanted := result.Objects[i]
	at := slices.IndexFunc(result.Operations, func(op *Operation) bool { return op.Key == hook.Key })
	if at < 0 && hook.live == nil {
		return
	}
	if at < 0 {
		unchanged := &Operation{Object: wanted, Action: object.Update}
		unchanged.describe(hook.live, hook.live.Object, nil)
		unchanged.notePrevious(hook.live, hook.live.Object)
		at = len(result.Operations)
		result.Operations = append(result.Operations, unchanged)
	}
	if _, isDone := result.Operations[at].Write.(write.Overwrite); isDone {
		return
	}
	op := *result.Operations[at] // the cache keeps the operation as it is
	op.addReason("is written after a hook that has its name, and takes the place of that")
	op.Write = write.Overwrite{Object: wanted, Content: wanted.Content}
	op.Applied = wanted.Content
	op.expected = expectation{}
	result.Operations[at] = &op
}

// HookSecrets returns all that must stay out of a message about a chart's hooks, and out of their logs:
// the values of its record, and those of its Secrets, its hooks, and what it has looked up.
func HookSecrets(result *Result) *secret.Values {
	values := &secret.Values{}
	for _, wanted := range result.Objects {
		values.AddObject(wanted.Content)
	}
	release := result.Release
	if release == nil {
		return values
	}
	values.AddPublic(release.ID.Name)
	values.AddPublic(release.ID.Namespace)
	if release.Record != nil {
		values.AddTree(release.Record.Values)
		for _, content := range desired.MarkedContents(release.Record) {
			values.AddObject(content)
		}
	}
	for _, hook := range release.Hooks() { // those of an uninstall may come from a later record
		values.AddObject(hook.Content)
	}
	if release.Output != nil {
		release.Output.Decrypted.AddTo(values)
		for _, lookedUp := range release.Output.LookedUp {
			values.AddObject(lookedUp)
		}
	}
	return values
}
