package diff

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
	"fleetdeck/reconcile/internal/write"
)

// ErrExists says that an object which was thought missing is there.
var ErrExists = errors.New("the object exists")

// readAttempts is how often an object is read that is missing each time, and exists when its create is tried.
const readAttempts = 3

// Comparer plans single objects of one target. Its methods return no operation if nothing would change, and
// a blocked one if the server refuses. Apart from ErrExists, their errors mean that the member did not answer.
type Comparer struct {
	client    kube.Client
	target    *desired.Target
	inventory *store.Inventory
	options   Options
}

// NewComparer plans against the target and the inventory of a result.
func NewComparer(client kube.Client, result *Result, options Options) *Comparer {
	return &Comparer{client: client, target: result.Target, inventory: result.Inventory, options: options}
}

// Replan plans the object of an operation again, against a newer state of it.
func (c *Comparer) Replan(ctx context.Context, op *Operation, live *unstructured.Unstructured) (*Operation, error) {
	if op.RemovesHandEdits {
		return c.planHandEdits(ctx, op.Object, live)
	}
	return c.plan(ctx, op.Object, live)
}

// readAndPlan also returns the live object, if there is one.
func (c *Comparer) readAndPlan(ctx context.Context, wanted *desired.Object) (*Operation, *unstructured.Unstructured, error) {
	if wanted.Obstacle != "" {
		return Blocked(wanted, wanted.Obstacle), nil, nil
	}
	if wanted.AwaitsCRD {
		return newUnvalidatedCreate(wanted, "its CRD"), nil, nil
	}
	for range readAttempts {
		live, err := c.client.Get(ctx, wanted.Path())
		if err != nil {
			op, err := blockedByServer(wanted, nil, err)
			return op, nil, err
		}
		op, err := c.plan(ctx, wanted, live)
		if !errors.Is(err, ErrExists) {
			return op, live, err
		}
	}
	return Blocked(wanted, "someone else keeps creating and deleting it"), nil, nil
}

// plan takes a nil live for a missing object.
func (c *Comparer) plan(ctx context.Context, wanted *desired.Object, live *unstructured.Unstructured) (*Operation, error) {
	switch {
	case wanted.Removal != "":
		return c.planDelete(ctx, wanted, live)
	case live == nil:
		return c.planCreate(ctx, wanted)
	case live.GetDeletionTimestamp() != nil:
		return Blocked(wanted, "is being deleted"+object.FinalizerClause(live)+"; it can be created again once it is gone"), nil
	}
	return c.planUpdate(ctx, wanted, live)
}

func (c *Comparer) planCreate(ctx context.Context, wanted *desired.Object) (*Operation, error) {
	op := newCreate(wanted)
	response, err := c.client.Do(ctx, op.Write.DryRun())
	if err == nil {
		op.Warnings = warningsOf(response, wanted, nil)
		return op, nil
	}
	if apierrors.IsConflict(err) {
		return nil, ErrExists
	}
	for _, prerequisite := range c.target.Prerequisites {
		if kube.IsMissingDependency(err, prerequisite.Kind, prerequisite.Name) {
			return newUnvalidatedCreate(wanted, prerequisite.String()), nil
		}
	}
	return blockedByServer(wanted, nil, c.withCRDAdvice(wanted, err))
}

func (c *Comparer) planUpdate(ctx context.Context, wanted *desired.Object, live *unstructured.Unstructured) (*Operation, error) {
	content, err := contentToApply(c.target, c.options.Transition, wanted, live)
	if err != nil {
		return Blocked(wanted, wanted.Scrub(err.Error(), live)), nil
	}
	entry := c.inventory.Entry(wanted.Key)
	if content == nil || !c.options.Thorough && isUnchanged(wanted, content, live, entry) {
		return nil, nil
	}
	op := &Operation{Object: wanted, Action: object.Update, Applied: content}
	after, err := c.chooseUpdate(ctx, op, live)
	if immutable := kube.ImmutableFields(err); len(immutable) > 0 {
		return c.planReplace(ctx, wanted, content, live, immutable)
	}
	if err != nil {
		return blockedByServer(wanted, live, c.withCRDAdvice(wanted, err))
	}
	differences := differencesOf(wanted, live.Object, after.Object)
	if len(differences) == 0 {
		if c.target.Bundle.Name == "" || entry.UID == live.GetUID() || wanted.IsReleased() {
			return nil, nil
		}
		op.Reason = "is as it should be, and only has to be recorded in the bundle's inventory"
	}
	op.describe(live, after.Object, differences)
	checkAdoption(op, c.target, entry, live)
	c.notePrevious(op, live, after)
	return op, nil
}

