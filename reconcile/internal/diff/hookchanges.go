package diff

import (
	"cmp"
	"slices"

	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

// This file shows the hooks that a chart has rendered. Nothing of those in a record is shown, since it may hold any value.

// asRecorded stands for the former value of a hook's field.
const asRecorded = "(as in the release's record)"

// shownHook is one hook of a render.
type shownHook struct {
	stored *helm.Hook
	// path is its place in the summary of the release.
	path            fields.Path
	content, masked map[string]any
}

// shownHooks includes those of later events, such as pre-delete, but no test. It is empty for a release that is not rendered.
func shownHooks(release *desired.Release) []shownHook {
	if release.Output == nil {
		return nil
	}
	var shown []shownHook
	for _, hook := range release.Output.Hooks {
		if slices.Equal(hook.Events, []helm.Event{"test"}) {
			continue
		}
		content := helm.ParseObject(hook.Manifest)
		masked, _ := fields.Decode(Masked(release.Output.Decrypted.Mark(content))).(map[string]any)
		title := printable.Join(" ", hook.Kind, cmp.Or(hook.Name, object.StringAt(content, "metadata", "generateName")))
		for slices.ContainsFunc(shown, func(other shownHook) bool { return other.path.Names()[1] == title }) {
			title += " again"
		}
		shown = append(shown, shownHook{stored: hook, path: fields.Named("hooks", title), content: content, masked: masked})
	}
	return shown
}

func withHooks(summary map[string]any, hooks []shownHook) map[string]any {
	for _, hook := range hooks {
		summary = hook.path.With(summary, hook.masked)
	}
	return summary
}

// hookChanges returns what is new in some hooks since a record's.
func hookChanges(hooks []shownHook, recorded []*helm.Hook) []object.Field {
	var changes []object.Field
	unmatched := slices.Clone(recorded)
	for _, hook := range hooks {
		at := slices.IndexFunc(unmatched, func(other *helm.Hook) bool {
			return other.Kind == hook.stored.Kind && other.Name == hook.stored.Name
		})
		if at < 0 {
			changes = append(changes, object.Field{Path: hook.path.String(), To: kube.JSON(hook.masked)})
			continue
		}
		for _, difference := range fields.Compare(helm.ParseObject(unmatched[at].Manifest), hook.content) {
			change := object.Field{Path: slices.Concat(hook.path, difference.Path).String()}
			if difference.From != nil {
				change.From = kube.JSON(asRecorded)
			}
			if value, isThere := difference.Path.Get(hook.masked); isThere && difference.To != nil {
				change.To = kube.JSON(value)
			}
			changes = append(changes, change)
		}
		unmatched = slices.Delete(unmatched, at, at+1)
	}
	return changes
}
