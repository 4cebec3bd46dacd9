package diff

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/observe"
)

// releasePlanner makes the operation that stands for a Helm release. Of a record's values it shows only the chart's
// name and versions.
type releasePlanner struct {
	client  kube.Client
	result  *Result
	release *desired.Release
	// isOurs is true if the inventory names the release.
	isOurs bool
}

// planHelmRelease adds that operation to a result that has all its others, unless the release stays as it is.
func planHelmRelease(ctx context.Context, client kube.Client, result *Result) error {
	p := &releasePlanner{client: client, result: result, release: result.Release}
	p.isOurs = result.Inventory.Release == p.release.ID
	p.settleIntent()
	obstacle := p.whyNotOurs()
	if p.release.Intent == object.Keep && obstacle == "" {
		return nil
	}
	op := p.describe()
	p.requireConsent(op)
	if obstacle == "" {
		var err error
		obstacle, err = p.check(ctx, op)
		if err != nil {
			return err
		}
	}
	if obstacle != "" {
		op = Blocked(op.Object, obstacle)
		op.Release = p.release.WithoutHooksAs(p.release.Intent)
	}
	result.Operations = append(result.Operations, op)
	return nil
}

// settleIntent goes by whose the release is.
func (p *releasePlanner) settleIntent() {
	switch intent := p.release.Intent; {
	case intent == object.Keep && p.isOurs && p.release.LetsGo, intent == object.Uninstall && p.goesToOtherBundle():
		p.release = p.release.WithoutHooksAs(object.LetGo)
	case intent == object.Keep && !p.isOurs && !p.release.LetsGo && p.release.History.Newest != nil:
		p.release = p.release.WithoutHooksAs(object.Adopt)
	case intent == object.LetGo && !p.isOurs:
		p.release = p.release.WithoutHooksAs(object.Keep)
	}
}

// goesToOtherBundle reports whether another bundle wants the release, or has or wants all that is left of its objects.
func (p *releasePlanner) goesToOtherBundle() bool {
	neighbours := &desired.Neighbours{}
	if p.result.Target.Neighbours != nil {
		neighbours = p.result.Target.Neighbours()
	}
	if neighbours.SurelyWants(object.ReleaseAddress(p.release.ID).Key) {
		return true
	}
	isTaken := slices.ContainsFunc(p.result.Kept, func(kept Kept) bool { return kept.isHandedOver })
	isWanted := slices.ContainsFunc(p.release.Former, neighbours.SurelyWants)
	deletes := slices.ContainsFunc(p.result.Operations, func(op *Operation) bool { return op.Action == object.Delete })
	isClaimed := isTaken || isWanted
	return isClaimed && !deletes
}

// whyNotOurs says why the bundle cannot have the release at all.
func (p *releasePlanner) whyNotOurs() string {
	inventory := p.result.Inventory
	isLeftToOthers := p.release.Intent == object.Keep && !p.isOurs
	if p.release.Intent == object.LetGo || isLeftToOthers {
		return ""
	}
	if inventory.HasRelease() && !p.isOurs {
		return fmt.Sprintf("the bundle keeps release %s there, and a release cannot be renamed or moved; "+
			"run `fleetdeck uninstall %s` first, or give the new release a bundle of its own",
			inventory.Release, p.result.Target.Bundle.Name)
	}
	if controller := controllerOf(p.release.History.Heads, p.result); controller != "" {
		return fmt.Sprintf("is kept by %s, which would write over any revision that it has not made; "+
			"to take it over, stop that and upgrade the release once with helm", controller)
	}
	return ""
}