// chooseUpdate gives an update its strategy, and returns what that would make of the object.
// The strategy is an apply, unless that would leave fields behind.
func (c *Comparer) chooseUpdate(
	ctx context.Context, op *Operation, live *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	apply := write.Apply{Object: op.Object, Content: op.Applied, Disown: op.IsReleased() && op.Undo.Foreign}
	if !object.AppliedByKubectl(live) && len(leftovers(op.Object, op.Applied, live)) == 0 {
		op.Write = apply
		after, err := c.dryRun(ctx, op, live)
		if err != nil || !keepsDroppedField(live, after) {
			return after, err
		}
	}
	patch, err := threeWayPatch(op.Object, op.Applied, live)
	if err != nil {
		// If the manifest does not fit its type, the server's words for that are clearer, and quote less.
		if _, refusal := c.client.Do(ctx, apply.DryRun()); refusal != nil {
			return nil, refusal
		}
		return nil, apierrors.NewBadRequest("its last-applied-configuration annotation cannot be merged; remove the annotation")
	}
	if _, annotated := object.LastAppliedPath.Get(live.Object); annotated {
		op.Notes = append(op.Notes, "takes over from kubectl apply, and drops its last-applied annotation")
	}
	op.Write = write.Takeover{Patch: patch, Content: op.Applied}
	return c.dryRun(ctx, op, live)
}

// dryRun returns what an update would make of the object, and notes the server's warnings.
func (c *Comparer) dryRun(
	ctx context.Context, op *Operation, live *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	response, err := c.client.Do(ctx, op.Write.DryRun())
	if err != nil {
		return nil, err
	}
	op.Warnings = warningsOf(response, op.Object, live)
	return kube.Decode(response.Body)
}

func (c *Comparer) planReplace(
	ctx context.Context, wanted *desired.Object, content map[string]any, live *unstructured.Unstructured, immutable []string,
) (*Operation, error) {
	for _, path := range wanted.IgnoredIn(live.Object) {
		if value, present := path.Get(live.Object); present {
			content = path.With(content, value)
		}
	}
	op := &Operation{
		Object:  wanted,
		Action:  object.Replace,
		Write:   write.Replace{Create: write.Create{Object: wanted, Content: content}},
		Applied: content,
	}
	// Nothing is deleted unless its successor is valid. The old object still holds the name, and a Service its addresses.
	_, err := c.client.Do(ctx, op.Write.DryRun())
	if err != nil && !apierrors.IsAlreadyExists(err) && !kube.IsAlreadyAllocated(err) {
		return blockedByServer(wanted, live, err)
	}
	op.describe(live, content, replacementDifferences(wanted, live, content))
	op.require(object.AllowReplace,
		strings.Join(immutable, ", ")+" cannot be changed in place, so the object is deleted and created again")
	return op, c.finishDeletion(ctx, op, live)
}

func (c *Comparer) planDelete(ctx context.Context, wanted *desired.Object, live *unstructured.Unstructured) (*Operation, error) {
	if live == nil {
		return nil, nil
	}
	candidate := c.pruneCandidate(wanted, live)
	if _, keep := whyKept(candidate); keep || awaitsHandover(candidate) {
		return nil, nil
	}
	if reason, block := whyNotDeletable(candidate); block {
		return Blocked(wanted, reason), nil
	}
	op := &Operation{
		Object: wanted,
		Action: object.Delete,
		Reason: string(wanted.Removal),
		Write:  write.Delete{Object: wanted},
	}
	op.plannedAgainst(live)
	if live.GetDeletionTimestamp() != nil {
		op.addReason("is already being deleted" + object.FinalizerClause(live))
		c.notePrevious(op, live, nil)
		return op, nil
	}
	for _, reason := range whyEmptying(candidate) {
		op.require(object.AllowEmpty, reason)
	}
	return op, c.finishDeletion(ctx, op, live)
}

