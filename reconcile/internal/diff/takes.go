package diff

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/base/printable"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/write"
)

// maxObjectsNamed is how many objects a reason names.
const maxObjectsNamed = 10

// takesRules decide on what an operation takes with it: what needs consent, what blocks it, and what a replace can keep.
type takesRules struct {
	survey *Survey
	result *Result
}

// ConfirmTakes returns the operation to send, or write.ErrStale if it would now take more with it than was shown.
func ConfirmTakes(ctx context.Context, survey *Survey, result *Result, op *Operation) (*Operation, error) {
	if op.Cascade == nil {
		return op, nil
	}
	for _, part := range op.parts {
		if _, err := ConfirmTakes(ctx, survey, result, part); err != nil {
			return nil, err
		}
	}
	if len(op.parts) > 0 {
		return op, nil
	}
	again := *op
	if _, err := (takesRules{survey: survey, result: result}).find(ctx, &again); err != nil {
		return nil, err
	}
	if again.TakesMoreThan(op) {
		return nil, write.ErrStale
	}
	return &again, nil
}

// check completes an operation that deletes something. It returns a blocked one if that would take what must stay.
func (r takesRules) check(ctx context.Context, op *Operation) (*Operation, error) {
	op.uncacheable = true // it rests on other objects
	found, err := r.find(ctx, op)
	if err != nil {
		return blockedByServer(op.Object, nil, err)
	}
	if needed := r.neededAmong(found, op.Cascade.takes); len(needed) > 0 {
		reason := "would take along what must stay: " + printable.FirstFew(needed, maxObjectsNamed)
		return Blocked(op.Object, printable.Join(", but ", op.Reason, reason)), nil
	}
	requireConsentForData(op, found)
	return op, nil
}

// addDisplaced returns a replace that first carries out the deletes of a room, and takes along all that they do.
func (r takesRules) addDisplaced(ctx context.Context, own *Operation, room *room) (*Operation, error) {
	op := *own
	op.uncacheable = true
	op.parts = append([]*Operation{own}, room.deletes...)
	replace := own.Write.(write.Replace)
	replace.NeedsRoom = true
	cascades := []*Cascade{own.Cascade}
	for _, deleted := range room.deletes {
		listed, err := r.survey.in(ctx, deleted.Namespace)
		if err != nil {
			return blockedByServer(op.Object, nil, err)
		}
		displaced := listed.byUID[deleted.Guard.UID]
		if displaced == nil {
			return Blocked(op.Object, "needs "+room.awaited()+"; approve that by itself, then plan again"), nil
		}
		cascades = append(cascades, &Cascade{takes: []taken{{surveyed: displaced}}}, deleted.Cascade)
		replace.Displaced = append(replace.Displaced, write.Displaced{Object: deleted.Object, Guard: deleted.Guard})
		op.Needs |= deleted.Needs
	}
	op.Write = replace
	op.Cascade = JoinCascades(cascades)
	op.Cascade.least = len(op.Cascade.takes)
	op.Cascade.most = len(op.Cascade.takes)
	op.require(object.AllowReplace, "needs "+room.awaited()+", which therefore goes first")
	op.Notes = append(op.Notes, "not validated in full until then")
	return &op, nil
}

// checkUpdate is check for an update, which deletes something only where it changes what a controller keeps.
func (r takesRules) checkUpdate(
	ctx context.Context, op *Operation, live *unstructured.Unstructured, after map[string]any,
) (*Operation, error) {
	if op.GroupKind() == object.VolumeKind && isReclaimedAtOnce(live.Object, after) {
		op.require(object.AllowCascade, "has no claim any more, so this reclaim policy deletes its data")
	}
	op.deletes = claimsLostByScaling(op.Key, live, after)
	if op.deletes == nil {
		return op, nil
	}
	return r.check(ctx, op)
}

// isReclaimedAtOnce reports whether an update ends the retention of a volume that its claim has released.
func isReclaimedAtOnce(live, after map[string]any) bool {
	isRetained := func(volume map[string]any) bool {
		return object.StringAt(volume, "spec", "persistentVolumeReclaimPolicy") == "Retain"
	}
	isReleased := object.StringAt(live, "status", "phase") == "Released"
	staysReleased := object.StringAt(after, "spec", "claimRef", "uid") != ""
	return isReleased && staysReleased && isRetained(live) && !isRetained(after)
}

// find gives an operation its cascade. It has a replace leave behind the dependents that can be kept.
func (r takesRules) find(ctx context.Context, op *Operation) (*dependents, error) {
	found, err := findDependents(ctx, r.survey, op.Key, op.deletes.live, r.result.alsoRemoved)
	if err != nil {
		return nil, err
	}
	var first []*surveyed
	replace, isReplace := op.Write.(write.Replace)
	switch {
	case op.Action == object.Update:
		first = found.claimsOutside(op.deletes.staying)
	case isReplace && !isContainer(op.GroupKind()):
		first = slices.Concat(r.spareDependents(ctx, found, &replace), found.tiedByName())
		op.Write = replace
	default:
		first = slices.Concat(found.direct(), found.tiedByName())
	}
	op.Cascade = newCascade(found, found.follow(ctx, first))
	return found, ctx.Err()
}

