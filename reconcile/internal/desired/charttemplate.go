package desired

import (
	"fmt"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// This file renders a chart whose objects are applied without a Helm release.

// renderTemplate keeps the revision of the last run for as long as the chart makes the same objects with it.
// So a chart that reads IsInstall or Revision has nothing pending after a run, as under Helm.
func renderTemplate(c *memberChart) *Render {
	applied, heads, err := readTemplateState(c)
	if err != nil {
		return &Render{Err: err}
	}
	state := applied.State
	var render *Render
	if state.Digest != "" {
		render = c.run(chartRun{Revision: state.Revision, IsUpgrade: state.IsUpgrade})
	}
	if render == nil || render.Err != nil || render.shownDigest().Base64() != state.Digest {
		state = nextState(applied, heads)
		render = c.run(chartRun{Revision: state.Revision, IsUpgrade: state.IsUpgrade})
	}
	if render.Err != nil {
		return render
	}
	own := *render
	state.Digest = render.shownDigest().Base64()
	own.ChartState = state
	if changing := changingObjects(c.renderer.Bundle, render); len(changing) > 0 {
		own.Notices = append(slices.Clip(own.Notices), helm.UnrepeatableNotice(c.chart.Title, changing))
	}
	if len(heads) > 0 && heads.Last().Status != helm.Uninstalled {
		own.Rival = c.chart.Release
	}
	return &own
}

// readTemplateState takes it that there is no release where Secrets may not be listed.
// The same goes for the inventory, which a preview can do without, and which a plan reads again.
func readTemplateState(c *memberChart) (applied store.ChartSummary, heads helm.Heads, err error) {
	bundle := c.renderer.Bundle
	readInventory := func() (err error) {
		if bundle.Name != "" {
			applied, err = c.charts.Inventory(store.Location{Bundle: bundle.Name, Namespace: bundle.RecordNamespace()})
		}
		return unlessForbidden(err)
	}
	readHeads := func() (err error) {
		if c.chart.Release.Validate() == nil {
			heads, err = c.charts.Heads(c.chart.Release)
		}
		return unlessForbidden(err)
	}
	err = async.Both(readInventory, readHeads)
	return applied, heads, err
}

func unlessForbidden(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

func nextState(applied store.ChartSummary, heads helm.Heads) object.ChartState {
	if !applied.WasApplied && heads.Current().Revision == 0 {
		return object.ChartState{Revision: 1}
	}
	return object.ChartState{Revision: max(applied.State.Revision, heads.Last().Revision, 1) + 1, IsUpgrade: true}
}

// changingObjects names those with a generated field that is not ignored, unless the chart looks them up to keep it.
func changingObjects(bundle *Bundle, render *Render) []string {
	var names []string
	for _, item := range render.Items {
		if len(item.generated) == 0 || slices.ContainsFunc(render.lookedUp, item.mayHaveKey(render.Namespace)) {
			continue
		}
		wanted := Object{Ignore: bundle.ignoredPaths(item.keyIn(item.namespaced().namespace()))}
		ignored := wanted.IgnoredIn(item.source.Object)
		isShown := func(path fields.Path) bool { return !slices.ContainsFunc(ignored, path.Overlaps) }
		if slices.ContainsFunc(item.generated, isShown) {
			names = append(names, fmt.Sprintf("%s %s", item.kind.Kind, item.source.GetName()))
		}
	}
	return names
}

// placeHook says where an object stands among the writes, if it is a hook of the present event. It reports
// false for a Job or a Pod that is only for an install, and so must not run again on an upgrade.
func placeHook(wanted *Object, state object.ChartState) (isWanted bool) {
	annotation := object.StringAt(wanted.Content, "metadata", "annotations", helm.HookAnnotation)
	if annotation == "" || state.Revision == 0 {
		return true
	}
	action := helm.Install
	if state.IsUpgrade {
		action = helm.Upgrade
	}
	events := helm.EventsIn(annotation)
	isPre := slices.Contains(events, action.Pre())
	if isPre || slices.Contains(events, action.Post()) {
		// Helm too takes 0 for a weight that is no number.
		weight, _ := strconv.Atoi(object.StringAt(wanted.Content, "metadata", "annotations", helm.WeightAnnotation))
		wanted.Hook = &object.HookPlace{IsPre: isPre, Weight: weight}
		return true
	}
	return !state.IsUpgrade || !object.RunsToAnEnd(wanted.GroupKind())
}
