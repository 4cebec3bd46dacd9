package desired

import (
	"cmp"
	"fmt"

	"fleetdeck/discovery"
	"fleetdeck/reconcile/internal/object"
)

// Removal is why an object should not exist, in the words that the operator reads. Saved plans store these texts.
type Removal string

// The reasons for a removal.
const (
	MarkedAbsent    Removal = "is marked " + object.AbsentAnnotation
	LeftManifests   Removal = "has left the manifests"
	MemberLeft      Removal = "the cluster has left the bundle's target"
	PlacedElsewhere Removal = "is now placed on other clusters"
	MatchesSelector Removal = "matches pruneSelector and is not in the manifests"
	NotInRevision   Removal = "is part of a revision of the release that the undo takes back"
	CreatedByRun    Removal = "was created by the run"
	Uninstalled     Removal = "is part of the bundle that is uninstalled"
	// Released is the one removal that deletes nothing: the object only leaves its bundle.
	Released Removal = "stays in the cluster, and is no longer the bundle's"
)

// IsUninstall reports whether the operator has asked for the object's whole bundle to go.
func (r Removal) IsUninstall() bool { return r == Uninstalled || r == Released }

// RestsOnInventory reports whether the object goes because it is the bundle's, and not because the operator named it.
func (r Removal) RestsOnInventory() bool { return r != MarkedAbsent && r != MatchesSelector }

// NewRemoval addresses an object that should not exist, in whichever version the member serves.
// It returns nil if the kind is known to be absent, since its objects have gone with it.
func NewRemoval(key object.Key, catalog *discovery.Catalog, why Removal) *Object {
	removed := &Object{Address: object.Address{Key: key}, Manifest: Manifest{Digest: object.DigestOf(why)}, Removal: why}
	if versions := catalog.Versions(key.GroupKind()); len(versions) > 0 {
		removed.Resource = versions[0].Resource
		return removed
	}
	if catalog.Support(key.GroupKind().WithVersion("")) != discovery.Unknown {
		return nil
	}
	removed.Resource.Group = key.Group
	group := cmp.Or(key.Group, "v1")
	removed.Obstacle = fmt.Sprintf("%s, but is not deleted while API group %s is unknown there", why, group)
	if why == Released {
		removed.Obstacle = fmt.Sprintf("cannot leave the bundle while API group %s is unknown there", group)
	}
	return removed
}
