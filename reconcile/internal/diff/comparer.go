package diff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/k8s/filledin"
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
	takes     takesRules
	owners    ownerRules
	replaces  replacePlanner
	schemas   *schemaUpdates
	// waiting has the objects for whose sake another is planned, only to see whether it frees what they need.
	waiting []object.Key
}

// NewComparer plans against the target and the inventory of a result.
func NewComparer(client kube.Client, result *Result, options Options) *Comparer {
	target := result.Target
	takes := takesRules{survey: cmp.Or(options.survey, NewSurvey(client, target.Member.Catalog)), result: result}
	owners := ownerRules{
		target:    target,
		inventory: result.Inventory,
		namesakes: &namesakes{client: client, bundle: target.Bundle, inventory: result.Inventory},
	}
	return &Comparer{
		client:    client,
		target:    target,
		inventory: result.Inventory,
		options:   options,
		takes:     takes,
		owners:    owners,
		replaces:  replacePlanner{client: client, takes: takes, owners: owners},
		schemas:   newSchemaUpdates(client, target),
	}
}

// Replan plans the object of an operation again, against a newer state of it.
func (c *Comparer) Replan(ctx context.Context, op *Operation, live *unstructured.Unstructured) (*Operation, error) {
	if op.RemovesHandEdits {
		return c.planHandEdits(ctx, op.Object, live, nil)
	}
	if op.Scale != nil && live != nil && live.GetUID() != op.Guard.UID { // it may have the count that was asked for
		return Blocked(op.Object, "has been created again"), nil
	}
	return c.plan(ctx, op.Object, live)
}

// readAndPlan also returns the live object, if there is one.
func (c *Comparer) readAndPlan(ctx context.Context, wanted *desired.Object) (*Operation, *unstructured.Unstructured, error) {
	if wanted.Obstacle != "" {
		return blockedByObstacle(ctx, c.client, c.target, wanted), nil, nil
	}
	if wanted.RestoresWhole() {
		content := withLivingOwners(ctx, c.client, c.target.Member.Catalog, wanted.Content, nil)
		wanted = wanted.WithManifest(desired.NewManifest(content))
	}
	if wanted.AwaitsCRD {
		op, err := c.planUnserved(ctx, wanted)
		return op, nil, err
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
	case wanted.Restart != nil, wanted.Scale != nil:
		return planRestartOrScale(ctx, c, wanted, live)
	case wanted.Removal != "":
		return c.planDelete(ctx, wanted, live)
	case wanted.Unowned && live != nil:
		return nil, nil
	case live == nil && hasRunAndGone(ctx, c.client, wanted, c.inventory.Entry(wanted.Key)):
		return nil, nil
	case live == nil && wasRunByHelm(c.target.Release, wanted, c.inventory.Entry(wanted.Key)):
		return nil, nil
	case live == nil:
		return c.planCreate(ctx, wanted)
	case live.GetDeletionTimestamp() != nil:
		return Blocked(wanted, "is being deleted"+object.FinalizerClause(live)+"; it can be created again once it is gone"), nil
	case wanted.RestoresWhole():
		return c.planRevert(ctx, wanted, live)
	}
	return c.planUpdate(ctx, wanted, live)
}

func (c *Comparer) planCreate(ctx context.Context, wanted *desired.Object) (*Operation, error) {
	op := newCreate(wanted)
	after, err := op.tryWrite(ctx, c.client, nil)
	create := op.Write.(write.Create)
	if content, hadNulls := write.WithoutRefusedNulls(create.Content, err); hadNulls {
		create.Content = content
		op.Write = create
		after, err = op.tryWrite(ctx, c.client, nil)
	}
	if err == nil {
		if overruled := overruledValues(wanted.Content, after.Object); len(overruled) > 0 {
			op.Notes = append(op.Notes, "is stored otherwise than the manifest says: "+describeStored(wanted, overruled))
		}
		op.Notes = append(op.Notes, c.notesOnFormerLife(wanted)...)
		return op, nil
	}
	if apierrors.IsConflict(err) {
		return nil, ErrExists
	}
	return c.planRefusedCreate(ctx, op, err)
}

