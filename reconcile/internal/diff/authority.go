package diff

import (
	"encoding/base64"
	"encoding/pem"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/filledin"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

// injectedAuthorities returns where the manifest has a placeholder, and someone else has put a real CA.
// That stays, since with the placeholder every call to the server would fail.
func injectedAuthorities(wanted *desired.Object, live *unstructured.Unstructured) []fields.Path {
	pattern, hasAuthority := filledin.AuthorityPaths[wanted.GroupKind().String()]
	if !hasAuthority {
		return nil
	}
	return slices.DeleteFunc(pattern.Expand(wanted.Content), func(path fields.Path) bool {
		inManifest, _ := path.Get(wanted.Content)
		inLive, _ := path.Get(live.Object)
		if inManifest == nil || isCertificate(inManifest) || !isCertificate(inLive) {
			return true
		}
		hasOtherHolder := otherManagersOf(fields.Managers(live.Object), live.Object, path) != ""
		return !hasOtherHolder && object.OurFields(live).Holds(live.Object, path)
	})
}

// isCertificate reports whether a value is PEM in base64.
func isCertificate(value any) bool {
	text, _ := value.(string)
	decoded, _ := base64.StdEncoding.DecodeString(text) // what is no base64 holds no PEM
	block, _ := pem.Decode(decoded)
	return block != nil
}

// authorityNotices tell of each placeholder that is not written.
func authorityNotices(wanted *desired.Object, live *unstructured.Unstructured) []string {
	var notices []string
	for _, path := range injectedAuthorities(wanted, live) {
		const stays = " is only a placeholder in the manifest, so the CA that was injected stays; leave the field out"
		notices = append(notices, wanted.String()+": "+path.String()+stays)
	}
	return notices
}