func (c *Comparer) pruneCandidate(wanted *desired.Object, live *unstructured.Unstructured) pruneCandidate {
	return pruneCandidate{Object: wanted, live: live, target: c.target, inventory: c.inventory}
}

// finishDeletion adds what a delete and a replace have in common, since both delete the live object.
func (c *Comparer) finishDeletion(ctx context.Context, op *Operation, live *unstructured.Unstructured) error {
	checkAdoption(op, c.target, c.inventory.Entry(op.Key), live)
	c.notePrevious(op, live, nil)
	return checkCascade(ctx, c.client, c.target.Member.Catalog, op, live)
}

// planHandEdits plans the removal of the fields that a person added and the manifest does not mention.
func (c *Comparer) planHandEdits(
	ctx context.Context, wanted *desired.Object, live *unstructured.Unstructured,
) (*Operation, error) {
	if live == nil || wanted.Removal != "" || live.GetDeletionTimestamp() != nil {
		return nil, nil
	}
	stripped, notes := withoutHandEdits(wanted, live)
	if len(notes) == 0 {
		return nil, nil
	}
	patch, err := mergePatchTo(wanted, live, stripped)
	if err != nil {
		return nil, err
	}
	op := &Operation{Object: wanted, Action: object.Update, Write: patch, Notes: notes, RemovesHandEdits: true}
	response, err := c.client.Do(ctx, op.Write.DryRun())
	if isRefusal(err) {
		// The edits are still worth listing. Approving their removal would meet the same refusal.
		c.notePrevious(op, live, live)
		op.describe(live, stripped, differencesOf(wanted, live.Object, stripped))
		return op, nil
	}
	if err != nil {
		return nil, err
	}
	after, err := kube.Decode(response.Body)
	if err != nil {
		return nil, err
	}
	c.notePrevious(op, live, after)
	op.describe(live, after.Object, differencesOf(wanted, live.Object, after.Object))
	if len(op.Fields) == 0 {
		return nil, nil
	}
	return op, nil
}

// notePrevious keeps what it takes to undo an operation of a named bundle. after is nil unless the operation is an update.
func (c *Comparer) notePrevious(op *Operation, live, after *unstructured.Unstructured) {
	bundle := c.target.Bundle.Name
	if bundle == "" {
		return
	}
	op.Previous = store.Previous{
		Before:  kube.JSON(restoringManifest(op, live, after)),
		Adopted: !c.inventory.Entry(op.Key).Owns(live, bundle),
		Foreign: object.OurFields(live) == nil,
	}
}

// withCRDAdvice says what to do where a field may be unknown only because the plan's newer CRD is not there yet.
func (c *Comparer) withCRDAdvice(wanted *desired.Object, err error) error {
	crd := object.Key{Group: object.CRDKind.Group, Kind: object.CRDKind.Kind, Name: wanted.Resource.GroupResource().String()}
	if !kube.IsUndeclaredField(err) || !slices.Contains(c.target.Prerequisites, crd) {
		return err
	}
	return fmt.Errorf("%w; if an update of its CRD adds the field, apply that, then plan again", err)
}

// isRefusal reports whether the server has refused one request, as opposed to being out of reach for all.
func isRefusal(err error) bool { return kube.Answered(err) && !apierrors.IsUnauthorized(err) }

// blockedByServer turns a refusal into a blocked operation, and passes on any other error.
func blockedByServer(wanted *desired.Object, live *unstructured.Unstructured, err error) (*Operation, error) {
	if !isRefusal(err) {
		return nil, err
	}
	op := Blocked(wanted, wanted.Scrub(err.Error(), live))
	op.transient = kube.IsTransient(err)
	return op, nil
}

func warningsOf(response kube.Response, wanted *desired.Object, live *unstructured.Unstructured) []string {
	warnings := response.Warnings()
	for i, warning := range warnings {
		warnings[i] = wanted.Scrub(warning, live)
	}
	return warnings
}
