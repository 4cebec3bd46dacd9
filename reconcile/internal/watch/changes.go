package watch

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/reconcile/internal/object"
)

// Changes are what the watches have reported over some time.
type Changes struct {
	// Unidentified is true if something has changed that may not be among the watched objects.
	Unidentified bool

	newest map[object.Key]object.Version
	// interrupted are the kinds whose watch may have missed events.
	interrupted map[schema.GroupKind]bool
}

func newChanges() Changes {
	return Changes{newest: map[object.Key]object.Version{}, interrupted: map[schema.GroupKind]bool{}}
}

// Outdate reports whether an object that was read at some version has to be read again.
func (c Changes) Outdate(key object.Key, read object.Version) bool {
	newest, reported := c.newest[key]
	return reported && !newest.Same(read) || c.interrupted[key.GroupKind()]
}
