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
	if render == nil || !isAsApplied(c.renderer.Bundle, render, state) {
		state = nextState(applied, heads)
		render = c.run(chartRun{Revision: state.Revision, IsUpgrade: state.IsUpgrade})
	}
	if render.Err != nil {
		return render
	}
	own := *render
	state.Digest = render.shownDigest().Base64()
	own.ChartState = state
	var changing []string
	for _, item := range changingItems(c.renderer.Bundle, render) {
		if !isInstallHook(item.source.Object) {
			changing = append(changing, fmt.Sprintf("%s %s", item.kind.Kind, item.source.GetName()))
		}
	}
	if len(changing) > 0 {
		own.Notices = append(slices.Clip(own.Notices), helm.UnrepeatableNotice(c.chart.Title, changing))
	}
	if heads.IsInstalled() {
		own.SameNameRelease = c.chart.Release
	}
	return &own
}

// isAsApplied is false for an install that generates a value again, since the chart may keep that in an upgrade.
func isAsApplied(bundle *Bundle, render *Render, state object.ChartState) bool {
	if render.Err != nil || render.shownDigest().Base64() != state.Digest {
		return false
	}
	return state.IsUpgrade || len(changingItems(bundle, render)) == 0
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

// changingItems returns those with a generated field that is not ignored, unless the chart looks them up to keep it.
func changingItems(bundle *Bundle, render *Render) []*Item {
	var items []*Item
	for _, item := range render.Items {
		if len(item.generated) == 0 || slices.ContainsFunc(render.lookedUp, item.mayHaveKey(render.Namespace)) {
			continue
		}
		wanted := Object{Ignore: bundle.ignoredPaths(item.keyIn(item.namespaced().namespace()))}
		ignored := wanted.IgnoredIn(item.source.Object)
		isShown := func(path fields.Path) bool { return !slices.ContainsFunc(ignored, path.Overlaps) }
		if slices.ContainsFunc(item.generated, isShown) {
			items = append(items, item)
		}
	}
	return items
}

// hookPlaceOf says where an object stands among the writes, if it is a hook of the present event, and is otherwise nil.
func hookPlaceOf(wanted *Object, state object.ChartState) *object.HookPlace {
	if !isHookIn(wanted, state) {
		return nil
	}
	action := helm.Install
	if state.IsUpgrade {
		action = helm.Upgrade
	}
	events := helm.EventsIn(object.StringAt(wanted.Content, "metadata", "annotations", helm.HookAnnotation))
	isPre := slices.Contains(events, action.Pre())
	if !isPre && !slices.Contains(events, action.Post()) {
		return nil
	}
	// Helm too takes 0 for a weight that is no number.
	weight, _ := strconv.Atoi(object.StringAt(wanted.Content, "metadata", "annotations", helm.WeightAnnotation))
	return &object.HookPlace{IsPre: isPre, Weight: weight}
}

// isOnlyForInstall reports whether an object is a hook that must not run again on an upgrade.
func isOnlyForInstall(wanted *Object, state object.ChartState) bool {
	return state.IsUpgrade && isInstallHook(wanted.Content) && object.RunsToAnEnd(wanted.GroupKind())
}

// generatedOnce lists the fields that an upgrade leaves as they are, since a hook of the install has generated them.
func generatedOnce(wanted *Object, state object.ChartState) []string {
	if !state.IsUpgrade || !isInstallHook(wanted.Content) {
		return nil
	}
	var paths []string
	for _, path := range wanted.Generated {
		paths = append(paths, path.String())
	}
	return paths
}

// isInstallHook holds for a hook that is for no upgrade. Without a release, a chart's other hooks are left out.
func isInstallHook(content map[string]any) bool {
	annotation := object.StringAt(content, "metadata", "annotations", helm.HookAnnotation)
	events := helm.EventsIn(annotation)
	return annotation != "" && !slices.Contains(events, helm.Upgrade.Pre()) && !slices.Contains(events, helm.Upgrade.Post())
}

// isHookIn is false outside a chart without a release, whose state is then zero.
func isHookIn(wanted *Object, state object.ChartState) bool {
	return state.Revision > 0 && object.StringAt(wanted.Content, "metadata", "annotations", helm.HookAnnotation) != ""
}