func (p *releasePlanner) describe() *Operation {
	release := p.release
	history := release.History
	op := &Operation{Object: &desired.Object{Address: object.ReleaseAddress(release.ID)}, Action: object.Update, Release: release}
	op.Reason = p.reason()
	op.Notes = p.notes()
	hooks := shownHooks(release)
	var before map[string]any
	if history.IsInstalled() {
		running := cmp.Or(history.Running, history.Newest)
		before = summaryOf(release.ID, running.Description.ChartName, history.Last().Status)
		op.Before = kube.JSON(before)
	}
	after := summaryOf(release.ID, release.Chart, helm.Deployed)
	switch {
	case release.Intent.DeletesRecords():
		op.Action = object.Delete
		op.Removal = desired.Uninstalled
		after = nil
	case release.Intent == object.LetGo:
		op.Removal = desired.Released
		op.After = op.Before
		after = nil
	case before == nil:
		op.Action = object.Create
	default:
		for _, difference := range fields.Compare(before, after) {
			op.Fields = append(op.Fields, object.Field(difference.Show(secret.Cover{})))
		}
		op.Fields = append(op.Fields, hookChanges(hooks, cmp.Or(history.Running, history.Newest).Hooks)...)
	}
	if after != nil {
		op.Manifest = desired.NewManifest(withHooks(after, hooks))
		op.After = kube.JSON(op.Content)
	}
	op.ShownDigest = object.DigestOf(op.Fields, release.Digest, namesOfHooks(release))
	return op
}

func summaryOf(id helm.ID, chart helm.ChartName, status helm.Status) map[string]any {
	address := object.ReleaseAddress(id)
	summary := map[string]any{
		"apiVersion": address.Resource.GroupVersion().String(),
		"kind":       address.Kind,
		"metadata":   map[string]any{"name": id.Name, "namespace": id.Namespace},
		"chart":      chart.String(),
		"state":      string(status),
	}
	if chart.AppVersion != "" {
		summary["appVersion"] = chart.AppVersion
	}
	return summary
}

func namesOfHooks(release *desired.Release) []string {
	var names []string
	for _, hook := range release.Hooks() {
		names = append(names, hook.String())
	}
	return names
}

func (p *releasePlanner) reason() string {
	release := p.release
	switch release.Intent {
	case object.Adopt:
		return "is taken over as it is: it gets no new revision, and no hook runs"
	case object.LetGo:
		return "is no longer the bundle's; any records of it stay for Helm"
	case object.Install:
		return "is installed as a Helm release"
	case object.Upgrade:
		return "is upgraded, since " + release.Why
	case object.Rollback:
		return printable.Join("; ", "is rolled back to the revision that was deployed before the run", release.Why)
	case object.Restore:
		return "gets its last record back"
	case object.Uninstall:
		return "is uninstalled, with its history"
	case object.Retire:
		return "is retired: its records are deleted and its objects stay, so that `helm uninstall` cannot delete them; " +
			"an undo brings back only the last record"
	}
	return ""
}

// notes say what else happens to the records, and what an operator may not expect of an install.
func (p *releasePlanner) notes() []string {
	var notes []string
	release := p.release
	isWritten := release.Intent.AddsRevision() || release.Intent == object.Adopt
	if newest := release.History.Newest; isWritten && newest != nil && newest.IsAppliedServerSide() {
		notes = append(notes, "its records are marked as applied client-side, so that helm can still upgrade and roll back")
	}
	if isWritten && len(release.MarksToAdd) > 0 {
		notes = append(notes, "the manifest that helm has recorded gains a comment, which lists the fields to hide")
	}
	if release.Intent.AddsRevision() && len(release.History.Heads) >= helm.RevisionsKept {
		notes = append(notes, fmt.Sprintf("all but its last %d records are deleted", helm.RevisionsKept))
	}
	isAdopting := slices.ContainsFunc(p.result.Operations, func(op *Operation) bool { return op.Adopts })
	if release.Intent == object.Install && isAdopting {
		notes = append(notes, "some of its objects exist, but without a release the chart is rendered, and its hooks run, "+
			"as for a first install")
	}
	return notes
}

