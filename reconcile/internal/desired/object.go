package desired

import (
	"reflect"
	"sync/atomic"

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
	// Size is about how many bytes the content takes in a request.
	Size int
}

// NewManifest works out the digest and the size of some content.
func NewManifest(content map[string]any) Manifest {
	digest, size := object.DigestAndSizeOf(content)
	return Manifest{Content: content, Digest: digest, Size: size}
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
	// AwaitsCRD is true if the member does not serve the kind yet, or not in this version, and the same plan defines it.
	AwaitsCRD bool
	// KindMissing is true if the only Obstacle is a custom kind that the member lacks, and that a controller might add.
	// The object's scope may then be a guess.
	KindMissing bool
	// Unowned marks the Namespace of createNamespace, and what is in the crds folder of a release's chart.
	// It is created where it is missing, and no record has it.
	Unowned bool
	// Generated are the fields that a chart makes anew in each render.
	Generated []fields.Path
	// Hook is set on a chart's hook that is applied as an ordinary object, if its event is the present one.
	Hook *object.HookPlace
	// Ignore has the paths of the fields to leave as they are, as the settings write them.
	Ignore []string
	// Undo is set if the manifest comes from a revision.
	Undo *Undo
	// Restart or Scale is set, in place of a manifest, on a workload that the operator acts on.
	Restart *Restart
	Scale   *Scale
	// Sensitive has the values of all the Secrets that were rendered with the object. It may be nil.
	Sensitive *secret.Values

	// latest is that of the item which the object was resolved from, or nil.
	latest *atomic.Pointer[Object]
}

// shared returns the object that another member has been given, if that is equal. Call it once the object is complete.
func (o *Object) shared() *Object {
	if o.latest == nil {
		return o
	}
	if other := o.latest.Load(); other != nil && other.Sensitive == o.Sensitive && reflect.DeepEqual(other, o) {
		return other
	}
	o.latest.Store(o)
	return o
}

// IsServed reports whether the object can be read and watched on the member now.
func (o *Object) IsServed() bool { return o.Obstacle == "" && !o.AwaitsCRD }

// StableDigest is Digest without the generated fields.
func (o *Object) StableDigest() object.Digest {
	if len(o.Generated) == 0 {
		return o.Digest
	}
	return object.DigestOf(fields.WithoutAll(o.Content, o.Generated))
}

// IsReleased reports whether the object stays and leaves its bundle: in an uninstall, or in the undo of its adoption.
func (o *Object) IsReleased() bool { return o.Removal == Released || o.Undo != nil && o.Undo.Adopted }

// RestoresWhole reports whether an undo has all that the object was. Its manifest is then for creating it again.
func (o *Object) RestoresWhole() bool { return o.Undo != nil && o.Undo.Object != nil }

// WithObstacle returns a copy of the object that the member cannot take.
func (o *Object) WithObstacle(obstacle string) *Object {
	changed := *o
	changed.Obstacle = obstacle
	changed.KindMissing = false
	return &changed
}

// ServedAs returns a copy of an object whose kind was missing, with the address and the scope that the kind has.
// The copy has an obstacle if it cannot be written in that scope as it was shown.
func (o *Object) ServedAs(kind discovery.Kind) *Object {
	served := o.WithObstacle("")
	served.Resource = kind.Resource
	if kind.Namespaced || o.Namespace == "" {
		return served
	}
	served.Namespace = ""
	if o.Content != nil {
		served.Manifest = NewManifest(object.NamespacePath.Without(o.Content))
	}
	if _, isOwned := object.OwnerReferencesPath.Get(o.Content); isOwned {
		served.Obstacle = "its kind has turned out to be cluster-scoped, and it was shown with an owner; plan again"
	}
	return served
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

// Scrub takes sensitive values out of a message about the object: those in Sensitive and,
// if it is a Secret, the manifest's and those of live, which may be nil.
func (o *Object) Scrub(message string, live *unstructured.Unstructured) string {
	if live == nil {
		return o.Sensitive.Scrub(message, o.Content)
	}
	return o.Sensitive.Scrub(message, o.Content, live.Object)
}
