package diff

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// targetJob builds the result of one target, in phases: findObjects, useCache, useMetadata, compareObjects and planChart.
type targetJob struct {
	target  *desired.Target
	client  kube.Client
	options Options
	// watched is true if changes to the objects are reported, so that a later plan can use the cache.
	watched    bool
	sameInputs bool
	earlier    *cache
	// listing is shared by the jobs of one plan.
	listing *listing

	// comparisons has one for each of the result's objects.
	comparisons []*comparison
	// uncompared are those that neither the last plan nor metadata have settled.
	uncompared []*comparison
	slowKinds  SlowKinds
	cache      *cache
	result     *Result
}

func newTargetJob(result *Result, options Options, earlier *cache, listed *listing) *targetJob {
	target := result.Target
	return &targetJob{
		target:  target,
		client:  kube.Client{Transport: target.Member},
		listing: listed,
		options: options,
		earlier: cmp.Or(earlier, &cache{}),
		cache:   &cache{},
		result:  result,
	}
}

// mayList reports whether the objects can be found by the bundle's label, and judged by the inventory.
func (j *targetJob) mayList() bool {
	return j.target.Whole && j.target.Bundle.Name != "" && !j.options.Thorough
}

// toList returns some of the target's objects for the listing, or none if it may not list.
func (j *targetJob) toList(objects []*desired.Object) []sought {
	if !j.mayList() || j.result.Err != nil {
		return nil
	}
	all := make([]sought, len(objects))
	for i, wanted := range objects {
		all[i] = sought{Object: wanted, target: j.target, inventory: j.result.Inventory}
	}
	return all
}

// uncomparedObjects returns those that have yet to be compared.
func (j *targetJob) uncomparedObjects() []*desired.Object {
	objects := make([]*desired.Object, len(j.uncompared))
	for i, compared := range j.uncompared {
		objects[i] = compared.wanted
	}
	return objects
}

// findObjects reads the inventory and the owner, and settles which objects there are to compare.
func (j *targetJob) findObjects(ctx context.Context) error {
	named := j.target.Bundle.Name != ""
	if named {
		if err := j.readInventory(ctx); err != nil {
			return err
		}
	}
	if !j.target.Whole {
		return nil
	}
	if named {
		j.blockInventoryName()
	}
	if err := j.findReleaseToGiveUp(); err != nil {
		return err
	}
	if j.target.Bundle.Owner != nil && len(j.result.Objects) > 0 {
		found, err := findOwner(ctx, j.client, j.target)
		if err != nil {
			return err
		}
		j.result.Objects = found.attachTo(j.result.Objects)
		if found.obstacle != "" {
			return nil // and nothing is pruned
		}
	}
	if named {
		return j.addRemovals(ctx)
	}
	return nil
}

func (j *targetJob) readInventory(ctx context.Context) error {
	location := LocationOf(j.target.Bundle)
	j.cache.inventoryKey = location.Inventory().Key
	j.cache.inventory = j.earlier.inventory
	var err error
	if j.cache.inventory == nil || j.earlier.inventoryKey != j.cache.inventoryKey {
		j.cache.inventory, err = store.ReadInventory(ctx, j.client, location)
	}
	j.result.Inventory = j.cache.inventory
	if err != nil {
		return err
	}
	j.cache.compared = j.cache.inventory
	if j.earlier.compared == nil || j.earlier.compared.Release != j.cache.inventory.Release { // whose each object is rests on it
		j.earlier = &cache{}
	}
	return nil
}

// findReleaseToGiveUp fills in the result's release, if the inventory names one that the target does not ask for.
func (j *targetJob) findReleaseToGiveUp() error {
	if j.target.Release != nil || !j.result.Inventory.HasRelease() {
		return nil
	}
	intent := object.Retire
	if j.target.Uninstall == desired.Released {
		intent = object.LetGo
	} else if asksForNothing(j.target) {
		intent = object.Uninstall
	}
	var err error
	j.result.Release, err = desired.RecordedRelease(j.target, j.result.Inventory.Release, intent)
	return err
}