// planRefusedCreate goes on with a create if another part of the plan lifts the server's refusal.
func (c *Comparer) planRefusedCreate(ctx context.Context, op *Operation, refusal error) (*Operation, error) {
	wanted := op.Object
	for _, prerequisite := range c.target.Prerequisites {
		if kube.IsMissingDependency(refusal, prerequisite.Kind, prerequisite.Name) {
			return newUnvalidatedCreate(wanted, prerequisite.String()), nil
		}
	}
	if c.schemas.isFixedByPlannedCRD(ctx, wanted, refusal) {
		return newAwaitedCreate(wanted, crdUpdate), nil
	}
	if quota := raisedQuota(c.target, wanted, refusal); quota != nil {
		return newAwaitedCreate(wanted, "the update of "+quota.String()), nil
	}
	room, err := c.findRoom(ctx, wanted, nil, refusal)
	if room == nil && kube.IsAlreadyAllocated(refusal) && wanted.RestoresWhole() {
		without := desired.NewManifest(filledin.WithoutAllocated(wanted.Content, chosenFields(wanted)))
		if without.Digest != wanted.Digest {
			return c.planCreateWithNewAddresses(ctx, wanted.WithManifest(without))
		}
	}
	switch {
	case err != nil:
		return blockedByServer(wanted, nil, err)
	case room.needsDeletes():
		return c.replaces.planDisplacing(ctx, op, nil, room)
	case room != nil:
		return newAwaitedCreate(wanted, room.awaited()), nil
	}
	blocked, err := blockedByServer(wanted, nil, refusal)
	if err == nil {
		blocked.missing = MissingFor(wanted.Key, refusal)
		blocked.addReason(adviceOnNamespace(c.target, wanted, refusal))
	}
	return blocked, err
}

// notesOnFormerLife say what a create has to do with an earlier object of its name.
func (c *Comparer) notesOnFormerLife(wanted *desired.Object) []string {
	entry := c.inventory.Entry(wanted.Key)
	switch {
	case wanted.RestoresWhole() && wanted.GroupKind() == object.ServiceKind:
		if object.StringAt(wanted.Content, "spec", "clusterIP") != "" && !filledin.IsHeadless(wanted.Content) {
			return []string{"gets its former addresses and node ports back"}
		}
	case wanted.Undo == nil && entry.Pending && entry.UID != "":
		return []string{"may have been deleted by a replace that was cut off; only an undo brings back its scale and hand edits"}
	}
	return nil
}

const newAddressesNote = "the server picks its addresses and node ports anew"

func (c *Comparer) planCreateWithNewAddresses(ctx context.Context, service *desired.Object) (*Operation, error) {
	op, err := c.planCreate(ctx, service)
	if err == nil {
		op.Notes = append(op.Notes, newAddressesNote+", since the former ones are in use")
	}
	return op, err
}

func (c *Comparer) planUpdate(ctx context.Context, wanted *desired.Object, live *unstructured.Unstructured) (*Operation, error) {
	content, err := contentToApply(c.target, c.options.Transition, wanted, live)
	if err != nil {
		return Blocked(wanted, wanted.Scrub(err.Error(), live)), nil
	}
	if content == nil {
		return nil, nil
	}
	content = withStateNamespace(content, c.target.Bundle, live, c.owners.namesakes.holderOf(ctx, wanted.Key, live))
	op := &Operation{Object: wanted, Action: object.Update, Applied: content}
	if staysHeadless(wanted, content, live) {
		replace, err := c.replaces.replaceWithSuccessor(ctx, op, live, cannotChange(clusterIPPath.String()))
		if err != nil || replace.Action == object.Blocked || replace.changes(clusterIPPath) { // a webhook may make it headless
			return replace, err
		}
	}
	if !c.options.Thorough && isUnchanged(wanted, content, live, c.inventory.Entry(wanted.Key)) {
		return nil, nil
	}
	update := newUpdate(c.client, c.target.Member.Catalog, op, live)
	if wanted.AwaitsCRD {
		return c.finishUpdate(ctx, op, live, update.withoutDryRun(crdUpdate))
	}
	after, err := update.choose(ctx)
	if err != nil {
		return c.planRefusedUpdate(ctx, update, err)
	}
	return c.finishUpdate(ctx, op, live, after)
}

