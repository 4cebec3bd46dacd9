package diff

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// Most objects on most days are unchanged. Proving that takes one list for each kind and the
// digests in the inventory, where a read and a dry-run would take two requests for each object.

// identityPaths are in every manifest, and in no entry of managedFields.
var identityPaths = []fields.Path{
	fields.Named("apiVersion"), fields.Named("kind"), fields.Named("metadata", "name"), object.NamespacePath,
}

// isUnchanged reports whether applying content would do nothing: it is what was applied last,
// and the fields that fleetdeck owned then are still its own and have the same values.
func isUnchanged(wanted *desired.Object, content map[string]any, live *unstructured.Unstructured, entry store.Entry) bool {
	if entry.UID != live.GetUID() || hasFormerOwner(wanted, live) || len(leftovers(wanted, content, live)) > 0 {
		return false
	}
	if hasFilledBlank(content, live) {
		return false
	}
	if wanted.GroupKind() == object.SecretKind { // no digest of a Secret is stored
		for _, path := range identityPaths {
			content = path.Without(content)
		}
		return reflect.DeepEqual(object.OurFields(live).Extract(live.Object), content)
	}
	return entry.Manifest == manifestDigest(wanted, content) && entry.Fields == fieldsDigest(wanted, live)
}

// hasFilledBlank reports whether another manager has set a field that content gives a blank, as in hostNetwork: false.
// The server stores no blank, so the digest of fleetdeck's fields is the same before and after.
func hasFilledBlank(content map[string]any, live *unstructured.Unstructured) bool {
	isNoFilledBlank := func(path fields.Path) bool {
		stated, inManifest := path.Get(content)
		stored, _ := path.Get(live.Object)
		return !inManifest || !isBlank(stated) || isBlank(stored)
	}
	return slices.ContainsFunc(fields.Managers(live.Object), func(manager fields.Manager) bool {
		isOther := manager.Name != object.FieldManager && manager.Subresource != "status"
		return isOther && len(manager.Set.Additions(live.Object, isNoFilledBlank)) > 0
	})
}

// isBlank reports whether a value is null, false, zero, or empty.
func isBlank(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return value == nil || reflect.ValueOf(value).IsZero()
}

// entryFor returns the inventory's entry for an object, after applied was written to it.
// With a nil applied, the entry has no digests, and the next plan asks the server.
func entryFor(wanted *desired.Object, applied map[string]any, live *unstructured.Unstructured) store.Entry {
	entry := store.Entry{UID: live.GetUID(), Shared: otherTool(live)}
	if applied != nil && !secret.HasValues(applied) { // a value could be guessed from a digest
		entry.Manifest = manifestDigest(wanted, applied)
		entry.Fields = fieldsDigest(wanted, live)
	}
	return entry
}

func manifestDigest(wanted *desired.Object, content map[string]any) string {
	isSameMap := reflect.ValueOf(content).Pointer() == reflect.ValueOf(wanted.Content).Pointer()
	if isSameMap && len(wanted.Ignore) == 0 {
		return wanted.Digest.Base64() // worked out once for all members
	}
	return digestWithoutIgnored(wanted, content)
}

func fieldsDigest(wanted *desired.Object, live *unstructured.Unstructured) string {
	return digestWithoutIgnored(wanted, object.OurFields(live).Extract(live.Object))
}

func digestWithoutIgnored(wanted *desired.Object, content map[string]any) string {
	if len(wanted.Ignore) == 0 {
		return object.DigestOf(content).Base64()
	}
	return object.DigestOf(withoutIgnored(wanted, content), wanted.Ignore).Base64()
}

func withoutIgnored(wanted *desired.Object, content map[string]any) map[string]any {
	for _, path := range slices.Backward(wanted.IgnoredIn(content)) {
		content = path.Without(content)
	}
	return content
}