// planChart adds what concerns a chart as a whole, once its objects have their operations.
func (j *targetJob) planChart(ctx context.Context) error {
	holdBackForHooks(j.result, j.comparisons)
	err := planSameNameRelease(j.result, j.options)
	if err == nil && j.result.Release != nil {
		err = planHelmRelease(ctx, j.client, j.result)
	}
	if err != nil {
		j.result.Operations = nil
		j.result.Transient = true
	}
	return err
}

// blockInventoryName keeps a manifest from overwriting the inventory.
func (j *targetJob) blockInventoryName() {
	i := slices.IndexFunc(j.result.Objects, func(wanted *desired.Object) bool { return wanted.Key == j.cache.inventoryKey })
	if i >= 0 {
		j.result.Objects = slices.Clone(j.result.Objects)
		j.result.Objects[i] = j.result.Objects[i].WithObstacle("has the name of the bundle's inventory; rename it")
	}
}

func (j *targetJob) addRemovals(ctx context.Context) error {
	j.result.Objects = append(slices.Clip(j.result.Objects), removalsFromRecords(j.result)...)
	selected, err := removalsFromSelector(ctx, j.client, j.target, j.result.Objects)
	j.result.Objects = append(j.result.Objects, selected...)
	return err
}

// useCache takes over the comparisons of the last plan that still hold.
func (j *targetJob) useCache() {
	earlier := j.earlier.comparisons()
	j.comparisons = make([]*comparison, len(j.result.Objects))
	for i, wanted := range j.result.Objects {
		compared := earlier[wanted.Key]
		sameEntry := j.earlier.compared.Entry(wanted.Key) == j.result.Inventory.Entry(wanted.Key)
		if !sameEntry || !compared.isValid(wanted, j.sameInputs) {
			compared = &comparison{}
			j.uncompared = append(j.uncompared, compared)
		}
		compared.wanted = wanted
		j.comparisons[i] = compared
	}
}

// useMetadata settles the objects whose listed metadata shows them to be unchanged.
func (j *targetJob) useMetadata() {
	if !j.mayList() {
		return
	}
	var changed []*comparison
	for _, compared := range j.uncompared {
		wanted := compared.wanted
		version, unchanged := unchangedVersion(sought{Object: wanted, target: j.target, inventory: j.result.Inventory}, j.listing)
		if unchanged && whyOutOfScope(j.target, wanted) == "" {
			compared.version = version
		} else {
			changed = append(changed, compared)
		}
	}
	j.uncompared = changed
}

// compareObjects compares each object that is not settled yet, and fills in the result.
func (j *targetJob) compareObjects(ctx context.Context) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	if err := j.listing.noAnswer[j.target]; err != nil {
		return err
	}
	comparer := NewComparer(j.client, j.result, j.options)
	async.Each(j.uncompared, object.AtOnce, func(compared *comparison) {
		if err := j.compareOrBlock(ctx, comparer, compared); err != nil {
			giveUp(err) // the member is silent, so the rest would each take as long
		}
	})
	if err := context.Cause(ctx); err != nil {
		return err
	}
	for _, compared := range j.comparisons {
		j.addToResult(compared)
	}
	j.cache.keep(j.comparisons)
	return nil
}

// compareOrBlock blocks an object that the member is too slow with, or that lies outside what it is there for.
func (j *targetJob) compareOrBlock(ctx context.Context, comparer *Comparer, compared *comparison) error {
	wanted := compared.wanted
	if reason := whyOutOfScope(j.target, wanted); reason != "" && !wanted.Unowned {
		compared.operation = Blocked(wanted, reason)
		return nil
	}
	err := j.slowKinds.Check(wanted.GroupKind())
	if err == nil {
		err = j.compareOne(ctx, comparer, compared)
		j.slowKinds.Note(wanted.GroupKind(), err)
	}
	if !kube.IsSlow(err) {
		return err
	}
	compared.operation = Blocked(wanted, wanted.Scrub(err.Error(), nil))
	compared.operation.transient = true
	return nil
}

