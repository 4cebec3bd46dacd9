package reconcile

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
)

// operation is one change on one member. It is not changed once it is planned.
type operation struct {
	*want
	action   Action
	fields   []Field
	reason   string
	notes    []string
	warnings []string
	// change digests what is shown, before masking. Equal changes are one row.
	change digest
	guard  guard
	// send is the manifest to apply.
	send map[string]any
	// patch, if there is one, is sent before it or in its place.
	patch *patch
	// needs is what must be confirmed apart.
	needs Consent
	// contents is set where a delete takes other objects with it.
	contents *contents
	// byHand marks the removal of what a person added.
	byHand bool
	// from is the bundle that hands the object over.
	from string
	// undo is what its revision will hold.
	undo revisedEntry
	// outdated says why an operation of a saved plan is stale.
	outdated string
	// before and after are masked JSON, for showing the whole object.
	before, after []byte
	// shaky marks an operation that rests on more than its own object, and so is planned in every pass.
	shaky bool
	// passing marks one that is blocked by a fault that may end by itself.
	passing bool
}

// guard is the live object that an operation was planned against.
type guard struct {
	uid     types.UID
	version string
	// content changes when someone edits the object, but not with its status, its scale or an ignored field.
	content digest
	// exact changes with anything but status.
	exact digest
	// outrun takes the place of version where that keeps moving. It is the object as last read.
	outrun *unstructured.Unstructured
}

func guardOf(w *want, live *unstructured.Unstructured) guard {
	if live == nil {
		return guard{}
	}
	content := fields.Content(live.Object)
	edited := content
	for _, path := range append(w.ignoredIn(content), fields.Named("spec", "replicas")) {
		edited = path.Without(edited)
	}
	return guard{
		uid: live.GetUID(), version: live.GetResourceVersion(),
		content: digestOf(live.GetUID(), fields.Content(edited)),
		exact:   digestOf(live.GetUID(), content, editors(live), live.GetDeletionTimestamp()),
	}
}

// editors are the entries of managedFields, less those for status.
func editors(live *unstructured.Unstructured) []map[string]any {
	var entries []map[string]any
	for _, manager := range fields.Managers(live.Object) {
		if manager.Subresource != "status" {
			entries = append(entries, manager.Entry)
		}
	}
	return entries
}

func blocked(w *want, reason string) *operation {
	return &operation{want: w, action: Blocked, reason: reason, change: digestOf(reason), shaky: true}
}

func (op *operation) require(consent Consent, why string) {
	op.needs, op.reason = op.needs|consent, sentence("; ", op.reason, why)
}

// explain gives the reason, with what goes along and, if consent is missing, how to give it.
func (op *operation) explain(along *contents, missing Consent) string {
	reason := sentence("; ", op.reason, along.String())
	if missing&AllowProtected != 0 {
		reason = sentence("; ", reason, "the cluster is protected")
	}
	if missing != 0 {
		reason = sentence("; ", reason, fmt.Sprintf("to %s it, confirm that or pass %s", op.action, missing))
	}
	return reason
}

func masked(object map[string]any) []byte { return kube.JSON(secret.Mask(fields.Content(object))) }

// describe fills in how live would become after.
func (op *operation) describe(live *unstructured.Unstructured, after map[string]any, differences []fields.Difference) {
	op.guard, op.before, op.after = guardOf(op.want, live), masked(live.Object), masked(after)
	managers := fields.Managers(live.Object)
	var unmasked []fields.Shown
	for _, difference := range differences {
		shown := difference.Show(secret.Is(live.Object))
		var owners []string
		for _, manager := range managers {
			if difference.From != nil && manager.Name != fieldManager && manager.Set.Holds(live.Object, difference.Path) {
				owners = append(owners, manager.Name)
			}
		}
		slices.Sort(owners)
		shown.Owner = strings.Join(slices.Compact(owners), ", ")
		op.fields, unmasked = append(op.fields, Field(shown)), append(unmasked, difference.Show(false))
	}
	op.change = digestOf(unmasked)
}

var clusterIPPath = fields.Named("spec", "clusterIP")

// differences compares what matters of two states of w's object.
func differences(w *want, before, after map[string]any) []fields.Difference {
	if _, owned := ownersPath.Get(before); !owned {
		after = withoutOwnerUIDs(after)
	}
	if address, _ := clusterIPPath.Get(after); address == "None" && w.groupKind() == serviceKind {
		before = withoutAllocated(&want{key: w.key}, before) // the address that it gives up is another on each member
	}
	return fields.Compare(withoutAllocated(w, fields.Content(before)), withoutAllocated(w, fields.Content(after)))
}

// withoutAllocated drops the values that a server picks, unless the manifest
// sets them. They differ on every member and in every dry-run.
func withoutAllocated(w *want, object map[string]any) map[string]any {
	if w.groupKind() != serviceKind {
		return object
	}
	var manifest map[string]any
	if w.object != nil {
		manifest = w.object.Object
	}
	paths := []fields.Path{fields.Named("spec", "clusterIPs"), fields.Named("spec", "healthCheckNodePort")}
	if address, _ := clusterIPPath.Get(object); address != "None" {
		paths = append(paths, clusterIPPath)
	}
	// Charts often write a blank, which leaves it to the server too.
	set := func(path fields.Path) bool {
		value, _ := path.Get(manifest)
		return value != nil && value != "" && value != int64(0)
	}
	for _, path := range paths {
		if !set(path) {
			object = path.Without(object)
		}
	}
	portsPath := fields.Named("spec", "ports")
	value, _ := portsPath.Get(object)
	ports, _ := value.([]any)
	for i, entry := range ports {
		port, _ := entry.(map[string]any)
		chosen := append(slices.Clip(portsPath), fields.Step{InList: true, Keys: []fields.Key{{Name: "port", Value: string(kube.JSON(port["port"]))}}}, fields.Step{Name: "nodePort"})
		if !set(chosen) {
			object = append(slices.Clip(portsPath), fields.Step{InList: true, Index: i}, fields.Step{Name: "nodePort"}).Without(object)
		}
	}
	return object
}
