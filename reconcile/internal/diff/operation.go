package diff

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/filledin"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
	"fleetdeck/reconcile/internal/write"
)

// awaitLimit is how long a write waits for another of its plan to take effect.
const awaitLimit = 15 * time.Second

// Operation is one change to one object on one member. It is not changed once it is in a Result.
type Operation struct {
	*desired.Object
	Action object.Action

	// What is shown:

	Fields []object.Field
	Reason string
	// Notes may differ between members that have the same change.
	Notes []string
	// Warnings are the server's.
	Warnings []string
	// Before and After are the whole object, as masked JSON.
	Before, After []byte
	// Cascade is what goes with the operation. It is set on each that deletes anything.
	Cascade *Cascade
	// ShownDigest is a digest of the change before masking. Operations with the same one are reviewed as one.
	ShownDigest object.Digest
	// HiddenDigest is a digest of only the values that masking has taken out of the change. It is zero if there are none.
	HiddenDigest object.Digest

	// What it takes:

	// Needs is what must be confirmed apart from the change.
	Needs object.Consent
	// AwaitsDependency marks a create that lacks what the controller of a dependency is expected to provide.
	AwaitsDependency bool
	// StaleBecause is set on an operation of a saved plan that is no longer as it was saved.
	StaleBecause string

	// What is written:

	// Write is nil if the operation is blocked or stale.
	Write write.Strategy
	Guard write.Guard
	// Applied is the manifest as Write applies it, or nil if it applies none.
	Applied map[string]any
	// RemovesHandEdits marks the removal of fields that a person added.
	RemovesHandEdits bool
	// HandedOverFrom names the bundle that gives the object up.
	HandedOverFrom string
	// Release is set on the operation that stands for a Helm release. That has no Write.
	Release *desired.Release
	// HookUIDs has the objects that were there under the names of its hooks.
	HookUIDs map[object.Key]types.UID
	// Adopts is true if the operation makes an object of someone else's the bundle's.
	Adopts bool

	// previous is what the revision will hold.
	previous previous
	// sharedTexts keep Before, After and the values of Fields in the pool that all members share.
	sharedTexts []*[]byte
	// expected is the answer to the dry-run. It is zero if there was none.
	expected expectation
	// unplanned are the paths that earlier writes stored unshown, and that this one keeps.
	unplanned []string
	// takenBack are the extras that an update removes.
	takenBack []fields.Path
	// deletes is set beside Cascade.
	deletes *deletion
	// parts are set in place of deletes on a replace that displaces other objects. Each has its share of Cascade.
	parts []*Operation
	// replicas is what a scale starts from.
	replicas replicaCount
	// liveSecret is the live object, if that may have sensitive values.
	liveSecret *keptObject
	// uncacheable marks an operation that rests on more than its own object, and so is planned anew each time.
	uncacheable bool
	// controller names one that keeps a Helm release with the object.
	controller string
	// missing is set on a create that is blocked for lack of something that a controller could provide.
	missing string
	// transient marks one that is blocked by a fault that may end by itself.
	transient bool
}

// Blocked returns an operation that writes nothing.
func Blocked(wanted *desired.Object, reason string) *Operation {
	return &Operation{
		Object:      wanted,
		Action:      object.Blocked,
		Reason:      reason,
		ShownDigest: object.DigestOf(reason),
		uncacheable: true,
	}
}

// newCreate is shown as its manifest, since defaults differ between versions.
func newCreate(wanted *desired.Object) *Operation {
	op := &Operation{Object: wanted, Action: object.Create, ShownDigest: wanted.Digest}
	create := write.Create{Object: wanted, Content: wanted.Content}
	shown := filledin.WithoutOwnerUIDs(wanted.Content)
	if wanted.RestoresWhole() {
		create.Owners = formerOwners(wanted.Undo)
		shown = withoutGenerated(wanted, shown)
	} else {
		op.Applied = wanted.Content
	}
	op.Write = create
	op.After = op.share(Masked(shown))
	if wanted.RestoresWhole() { // it is a live object, with what the server had added
		op.After = op.share(maskedBy(secret.CoverOf(shown).WithCopies(nil, shown), shown))
	}
	if _, owned := object.OwnerReferencesPath.Get(wanted.Content); owned || wanted.RestoresWhole() {
		op.ShownDigest = object.DigestOf(shown)
	}
	if secret.HasValues(shown) {
		op.HiddenDigest = object.DigestOf(appendHidden(nil, fields.Decode(op.After), fields.Content(shown)))
	}
	return op
}