// compareOne fills in the comparison of one object.
func (j *targetJob) compareOne(ctx context.Context, comparer *Comparer, compared *comparison) error {
	wanted := compared.wanted
	done, err := awaitTurn(ctx, wanted.Size)
	if err != nil {
		return err
	}
	defer done()
	op, live, err := j.planFromListOrRead(ctx, comparer, wanted)
	if err != nil {
		return err
	}
	compared.operation = op
	if live == nil {
		compared.gone = op == nil
		return nil
	}
	if j.watched {
		compared.version = object.VersionOf(live)
	}
	if wanted.Unowned {
		compared.notices = outdatedCRDNotices(wanted, live)
		return nil
	}
	if op == nil {
		compared.unfinishedHook = whyUnfinished(wanted, live)
		compared.renewed = renewedEntry(j.result.Inventory.Entry(wanted.Key), j.target.Member, wanted, live)
	}
	compared.notices = authorityNotices(wanted, live)
	if wanted.Removal != "" {
		candidate := comparer.pruneCandidate(wanted, live)
		compared.keptBecause, _ = whyKept(candidate)
		_, compared.isHandedOver = keepIfHandedOver(candidate)
	}
	// Only an object that is ours has additions; on any other, every field is somebody's work.
	isOrdinary := op == nil || op.Action == object.Update && op.Needs == 0
	if j.target.Whole && isOrdinary && object.OurFields(live) != nil {
		compared.handEdits, err = comparer.planHandEdits(ctx, wanted, live, op)
	}
	return err
}

// planFromListOrRead goes by the lists where they settle it. An object that they lack may only have lost
// its label. Unless the inventory knows it, the dry-run of its creation is the cheapest way to find out.
func (j *targetJob) planFromListOrRead(
	ctx context.Context, comparer *Comparer, wanted *desired.Object,
) (*Operation, *unstructured.Unstructured, error) {
	if wanted.Unowned {
		return planUnowned(ctx, comparer, wanted)
	}
	live, covered := j.listing.objects[wanted.Key]
	missingButRecorded := live == nil && !j.result.Inventory.Entry(wanted.Key).IsZero()
	if !covered || missingButRecorded || wanted.Obstacle != "" || wanted.Removal != "" {
		return comparer.readAndPlan(ctx, wanted)
	}
	op, err := comparer.plan(ctx, wanted, live)
	createRefused := live == nil && op != nil && op.Action == object.Blocked
	if createRefused || errors.Is(err, ErrExists) {
		return comparer.readAndPlan(ctx, wanted)
	}
	return op, live, err
}

func (j *targetJob) addToResult(compared *comparison) {
	wanted := compared.wanted
	result := j.result
	if compared.operation != nil {
		result.Operations = append(result.Operations, holdBackIfDoubted(compared.operation, j.target, result.Inventory))
		result.Transient = result.Transient || compared.operation.transient
	}
	if compared.handEdits != nil {
		result.HandEdits = append(result.HandEdits, compared.handEdits)
	}
	result.Notices = append(result.Notices, compared.notices...)
	if compared.renewed != nil {
		result.RenewedEntries = append(result.RenewedEntries, RenewedEntry{Key: wanted.Key, Entry: compared.renewed})
	}
	kept := compared.keptBecause != ""
	if kept {
		spared := Kept{Key: wanted.Key, Reason: compared.keptBecause, isHandedOver: compared.isHandedOver}
		result.Kept = append(result.Kept, spared)
	}
	isLetGo := wanted.Unowned || wanted.Removal != "" && (compared.gone || kept)
	if isLetGo && !result.Inventory.Entry(wanted.Key).IsZero() {
		result.ObsoleteEntries = append(result.ObsoleteEntries, wanted.Key)
	}
}
