package desired

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/base/faultlist"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/observe"
	"fleetdeck/reconcile/internal/store"
)

// This file renders a chart that is to be a Helm release, and decides whether that needs a new revision.

// releaseRenderer makes one Render.
type releaseRenderer struct {
	*memberChart
	history *observe.History
	// isUpgrade is true if the objects have been installed before.
	isUpgrade bool
	// basis has all that the renders so far have read.
	basis []observe.Reading
}

func renderRelease(c *memberChart) *Render {
	history, err := c.charts.History(c.chart.Release)
	if err != nil {
		return &Render{Err: err}
	}
	r := &releaseRenderer{memberChart: c, history: history, isUpgrade: history.Running != nil || isLeftByHelm(history)}
	r.basis = []observe.Reading{history.Reading}
	if !r.isUpgrade {
		bundle := c.renderer.Bundle
		applied, err := c.charts.Inventory(store.Location{Bundle: bundle.Name, Namespace: bundle.RecordNamespace()})
		if err != nil {
			return &Render{Err: err}
		}
		r.isUpgrade = applied.WasApplied
	}
	key := struct {
		IsUpgrade bool
		Names     []string
	}{IsUpgrade: r.isUpgrade}
	for _, alias := range c.aliases { // they decide which objects are placed on the cluster
		key.Names = append(key.Names, alias.Name)
	}
	return c.cached(key, func() *Render {
		own := *r.renderOrKeep()
		own.Basis = r.basis
		own.crds = c.chart.crds
		return &own
	})
}

// isLeftByHelm reports whether Helm has written a revision, if only one that has failed. Its objects may well be running.
func isLeftByHelm(history *observe.History) bool {
	return history.IsInstalled() && history.Last().Status != helm.Uninstalling && history.IsLastWrittenByHelm()
}

// renderOrKeep returns the recorded manifest for as long as nothing has changed that it was made of.
func (r *releaseRenderer) renderOrKeep() *Render {
	why := r.whyOutdated()
	if why == "" && r.hasSameNote() {
		note := r.history.Newest.Note
		recorded := r.recorded(r.history.Newest)
		if edits, err := r.editsOf(recorded, note.LookedUp); err == nil && len(edits) == 0 {
			return r.unchanged(recorded, note)
		}
	}
	next := r.runNoted(chartRun{Revision: r.history.Last().Revision + 1, IsUpgrade: r.isUpgrade})
	if why == "" && !faultlist.HasTransient(next.Err) {
		if alike := r.renderLikeRecord(next); alike != nil {
			return r.unchangedBy(alike, r.noteOf(next))
		}
	}
	if next.Err != nil {
		return next
	}
	return r.revised(next, cmp.Or(why, "the chart makes other objects for the cluster than its record has"))
}

func (r *releaseRenderer) runNoted(run chartRun) *Render {
	render := r.run(run)
	r.basis = distinct.Append(r.basis, render.Basis...)
	return render
}

func (r *releaseRenderer) editsOf(recorded *Render, names []string) (map[string][]fields.Difference, error) {
	log := &lookupLog{member: r.charts.Member, catalog: r.member.Catalog}
	edits, err := editsOf(log, recorded, names)
	readings, _ := log.entries()
	r.basis = distinct.Append(r.basis, readings...)
	return edits, err
}

// whyOutdated compares the newest record with the chart and its values. It returns "" if it finds no difference.
func (r *releaseRenderer) whyOutdated() string {
	newest := r.history.Newest
	switch {
	case !r.isUpgrade:
		return "it is not installed"
	case r.history.Running == nil && r.history.IsInstalled():
		return "its last revision has not gone through"
	case r.history.Running == nil:
		return "the bundle has applied its objects without a release so far"
	}
	recorded := r.history.Running.Description
	wanted := r.chart.description()
	isOtherChart := recorded.ChartName != wanted.ChartName || recorded.Files != wanted.Files
	switch {
	case r.history.Last().Status != helm.Deployed && newest.Description == wanted:
		return "its last revision has not gone through"
	case isOtherChart && recorded.Values != wanted.Values:
		return "its chart and its values change"
	case isOtherChart:
		return "its chart changes"
	case recorded.Values != wanted.Values:
		return "its values change"
	case r.history.Last().Status != helm.Deployed:
		return "its last revision has not gone through"
	case newest.Note.Inputs != "" && newest.Note.Inputs != r.chart.Digest():
		return "its chart changes"
	}
	return ""
}

