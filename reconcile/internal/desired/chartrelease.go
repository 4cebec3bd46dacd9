package desired

import (
	"cmp"
	"slices"
	"strings"

	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/base/faultlist"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/secret"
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
	r := &releaseRenderer{memberChart: c, history: history, isUpgrade: history.Running != nil}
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
	return c.keep(key, func() *Render {
		own := *r.renderOrKeep()
		own.Basis = r.basis
		own.crds = c.chart.crds
		return &own
	})
}

// renderOrKeep returns the recorded manifest for as long as nothing has changed that it was made of.
func (r *releaseRenderer) renderOrKeep() *Render {
	why := r.whyOutdated()
	if why == "" && r.hasSameNote() {
		return r.kept(r.history.Newest.Note)
	}
	next := r.runNoted(chartRun{Revision: r.history.Last().Revision + 1, IsUpgrade: r.isUpgrade})
	if why == "" && !faultlist.HasTransient(next.Err) && r.rendersAsRecorded(next) {
		return r.kept(r.noteOf(next))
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

// whyOutdated compares the newest record with the chart and its values. It returns "" if it finds no difference.
func (r *releaseRenderer) whyOutdated() string {
	newest := r.history.Newest
	switch {
	case !r.isUpgrade:
		return "it is not installed"
	case r.history.Running == nil:
		return "the bundle has applied its objects without a release so far"
	}
	recorded := r.history.Running.Description
	wanted := r.chart.description()
	isOtherChart := recorded.ChartName != wanted.ChartName || recorded.Files != wanted.Files
	switch {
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
	if render.Err == nil && !restsOnMore {
		note.Cluster = r.cluster.Hex()
	}
	return note
}

// rendersAsRecorded finds what no record tells: a change of a subchart, a patch, the member's APIs, or what is looked up.
// It also renders a first install, in which the release's objects do not exist yet, to see which fields vary anyway.
func (r *releaseRenderer) rendersAsRecorded(upgrade *Render) bool {
	recorded := r.recorded(r.history.Newest)
	if recorded.Err != nil {
		return false
	}
	first := chartRun{Revision: 1}
	for _, item := range recorded.Items {
		first.Unseen = append(first.Unseen, item.keyIn(item.namespaced().namespace()), item.keyIn(""))
	}
	install := r.runNoted(first)
	switch {
	case install.Err != nil && upgrade.Err != nil:
		return false
	case install.Err != nil:
		install = upgrade
	case upgrade.Err != nil: // a chart may refuse an upgrade that is not needed
		upgrade = install
	}
	inRecord := recorded.snapshotOn(r.aliases, r.history.Newest.Hooks)
	asInstall := install.snapshotOn(r.aliases, install.output.Hooks)
	return inRecord.isExplainedBy(asInstall, upgrade.snapshotOn(r.aliases, upgrade.output.Hooks), upgrade.generated)
}

// kept asks for the objects of the newest record.
func (r *releaseRenderer) kept(note helm.Note) *Render {
	own := *r.recorded(r.history.Newest)
	own.Release = &Release{
		ID:      r.chart.Release,
		Intent:  object.Keep,
		History: r.history,
		Chart:   r.history.Newest.Description.ChartName,
		Note:    note,
		hooks:   r.history.Newest.Hooks,
	}
	return &own
}

// revised asks for a new revision with the objects of a render.
func (r *releaseRenderer) revised(render *Render, why string) *Render {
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
	if r.isUpgrade {
		release.Intent = object.Upgrade
	}
	asItIs := func(content map[string]any) map[string]any { return content }
	release.Digest = object.DigestOf(r.chart.Digest(), render.snapshotOn(r.aliases, record.Hooks).digestWithout(render.generated, asItIs))
	for _, revision := range r.history.Revisions() {
		former := r.recorded(revision)
		if former.Err != nil {
			return &Render{Err: unreadableRecord(r.chart.Release, revision)}
		}
		release.former = append(release.former, former.Items...)
	}
	own := *render
	own.Release = release
	return &own
}

// manifestOf gives the text for a record. That is Helm's own, unless fleetdeck has changed an object or left one out.
func (r *releaseRenderer) manifestOf(render *Render) string {
	present := render.presentOn(r.aliases)
	isMarked := func(item *Item) bool { return secret.MarksOf(item.source.Object) != nil }
	if len(r.chosen.patches) == 0 && len(present) == len(render.Items) && !slices.ContainsFunc(present, isMarked) {
		return render.output.Manifest
	}
	documents := make([]helm.Document, len(present))
	for i, item := range present {
		content := fields.Content(object.BundleLabelPath.Without(item.source.Object))
		documents[i] = helm.Document{Source: strings.TrimSuffix(item.source.File, " (rendered)"), Text: helm.YAML(content)}
	}
	return helm.JoinDocuments(documents)
}