// planRefusedUpdate looks for another way to the manifest's state, where the server takes no write to the object as it is.
func (c *Comparer) planRefusedUpdate(ctx context.Context, update *update, refusal error) (*Operation, error) {
	op := update.op
	live := update.live
	if c.schemas.isFixedByPlannedCRD(ctx, op.Object, refusal) {
		return c.finishUpdate(ctx, op, live, update.withoutDryRun(crdUpdate))
	}
	room, err := c.findRoom(ctx, op.Object, live, refusal)
	switch immutable := kube.ImmutableFields(refusal); {
	case err != nil:
		return blockedByServer(op.Object, live, err)
	case room.needsDeletes():
		return c.replaces.planDisplacing(ctx, op, live, room)
	case room != nil:
		return c.finishUpdate(ctx, op, live, update.withoutDryRun(room.awaited()))
	case kube.IsDeniedByAdmission(refusal) && update.isFrozen(ctx):
		// A delete must not get around that.
	case len(immutable) > 0:
		return c.replaces.replaceWithSuccessor(ctx, op, live, cannotChange(immutable...))
	case update.onlyCreateIsAccepted && kube.IsTransitionRefusal(refusal):
		why := "the server refuses the change in place (" + op.Scrub(refusal.Error(), live) + ")"
		return c.replaces.replaceWithSuccessor(ctx, op, live, why)
	}
	return blockedByServer(op.Object, live, refusal)
}

// planUnserved plans an object whose kind, or whose version of it, comes with a CRD of the same plan.
func (c *Comparer) planUnserved(ctx context.Context, wanted *desired.Object) (*Operation, error) {
	served := c.target.Member.Catalog.Versions(wanted.GroupKind())
	if len(served) == 0 {
		return newUnvalidatedCreate(wanted, "its CRD"), nil
	}
	live, err := c.client.Get(ctx, kube.Path(served[0].Resource, wanted.Namespace, wanted.Name))
	version := wanted.Resource.GroupVersion().String()
	switch {
	case err != nil:
		return blockedByServer(wanted, nil, err)
	case live == nil:
		return newAwaitedCreate(wanted, crdUpdate), nil
	case !c.schemas.versionsAreAlike(wanted):
		const unknown = "what it is in %s is not known until its CRD, which converts it, is updated; apply that, then plan again"
		return Blocked(wanted, fmt.Sprintf(unknown, version)), nil
	}
	live.SetAPIVersion(version)
	return c.plan(ctx, wanted, live)
}

// findRoom returns how the same plan frees what the server has refused an object for lack of, or nil. live may be nil.
func (c *Comparer) findRoom(
	ctx context.Context, wanted *desired.Object, live *unstructured.Unstructured, refusal error,
) (*room, error) {
	if slices.Contains(c.waiting, wanted.Key) { // they wait for each other
		return nil, nil
	}
	forHolders := *c
	forHolders.waiting = append(slices.Clip(c.waiting), wanted.Key)
	search := roomSearch{client: c.client, result: c.takes.result, plan: forHolders.planAsShown, wanted: wanted, live: live}
	return search.find(ctx, refusal)
}

// planAsShown is plan with what the result adds to an operation, where there is a doubt about the object.
func (c *Comparer) planAsShown(ctx context.Context, wanted *desired.Object, live *unstructured.Unstructured) (*Operation, error) {
	op, err := c.plan(ctx, wanted, live)
	if op == nil || err != nil {
		return nil, err
	}
	return holdBackIfDoubted(op, c.target, c.inventory), nil
}

// planRevert plans the undoing of what a run has changed in an object that exists.
func (c *Comparer) planRevert(ctx context.Context, wanted *desired.Object, live *unstructured.Unstructured) (*Operation, error) {
	state := reverted(wanted, live)
	if state == nil {
		return nil, nil
	}
	state = withLivingOwners(ctx, c.client, c.target.Member.Catalog, state, live)
	patch := patchTo(wanted, live, state)
	patch.Owners = revertedOwners(wanted.Undo)
	op := &Operation{Object: wanted, Action: object.Update, Write: patch}
	if wanted.Undo.Action == object.Delete {
		op.Notes = append(op.Notes, "has been created again since the run, and this overwrites that object")
	}
	after, err := op.tryWrite(ctx, c.client, live)
	immutable := kube.ImmutableFields(err)
	// An update that leaves out a Service's address keeps it, so the server does not call this one immutable.
	if wanted.Undo.Action != object.Update && filledin.IsHeadless(live.Object) && !filledin.IsHeadless(state) {
		immutable = distinct.Append(immutable, clusterIPPath.String())
	}
	if len(immutable) > 0 {
		content := withoutGenerated(wanted, Recreatable(state))
		op.Write = write.Replace{Create: write.Create{Object: wanted, Content: content, Owners: formerOwners(wanted.Undo)}}
		return c.replaces.planReplace(ctx, op, live, cannotChange(immutable...))
	}
	if err != nil {
		return blockedByServer(wanted, live, err)
	}
	return c.finishUpdate(ctx, op, live, after)
}

