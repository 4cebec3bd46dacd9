package desired

import "fleetdeck/reconcile/internal/object"

// Undo describes the change of an earlier run that an object reverses.
type Undo struct {
	Action object.Action
	// Adopted is true if the object was not the bundle's before that run.
	Adopted bool
	// Foreign is true if fleetdeck had never applied the object before that run.
	Foreign bool
	// IsRollback is true if the manifest comes from the record of a Helm release.
	IsRollback bool
	// Object is the whole object before that run, with its managedFields, and Patches are the merge patches of what
	// the run changed. A revision of version 1 has neither, but only a manifest to apply.
	Object  map[string]any
	Patches []map[string]any
}
