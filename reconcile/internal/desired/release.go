package desired

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/observe"
	"fleetdeck/reconcile/manifest"
)

// Release is what is to become of a bundle's Helm release on one member. It is not changed once it is in a Target.
type Release struct {
	ID     helm.ID
	Intent object.Intent
	// Why says what calls for an upgrade, or what a rollback loses beside the changes of its run.
	Why string
	// History is what the member has.
	History *observe.History
	// Chart is what the release has afterwards.
	Chart helm.ChartName
	// Record is the revision to add or, where the records are deleted, the one that an undo brings back.
	Record *helm.Record
	// TooLarge is the size of a Record that no Secret can hold, and otherwise 0.
	TooLarge int
	// Digest is that of all in a rendered Record but its generated fields. A value can be guessed from it.
	Digest object.Digest
	// Output is set if Record has been rendered, and does not come from an earlier one.
	Output *helm.Output
	// Note is for the newest record, if the release is adopted as it is.
	Note helm.Note
	// MarksToAdd has, by revision, the comment with its marks that the manifest of a record from Helm lacks.
	MarksToAdd map[int]string
	// LetsGo is true if the release is not to be the bundle's afterwards, as in the undo of its adoption.
	LetsGo bool

	// resolved fills in the rest.

	// Pre and Post are the hooks that run before and after the writes, in order.
	Pre, Post []*Hook
	// Former are the objects of the revisions that the release leaves behind. A rollback has only those that its record lacks.
	Former []object.Key
	// HookKeys are the objects that the hooks make, and that pruning leaves to them.
	HookKeys []object.Key

	hooks []*helm.Hook
	// hookMarks is for hooks that come from a record.
	hookMarks recordMarks
	former    []*Item
	// deployed are the objects of the running revision. Only a release that comes of a chart has them.
	deployed []*Item
}

// Hook is one hook on one member. Its object has no name if the server is to make one up.
type Hook struct {
	*Object
	Stored *helm.Hook
	Event  helm.Event
}

// ShownName is the name, or else generateName.
func (h *Hook) ShownName() string {
	return cmp.Or(h.Name, object.StringAt(h.Content, "metadata", "generateName"))
}

// String gives "pre-upgrade hook Job shop/migrate".
func (h *Hook) String() string {
	return fmt.Sprintf("%s hook %s", h.Event, printable.Object(h.Kind, h.Namespace, h.ShownName()))
}

// ReplacesObject reports whether an object that has the hook's name is deleted first. Helm does that only for
// before-hook-creation, and fails on what an interrupted run has left of a hook that is deleted after success.
func (h *Hook) ReplacesObject() bool {
	return h.Name != "" && (helm.IsDeleted(h.Stored, helm.BeforeCreation) || helm.IsDeleted(h.Stored, helm.AfterSuccess))
}

// Hooks returns all that run, in order. A nil release has none.
func (r *Release) Hooks() []*Hook {
	if r == nil {
		return nil
	}
	return slices.Concat(r.Pre, r.Post)
}

// HasDeployed reports whether the running revision has this manifest of a namespaced object, whatever its marks.
// A nil release has none.
func (r *Release) HasDeployed(wanted *Object) bool {
	if r == nil {
		return false
	}
	digest := object.DigestOf(withoutMarks(wanted.Content))
	return slices.ContainsFunc(r.deployed, func(item *Item) bool {
		return item.source.GetName() == wanted.Name && object.DigestOf(withoutMarks(item.namespaced().Content)) == digest
	})
}

// WithoutHooksAs returns a copy of the release that is to do something else, and to run no hook.
func (r *Release) WithoutHooksAs(intent object.Intent) *Release {
	changed := *r
	changed.Intent = intent
	changed.Pre = nil
	changed.Post = nil
	return &changed
}

// StaysInInventory reports whether the inventory is to name the release.
func (r *Release) StaysInInventory() bool {
	return !r.LetsGo && r.Intent != object.LetGo && !r.Intent.DeletesRecords()
}

// resolved returns a copy of the release with the addresses that its objects have on a member.
func (r *Release) resolved(kinds *Kinds) *Release {
	resolved := *r
	for _, item := range r.former {
		resolved.Former = distinct.Append(resolved.Former, kinds.Resolve(item).Key)
	}
	action := r.Intent.HelmAction()
	status := r.History.Last().Status
	isUninstall := r.Intent == object.Uninstall
	if action != "" && (!isUninstall || status != helm.Uninstalling && status != helm.Uninstalled) {
		resolved.Pre = r.resolveHooks(kinds, helm.HooksOf(r.hooks, action.Pre()), action.Pre())
	}
	if action != "" && (!isUninstall || status != helm.Uninstalled) {
		resolved.Post = r.resolveHooks(kinds, helm.HooksOf(r.hooks, action.Post()), action.Post())
	}
	spared := resolved.Pre
	if !isUninstall {
		spared = r.resolveHooks(kinds, r.hooks, "")
	}
	for _, hook := range spared {
		resolved.HookKeys = append(resolved.HookKeys, hook.Key)
	}
	return &resolved
}

func (r *Release) resolveHooks(kinds *Kinds, hooks []*helm.Hook, event helm.Event) []*Hook {
	var resolved []*Hook
	for _, hook := range hooks {
		resolved = append(resolved, &Hook{Object: kinds.Resolve(r.itemOf(hook)), Stored: hook, Event: event})
	}
	return resolved
}

// itemOf gives a hook no mark of the bundle or the release, as Helm does not.
func (r *Release) itemOf(hook *helm.Hook) *Item {
	source := manifestOfHook(hook)
	source.Object = r.hookMarks.putOn(hookName(source, r.ID.Namespace), source.Object)
	if r.Output != nil {
		source.Object = r.Output.Decrypted.Mark(source.Object)
	}
	return newItem(source, "", r.ID.Namespace)
}

// defineKinds adds those of the CRDs that are hooks.
func (r *Release) defineKinds(kinds *Kinds) {
	for _, hook := range helm.HooksOf(r.hooks, r.Intent.HelmAction().Pre()) {
		if hook.Kind == object.CRDKind.Kind {
			kinds.Define(r.itemOf(hook))
		}
	}
}

func manifestOfHook(hook *helm.Hook) manifest.Object {
	return manifest.Object{Unstructured: &unstructured.Unstructured{Object: helm.ParseObject(hook.Manifest)}, File: hook.Path}
}
