package diff

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/helm"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

// planSameNameRelease deals with a Helm release that has the name of a chart which is applied without one. Its records would
// let `helm uninstall` delete the bundle's objects. They are retired along with an adoption, and else only pointed out.
func planSameNameRelease(result *Result, options Options) error {
	target := result.Target
	if !target.Whole || result.Release != nil || target.Bundle.Name == "" || target.Render.SameNameRelease == (helm.ID{}) {
		return nil
	}
	id := target.Render.SameNameRelease
	heads, err := target.Charts.Heads(id)
	if err != nil {
		return err
	}
	controller := controllerOf(heads, result)
	switch {
	case controller != "":
		const kept = "bundle %s: Helm release %s has the chart's name, and is kept by %s, " +
			"which may write over the bundle's objects"
		result.Notices = append(result.Notices, fmt.Sprintf(kept, target.Bundle.Name, id, controller))
		return nil
	case slices.ContainsFunc(result.Operations, needsAdopt) || options.RetiresReleases:
		result.Release, err = desired.RecordedRelease(target, id, object.Retire)
		warnOfRetirement(result)
	}
	const advice = "bundle %s: Helm release %s has the chart's name, so `helm uninstall` would delete the bundle's objects; " +
		"set mode: release under helm to keep that release, or apply with --adopt to delete its history"
	result.Notices = append(result.Notices, fmt.Sprintf(advice, target.Bundle.Name, id))
	return err
}

func needsAdopt(op *Operation) bool { return op.Needs&object.AllowAdopt != 0 }

// warnOfRetirement adds to each reason that asks for --adopt what else that flag does.
func warnOfRetirement(result *Result) {
	for i, op := range result.Operations {
		if needsAdopt(op) {
			warned := *op // the cache has the original
			warned.addReason("set mode: release under helm to keep the release, since --adopt alone deletes its history")
			result.Operations[i] = &warned
		}
	}
}

// isHookOfSameNameRelease recognises what Helm has made of a hook, to which it gives no marks.
func isHookOfSameNameRelease(target *desired.Target, live *unstructured.Unstructured) bool {
	return target.Whole && target.Render.SameNameRelease != (helm.ID{}) && IsHook(live) && !object.WasWrittenByUs(live)
}

// controllerOf names the controller that keeps a release, as its newest record or one of its objects shows.
func controllerOf(heads helm.Heads, result *Result) string {
	if len(heads) == 0 {
		return ""
	}
	for _, op := range result.Operations {
		if op.controller != "" {
			return op.controller
		}
	}
	return heads.Last().Controller
}