// spareDependents returns the direct dependents that go with a replace. If any must be kept,
// the replace orphans them all, and deletes the others itself.
func (r takesRules) spareDependents(ctx context.Context, found *dependents, replace *write.Replace) []*surveyed {
	direct := found.direct()
	going := slices.DeleteFunc(slices.Clone(direct), func(dependent *surveyed) bool {
		return slices.ContainsFunc(found.follow(ctx, []*surveyed{dependent}), func(one taken) bool {
			return one.holdsData() || r.whyNeeded(one) != ""
		})
	})
	replace.Orphan = len(going) < len(direct) || retentionOf(found.key, found.live.Object, "whenDeleted") == "Delete"
	replace.Dependents = nil
	if replace.Orphan {
		for _, dependent := range going {
			replace.Dependents = append(replace.Dependents, write.Dependent{Address: dependent.Address, UID: dependent.uid})
		}
	}
	return going
}

// neededAmong names what must stay, with the cause. That includes what the manifests have yet to create in a container.
func (r takesRules) neededAmong(found *dependents, takes []taken) []string {
	needed := map[object.Key]string{}
	for _, one := range takes {
		if why := r.whyNeeded(one); why != "" {
			needed[one.Key] = why
		}
	}
	if isContainer(found.key.GroupKind()) {
		for _, wantedByBundle := range r.neighbours().Wanted {
			for key, isWanted := range wantedByBundle {
				if isWanted && found.contains(key) {
					needed[key] = stillWanted
				}
			}
		}
	}
	var names []string
	for _, key := range slices.SortedFunc(maps.Keys(needed), object.CompareKeys) {
		names = append(names, fmt.Sprintf("%s (%s)", key, needed[key]))
	}
	return names
}

const stillWanted = "in the manifests"

// whyNeeded says why an object must not go with another, or returns "".
func (r takesRules) whyNeeded(one taken) string {
	// Controllers copy an object's marks to what they make of it.
	keptBy := one.marks.keptBy(r.result.Target)
	isMarked := keptBy != "" && !one.routine && !r.isMarkedAbsent(one.Key)
	switch {
	case one.terminating:
		return ""
	case one.recordOf != "":
		return "a record of bundle " + one.recordOf
	case r.neighbours().SurelyWants(one.Key), !one.routine && r.neighbours().AnyWants(one.Key):
		return stillWanted
	case isMarked:
		return "marked " + keptBy
	case one.bundle != "" && !r.result.alsoRemoved.isBy(one.bundle, one.Key) && !r.neighbours().GaveUp(one.bundle, one.Key):
		return "of bundle " + one.bundle
	}
	return ""
}

func (r takesRules) isMarkedAbsent(key object.Key) bool {
	return r.result.alsoRemoved.has(key) && slices.ContainsFunc(r.result.Objects, func(wanted *desired.Object) bool {
		return wanted.Key == key && wanted.Removal == desired.MarkedAbsent
	})
}

func (r takesRules) neighbours() *desired.Neighbours {
	if r.result.Target.Neighbours == nil {
		return &desired.Neighbours{}
	}
	return r.result.Target.Neighbours()
}

// requireConsentForData requires it where data goes: that of the object itself, or of what it takes along.
func requireConsentForData(op *Operation, found *dependents) {
	live := found.live.Object
	switch kind := op.GroupKind(); {
	case kind == object.ClaimKind:
		size := object.StringAt(live, "spec", "resources", "requests", "storage")
		op.require(object.AllowCascade, "the data in its volume ("+size+") may go with it")
		return
	case kind == object.VolumeKind:
		op.require(object.AllowCascade, "its data ("+object.StringAt(live, "spec", "capacity", "storage")+") may go with it")
	case isContainer(kind):
		op.Needs |= object.AllowCascade
	case HoldsData(kind):
		op.require(object.AllowCascade, "its data may go with it")
	}
	var withData, toConfirm []object.Key
	for _, one := range op.Cascade.takes {
		asksToConfirm := !one.routine && one.marks.confirmedBy(true) != ""
		if one.holdsData() && one.GroupKind() != object.VolumeKind { // a volume has another name on each member
			withData = append(withData, one.Key)
		} else if one.holdsData() || asksToConfirm {
			toConfirm = append(toConfirm, one.Key)
		}
	}
	deletesWithClaims := op.Action == object.Delete && retentionOf(op.Key, live, "whenDeleted") == "Delete"
	deletesClaims := op.Action == object.Update || deletesWithClaims
	switch {
	case len(withData) > 0:
		op.require(object.AllowCascade, "data would be lost with "+printable.FirstFew(namesOf(withData), maxObjectsNamed))
	case len(toConfirm) > 0:
		op.require(object.AllowCascade, "it takes along "+printable.FirstFew(namesOf(toConfirm), maxObjectsNamed))
	case deletesClaims && found.scope.claimsUnknown:
		op.require(object.AllowCascade, "its retention policy deletes claims, which cannot be listed")
	}
}

// deletion is what it takes to find out again what an operation deletes.
type deletion struct {
	live *unstructured.Unstructured
	// staying has, for an update of a StatefulSet, the ordinals whose claims stay.
	staying ordinals
}