// hasSameNote reports whether the record vouches for its manifest, so that no template has to run.
func (r *releaseRenderer) hasSameNote() bool {
	note := r.history.Newest.Note
	return note.Inputs == r.chart.Digest() && note.Cluster == r.cluster.Hex() && len(r.chosen.patches) == 0
}

func (r *releaseRenderer) noteOf(render *Render) helm.Note {
	note := helm.Note{Inputs: r.chart.Digest()}
	isForeign := func(key object.Key) bool {
		return !slices.ContainsFunc(render.Items, func(item *Item) bool { return item.mayHaveKey(render.Namespace)(key) })
	}
	restsOnMore := len(r.chosen.patches) > 0 || len(render.Placements) > 0 || slices.ContainsFunc(render.lookedUp, isForeign)
	if render.Err == nil && !restsOnMore && !render.output.HidesLookedUpValues {
		note.Cluster = r.cluster.Hex()
		note.LookedUp = ownLookups(render)
	}
	return note
}

// renderLikeRecord finds what no record tells: a change of a subchart, a patch, the member's APIs, or what is looked up.
// It also renders a first install, in which the release's objects do not exist yet, to see which fields vary anyway.
// It returns nil if it finds a change, and otherwise the render that it has compared the record with.
func (r *releaseRenderer) renderLikeRecord(upgrade *Render) *Render {
	recorded := r.recorded(r.history.Newest)
	if recorded.Err != nil {
		return nil
	}
	first := chartRun{Revision: 1}
	for _, item := range recorded.Items {
		first.Unseen = append(first.Unseen, item.keyIn(item.namespaced().namespace()), item.keyIn(""))
	}
	install := r.runNoted(first)
	switch {
	case install.Err != nil && upgrade.Err != nil:
		return nil
	case install.Err != nil:
		install = upgrade
	case upgrade.Err != nil: // a chart may refuse an upgrade that is not needed
		upgrade = install
	}
	stableNames := sets.KeySet(install.snapshotOn(r.aliases, nil)).Intersection(sets.KeySet(upgrade.snapshotOn(r.aliases, nil)))
	take := func(render *Render, hooks []*helm.Hook) snapshot {
		return snapshotByPlace(sourcesOf(render.presentOn(r.aliases)), hooks, render.Namespace, stableNames.Has)
	}
	inRecord := take(recorded, r.history.Newest.Hooks)
	if !inRecord.isExplainedBy(take(install, install.output.Hooks), take(upgrade, upgrade.output.Hooks), upgrade.generated) {
		return nil
	}
	return upgrade
}

// unchangedBy asks for the objects of the newest record, with what only a render of the chart tells:
// which values in them are those of a Secret, and which it carries over from the live objects.
func (r *releaseRenderer) unchangedBy(render *Render, note helm.Note) *Render {
	recorded := r.recorded(r.history.Newest)
	if render.output.HidesLookedUpValues {
		recorded = r.recordedHiding(r.history.Newest, render.output)
	}
	edits, err := r.editsOf(recorded, ownLookups(render))
	if err != nil {
		return &Render{Err: err}
	}
	own := r.unchanged(recorded, note)
	own.carriedOver = carriedOver(edits, render.snapshotOn(r.aliases, nil))
	own.Release.MarksToAdd = r.marksToAdd(render.output)
	return own
}