// finishUpdate describes an update by its dry-run.
func (c *Comparer) finishUpdate(ctx context.Context, op *Operation, live, after *unstructured.Unstructured) (*Operation, error) {
	entry := c.inventory.Entry(op.Key)
	differences := differencesOf(op.Object, live.Object, after.Object)
	if len(differences) == 0 {
		isRecorded := c.target.Bundle.Name == "" || entry.UID == live.GetUID() || op.IsReleased()
		formerVersion := formerVersionOf(op.Object, live)
		switch {
		case !isRecorded:
			op.Reason = "is as it should be, and only has to be recorded in the bundle's inventory"
		case formerVersion != "":
			op.Reason = "is as it should be, and only the ownership of its fields has to move on from " + formerVersion
		default:
			return nil, nil
		}
	}
	op.describe(live, after.Object, differences)
	for _, path := range unplannedIn(entry, after) {
		op.unplanned = append(op.unplanned, path.String())
	}
	c.owners.check(ctx, op, live, after.Object)
	return c.takes.checkUpdate(ctx, op, live, after.Object)
}

func (c *Comparer) planDelete(ctx context.Context, wanted *desired.Object, live *unstructured.Unstructured) (*Operation, error) {
	if live == nil {
		return nil, nil
	}
	candidate := c.pruneCandidate(wanted, live)
	if reason, release := whyReleased(candidate); release {
		return planRelease(ctx, c, candidate, reason)
	}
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
		c.owners.notePrevious(op, live, nil)
		return op, nil
	}
	if reason, applies := whyToConfirm(candidate); applies {
		op.require(object.AllowCascade, reason)
	}
	for _, reason := range whyEmptying(candidate) {
		op.require(object.AllowEmpty, reason)
	}
	c.owners.check(ctx, op, live, nil)
	op.deletes = &deletion{live: live}
	return c.takes.check(ctx, op)
}

func (c *Comparer) pruneCandidate(wanted *desired.Object, live *unstructured.Unstructured) pruneCandidate {
	return pruneCandidate{Object: wanted, live: live, target: c.target, inventory: c.inventory, release: c.takes.result.Release}
}

// planHandEdits plans the removal of the fields that a person added and the manifest does not mention.
// It leaves out those that a pending update, which may be nil, takes back.
func (c *Comparer) planHandEdits(
	ctx context.Context, wanted *desired.Object, live *unstructured.Unstructured, pending *Operation,
) (*Operation, error) {
	if live == nil || wanted.Removal != "" || live.GetDeletionTimestamp() != nil {
		return nil, nil
	}
	additions := notRemovedBy(additionsTo(wanted, live, c.inventory.Entry(wanted.Key)), pending)
	if len(additions) == 0 {
		return nil, nil
	}
	op := &Operation{Object: wanted, Action: object.Update, RemovesHandEdits: true}
	for _, added := range additions {
		op.Notes = distinct.Append(op.Notes, added.note)
	}
	after := &unstructured.Unstructured{Object: withoutAdditions(wanted, live, additions)}
	op.Write = patchTo(wanted, live, after.Object)
	answer, err := op.tryWrite(ctx, c.client, live)
	switch {
	case err == nil:
		after = answer
	case isRefusal(err): // the edits are still worth listing
		op.Notes = append(op.Notes, "cannot be removed in place ("+wanted.Scrub(err.Error(), live)+")")
	default:
		return nil, err
	}
	op.describe(live, after.Object, differencesOf(wanted, live.Object, after.Object))
	if len(op.Fields) == 0 {
		return nil, nil
	}
	c.owners.notePrevious(op, live, after.Object)
	return c.takes.checkUpdate(ctx, op, live, after.Object)
}
