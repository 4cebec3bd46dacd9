package object

import (
	corev1 "k8s.io/api/core/v1"

	"fleetdeck/internal/k8s/fields"
)

// FieldManager is the name under which fleetdeck owns the fields of manifests.
const FieldManager = "fleetdeck"

// The field managers of a restart and of a scale. Flux would remove the fields of one whose name starts with "kubectl".
const (
	RestartManager = "fleetdeck-restart"
	ScaleManager   = "fleetdeck-scale"
)

// The labels that fleetdeck sets.
const (
	// BundleLabel names the bundle that an object belongs to.
	BundleLabel = "fleetdeck/bundle"
	// StateLabel marks an inventory, a lock or a revision.
	StateLabel = "fleetdeck/state"
	// OfLabel names the bundle that such a record is about.
	OfLabel = "fleetdeck/of"
)

// StateNamespaceAnnotation is set on an object that was adopted from a bundle of the same name. It tells which of the two has it.
const StateNamespaceAnnotation = "fleetdeck/state-namespace"

// The annotations that a manifest may have. docs/settings.md describes them.
const (
	ClustersAnnotation   = "fleetdeck/clusters"
	AbsentAnnotation     = "fleetdeck/absent"
	CreateOnlyAnnotation = "fleetdeck/create-only"
	PruneAnnotation      = "fleetdeck/prune"
	SubstituteAnnotation = "fleetdeck/substitute"
)

// The paths of metadata that the engine sets or removes.
var (
	NamespacePath       = fields.Named("metadata", "namespace")
	OwnerReferencesPath = fields.Named("metadata", "ownerReferences")
	BundleLabelPath     = fields.Named("metadata", "labels", BundleLabel)
	LastAppliedPath     = fields.Named("metadata", "annotations", corev1.LastAppliedConfigAnnotation)
)