// marksToAdd finds the hidden values of a render in the records that Helm has written.
// An undo and an uninstall work from those without the chart, and could not tell what to hide.
func (r *releaseRenderer) marksToAdd(output *helm.Output) map[int]string {
	if output.Decrypted.IsEmpty() || !r.history.IsLastWrittenByHelm() {
		return nil
	}
	comments := map[int]string{}
	for _, revision := range r.history.Revisions() {
		if len(marksIn(revision.Manifest)) > 0 {
			continue
		}
		recorded := r.recordedHiding(revision, output)
		if comment := marksOf(recorded.Items, recorded.output, recorded.Namespace).comment(); comment != "" {
			comments[revision.Revision] = comment
		}
	}
	return comments
}

// unchanged asks for the objects of the newest record.
func (r *releaseRenderer) unchanged(recorded *Render, note helm.Note) *Render {
	own := *recorded
	own.Release = &Release{
		ID:       r.chart.Release,
		Intent:   object.Keep,
		History:  r.history,
		Chart:    r.history.Newest.Description.ChartName,
		Note:     note,
		hooks:    r.history.Newest.Hooks,
		deployed: recorded.Items,
	}
	return &own
}

// revised asks for a new revision with the objects of a render.
func (r *releaseRenderer) revised(render *Render, why string) *Render {
	if err := refusePlacedHooks(render.output); err != nil {
		return &Render{Err: err}
	}
	record := helm.NewRecord(render.output, r.manifestOf(render), r.history.Last().Revision+1, r.noteOf(render))
	release := &Release{
		ID:       r.chart.Release,
		Intent:   object.Install,
		Why:      why,
		History:  r.history,
		Chart:    r.chart.description().ChartName,
		Record:   record,
		TooLarge: record.SizeIfTooLarge(),
		Output:   render.output,
		hooks:    record.Hooks,
	}
	release.MarksToAdd = r.marksToAdd(render.output)
	if r.isUpgrade {
		release.Intent = object.Upgrade
	}
	asItIs := func(content map[string]any) map[string]any { return content }
	rendered := render.snapshotOn(r.aliases, record.Hooks)
	release.Digest = object.DigestOf(r.chart.Digest(), rendered.digestWithout(render.generated, asItIs))
	for _, revision := range r.history.Revisions() {
		former := r.recorded(revision)
		if former.Err != nil {
			return &Render{Err: unreadableRecord(r.chart.Release, revision)}
		}
		release.former = append(release.former, former.Items...)
		if revision == r.history.Running {
			release.deployed = former.Items
		}
	}
	own := *render
	own.Release = release
	return &own
}

// refusePlacedHooks keeps a hook from running on a member that it is not meant for.
func refusePlacedHooks(output *helm.Output) error {
	for _, hook := range output.Hooks {
		if manifestOfHook(hook).GetAnnotations()[object.ClustersAnnotation] != "" {
			const placed = "%s: %s: the hook of a release cannot have %s; switch it on with a value that an override sets"
			return fmt.Errorf(placed, output.Chart.Title, hook.Path, object.ClustersAnnotation)
		}
	}
	return nil
}

// manifestOf gives the text for a record. That is Helm's own, unless fleetdeck has changed an object or left one out.
func (r *releaseRenderer) manifestOf(render *Render) string {
	present := render.presentOn(r.aliases)
	marks := marksOf(present, render.output, render.Namespace).comment()
	if len(r.chosen.patches) == 0 && len(present) == len(render.Items) {
		return render.output.Manifest + marks
	}
	documents := make([]helm.Document, len(present))
	for i, item := range present {
		content := withoutMarks(object.BundleLabelPath.Without(item.source.Object))
		documents[i] = helm.Document{Source: strings.TrimSuffix(item.source.File, " (rendered)"), Text: helm.YAML(content)}
	}
	return helm.JoinDocuments(documents) + marks
}