func (p *releasePlanner) requireConsent(op *Operation) {
	history := p.release.History
	last := history.Last()
	switch {
	case p.release.Intent == object.LetGo:
		return
	case p.release.Intent == object.Retire && p.result.Target.Whole:
		op.require(object.AllowAdopt, "to keep the release and its history instead, set mode: release under helm")
	case history.IsInstalled() && !p.isOurs:
		op.require(object.AllowAdopt, describeTakeover(p.release.Intent))
	}
	if last.IsUnderWay() {
		explainPending(op, history)
	}
}

// describeTakeover says why a release that is not the bundle's needs consent, unless the reason of its intent does.
func describeTakeover(intent object.Intent) string {
	switch {
	case intent == object.Adopt:
		return ""
	case intent.DeletesRecords():
		return "it does not belong to the bundle"
	}
	return "the bundle also takes it over"
}

// explainPending needs no consent for a revision of fleetdeck's, since a run that is still going holds the bundle's lock.
func explainPending(op *Operation, history *observe.History) {
	last := history.Last()
	repair := "this marks that revision as failed, and goes on from it"
	if op.Action == object.Delete {
		repair = "this goes on from there"
	}
	if run := history.Newest.Note.Run; run != "" {
		op.addReason(fmt.Sprintf("run %s has left it %s; if that run has died, %s", run, last.Status, repair))
		return
	}
	const leftByHelm = "a helm process has left it %s; make sure that it has died, since %s"
	op.require(object.AllowAdopt, fmt.Sprintf(leftByHelm, last.Status, repair))
	written := last.Written.UTC().Format(time.RFC3339)
	op.Notes = append(op.Notes, fmt.Sprintf("revision %d was last written at %s", last.Revision, written))
}

// check returns why the release cannot go through. It adds the consent that its objects and hooks need.
func (p *releasePlanner) check(ctx context.Context, op *Operation) (obstacle string, err error) {
	if p.release.TooLarge > 0 {
		const tooLarge = "its record would take %d kB, and a Secret holds %d; make the chart smaller " +
			"with a .helmignore or by moving its CRDs to a bundle of their own, or set mode: template"
		return fmt.Sprintf(tooLarge, p.release.TooLarge/1000, helm.MaxRecordSize/1000), nil
	}
	if obstacle := p.joinOtherOperations(op); obstacle != "" {
		return obstacle, nil
	}
	if obstacle, err := p.tryRecord(ctx); obstacle != "" || err != nil {
		return obstacle, err
	}
	return planHooks(ctx, p.client, p.result, op)
}

// joinOtherOperations shows that a release is written whole or not at all.
func (p *releasePlanner) joinOtherOperations(op *Operation) (obstacle string) {
	var blocked []object.Key
	var needs object.Consent
	for _, other := range p.result.Operations {
		needs |= other.Needs
		if other.Action == object.Blocked {
			blocked = append(blocked, other.Key)
		}
	}
	if len(blocked) > 0 {
		return "is written only together with all its objects, and these are blocked: " +
			printable.FirstFew(namesOf(blocked), maxObjectsNamed)
	}
	if needs&^op.Needs != 0 {
		op.require(needs, "is written only together with all its objects, and so under the same flags")
	}
	return ""
}

func (p *releasePlanner) tryRecord(ctx context.Context) (obstacle string, err error) {
	if !p.release.Intent.AddsRevision() {
		return "", nil
	}
	storage := helm.Storage{Client: p.client, Release: p.release.ID}
	err = storage.TryCreate(ctx, p.release.Record.Revision, p.release.History.Last())
	switch {
	case err == nil, isLiftedByPlan(p.result.Target, err):
		return "", nil
	case !isRefusal(err):
		return "", err
	}
	p.result.Transient = p.result.Transient || kube.IsTransient(err)
	return "its record cannot be stored: " + err.Error(), nil
}

// isLiftedByPlan reports whether the server has refused a create for lack of something that the same plan writes.
func isLiftedByPlan(target *desired.Target, refusal error) bool {
	return slices.ContainsFunc(target.Prerequisites, func(prerequisite *desired.Object) bool {
		return kube.IsMissingDependency(refusal, prerequisite.Kind, prerequisite.Name)
	})
}