// newUnvalidatedCreate is a create that the server cannot try until another part of the plan is written.
func newUnvalidatedCreate(wanted *desired.Object, missing string) *Operation {
	op := newCreate(wanted)
	op.Notes = []string{"not validated where " + missing + " does not exist yet"}
	op.uncacheable = true
	return op
}

// newAwaitedCreate is a create that the server refuses until another part of the plan has taken effect.
func newAwaitedCreate(wanted *desired.Object, awaited string) *Operation {
	op := newCreate(wanted)
	op.await(awaited)
	return op
}

// await has the write wait for something that the same plan brings about, and that no dry-run can anticipate.
func (op *Operation) await(what string) {
	op.Write = write.Awaited{Strategy: op.Write, What: what, Limit: awaitLimit}
	op.Notes = append(op.Notes, "not validated, since it needs "+what)
	op.expected = expectation{}
	op.Warnings = nil
	op.uncacheable = true
}

// AwaitsCRDUpdate reports whether the server takes the write only once the plan has updated the object's CRD.
func (op *Operation) AwaitsCRDUpdate() bool {
	awaited, awaits := op.Write.(write.Awaited)
	return awaits && awaited.What == crdUpdate
}

// Masked returns an object as it may be shown: without status and bookkeeping, and without sensitive values.
func Masked(content map[string]any) []byte { return maskedBy(secret.CoverOf(content), content) }

func maskedBy(cover secret.Cover, content map[string]any) []byte {
	return kube.JSON(cover.Mask(fields.Content(content)))
}

// ClaimsObject reports whether the object belongs to the bundle once the operation is done.
func (op *Operation) ClaimsObject() bool {
	return op.Action != object.Delete && !op.RemovesHandEdits && !op.IsReleased() && !op.Unowned && op.Release == nil
}

// IsWrite reports whether the operation, blocked or not, is about an object that should exist.
func (op *Operation) IsWrite() bool { return op.Action != object.Delete && op.Removal == "" }

// Explain gives the reason, with what goes along and, if consent is missing, how to give it.
func (op *Operation) Explain(cascade *Cascade, missing object.Consent) string {
	parts := []string{op.Reason, cascade.String()}
	if missing&object.AllowProtected != 0 {
		parts = append(parts, "the cluster is protected")
	}
	if missing != 0 {
		parts = append(parts, fmt.Sprintf("to %s it, confirm that or pass %s", op.Action, missing))
	}
	return printable.Join("; ", parts...)
}

// Redact takes sensitive values out of a message about the write, those that the live object had included.
func (op *Operation) Redact(message string) string { return op.Scrub(message, op.liveSecret.decoded()) }

// MaskedState tells apart the states of a live object with hidden values, by nothing from which those could be guessed.
// It is empty for any other object.
func (op *Operation) MaskedState() string {
	if op.liveSecret == nil {
		return ""
	}
	generation := op.liveSecret.decoded().GetGeneration()
	if generation == 0 {
		return op.Guard.ResourceVersion
	}
	return object.DigestOf(op.Before, generation).Hex() // its status may change
}

// Previous returns what the revision will hold.
func (op *Operation) Previous() store.Previous {
	return store.Previous{
		Object:  op.previous.object.encoded(),
		Patch:   op.previous.patch,
		Adopted: op.Adopts,
		Foreign: op.previous.foreign,
	}
}

// notePrevious keeps what it takes to undo the operation. after is nil for a delete.
func (op *Operation) notePrevious(live *unstructured.Unstructured, after map[string]any) {
	op.previous = previous{object: keepObject(statusPath.Without(live.Object)), foreign: !object.WasWrittenByUs(live)}
	if after != nil {
		op.previous.patch = op.share(kube.JSON(fields.MergePatch(fields.Content(live.Object), fields.Content(after))))
	}
}

// share returns the copy of a text that the operations of other members have too.
func (op *Operation) share(text []byte) []byte {
	if len(text) < minSharedSize {
		return text
	}
	one := shareText(text)
	op.sharedTexts = append(slices.Clip(op.sharedTexts), one) // a copy of the operation has the same list
	return *one
}

