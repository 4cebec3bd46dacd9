package desired

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/discovery"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile/internal/object"
)

// Manifest is the content to apply, with its digest. Members share the content, so it is never changed.
type Manifest struct {
	Content map[string]any
	Digest  object.Digest
}

// NewManifest works out the digest of some content.
func NewManifest(content map[string]any) Manifest {
	return Manifest{Content: content, Digest: object.DigestOf(content)}
}

func (m Manifest) namespace() string { return object.StringAt(m.Content, "metadata", "namespace") }

// Object is one object as one member should have it. It is not changed once it is in a Target.
type Object struct {
	object.Address
	// Manifest has no content if there is a Removal.
	Manifest
	// Removal is set if the object should not exist.
	Removal Removal
	// Place is the manifest's file and line.
	Place string
	// Obstacle says why the member cannot take the object at all.
	Obstacle string
	// AwaitsCRD is true if the member does not serve the kind yet, and the same plan defines it.
	AwaitsCRD bool
	// Ignore has the paths of the fields to leave as they are, as the settings write them.
	Ignore []string
	// Undo is set if the manifest comes from a revision.
	Undo *Undo
}

// Undo describes the change of an earlier run that an object reverses.
type Undo struct {
	Action object.Action
	// Adopted is true if the object was not the bundle's before that run.
	Adopted bool
	// Foreign is true if fleetdeck had never applied the object before that run.
	Foreign bool
}

// IsServed reports whether the object can be read and watched on the member now.
func (o *Object) IsServed() bool { return o.Obstacle == "" && !o.AwaitsCRD }

// IsReleased reports whether an undo gives the object back to whoever had it before.
func (o *Object) IsReleased() bool { return o.Undo != nil && o.Undo.Adopted }

// WithObstacle returns a copy of the object that the member cannot take.
func (o *Object) WithObstacle(obstacle string) *Object {
	changed := *o
	changed.Obstacle = obstacle
	return &changed
}

// WithManifest returns a copy of the object with other content.
func (o *Object) WithManifest(content Manifest) *Object {
	changed := *o
	changed.Manifest = content
	return &changed
}

// IgnoredIn finds the ignored fields in some states of the object.
func (o *Object) IgnoredIn(states ...map[string]any) []fields.Path {
	var paths []fields.Path
	for _, text := range o.Ignore {
		pattern, _ := fields.Parse(text) // the bundle was validated
		for _, state := range states {
			paths = append(paths, pattern.Expand(state)...)
		}
	}
	return paths
}

// Scrub takes the values of a Secret out of a message, both the manifest's and those of live, which may be nil.
func (o *Object) Scrub(message string, live *unstructured.Unstructured) string {
	message = secret.Scrub(message, o.Content)
	if live != nil {
		message = secret.Scrub(message, live.Object)
	}
	return message
}

// Removal is why an object should not exist, in the words that the operator reads. Saved plans store these texts.
type Removal string

// The reasons for a removal.
const (
	MarkedAbsent    Removal = "is marked " + object.AbsentAnnotation
	LeftManifests   Removal = "has left the manifests"
	MemberLeft      Removal = "the cluster has left the bundle's target"
	PlacedElsewhere Removal = "is now placed on other clusters"
	MatchesSelector Removal = "matches pruneSelector and is not in the manifests"
	CreatedByRun    Removal = "was created by the run"
)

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
	removed.Obstacle = fmt.Sprintf("%s, but is not deleted while API group %s is unknown there", why, cmp.Or(key.Group, "v1"))
	return removed
}