// IsBlockedDelete reports whether the object should not exist, and may not be deleted either.
func (op *Operation) IsBlockedDelete() bool { return op.Action == object.Blocked && op.Removal != "" }

// TakesMoreThan reports whether the operation takes, or may take, an object along that shown did not name.
func (op *Operation) TakesMoreThan(shown *Operation) bool { return op.Cascade.exceeds(shown.Cascade) }

// tryWrite returns what the write would make of the object, and notes that and the server's warnings. live may be nil.
func (op *Operation) tryWrite(
	ctx context.Context, client kube.Client, live *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	response, err := client.Do(ctx, op.Write.DryRun())
	if err != nil {
		return nil, err
	}
	after, err := kube.Decode(response.Body)
	if err != nil {
		return nil, err
	}
	op.noteDryRun(after, response.Warnings(), live)
	return after, nil
}

// changes reports whether the diff has a field.
func (op *Operation) changes(path fields.Path) bool {
	return slices.ContainsFunc(op.Fields, func(field object.Field) bool { return field.Path == path.String() })
}

// noteDryRun keeps the answer, to compare it with that of the real write. live may be nil.
func (op *Operation) noteDryRun(answer *unstructured.Unstructured, warnings []string, live *unstructured.Unstructured) {
	op.expected = expect(op.Object, answer.Object)
	op.Warnings = nil
	for _, warning := range warnings {
		op.Warnings = append(op.Warnings, op.Scrub(warning, live))
	}
}

// plannedAgainst guards the write with a live object.
func (op *Operation) plannedAgainst(live *unstructured.Unstructured) {
	op.Guard = write.GuardOf(op.Object, live)
	op.Before = op.share(maskedBy(op.coverWith(live.Object), live.Object))
	if secret.HasValues(live.Object) || secret.HasValues(op.Content) {
		op.liveSecret = keepObject(live.Object)
	}
}

// coverWith hides in every state what the manifest or one of them marks. A value that is
// about to be encrypted is then hidden already, and one that was encrypted is hidden still.
func (op *Operation) coverWith(states ...map[string]any) secret.Cover {
	return secret.CoverOf(append(states, op.Content)...).WithCopies(op.Content, states...)
}

func (op *Operation) addReason(reason string) { op.Reason = printable.Join("; ", op.Reason, reason) }

func (op *Operation) require(consent object.Consent, reason string) {
	op.Needs |= consent
	op.addReason(reason)
}

// describe fills in how live would become after, and guards the write with live.
func (op *Operation) describe(live *unstructured.Unstructured, after map[string]any, differences []fields.Difference) {
	op.plannedAgainst(live)
	cover := op.coverWith(live.Object, after)
	op.After = op.share(maskedBy(cover, after))
	_, wasAnnotated := object.LastAppliedPath.Get(live.Object)
	_, isAnnotated := object.LastAppliedPath.Get(after)
	if wasAnnotated && !isAnnotated {
		op.Notes = append(op.Notes, "takes over from kubectl apply, and drops its last-applied annotation")
	} else if isAnnotated && !wasAnnotated {
		op.Notes = append(op.Notes, "gets the last-applied annotation of kubectl apply back")
	}
	managers := fields.Managers(live.Object)
	var unmasked []fields.Shown
	for _, difference := range differences {
		plain := difference.Show(secret.Cover{})
		unmasked = append(unmasked, plain)
		field := object.Field(plain)
		if cover.IsSecret || len(cover.Marks) > 0 {
			field = object.Field(difference.Show(cover))
		}
		field.From = op.share(field.From)
		field.To = op.share(field.To)
		if difference.From != nil {
			field.Owner = otherManagersOf(managers, live.Object, difference.Path)
		}
		op.Fields = append(op.Fields, field)
	}
	op.ShownDigest = object.DigestOf(unmasked)
	op.HiddenDigest = digestOfHidden(op.Fields, unmasked)
}

// otherManagersOf names the managers other than fleetdeck that hold a field.
func otherManagersOf(managers []fields.Manager, state map[string]any, path fields.Path) string {
	var names []string
	for _, manager := range managers {
		if manager.Name != object.FieldManager && manager.Set.Holds(state, path) {
			names = append(names, manager.Name)
		}
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}
