package browse

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/ui/internal/logview"
)

// LogOpener is a screen whose object may have logs. The root model opens the logs, since only it has the fleet.
type LogOpener interface {
	// LogSource returns false if the object at hand has none.
	LogSource() (logview.Source, bool)
}

// kindsWithLogs are pods, and the built-in kinds of workloads.
var kindsWithLogs = append(discovery.NewRegistry().Kinds(),
	corev1.SchemeGroupVersion.WithKind("Pod"),
	corev1.SchemeGroupVersion.WithKind("ReplicationController"),
	appsv1.SchemeGroupVersion.WithKind("ReplicaSet"),
)

func hasLogs(kind schema.GroupKind) bool {
	return slices.ContainsFunc(kindsWithLogs, func(other schema.GroupVersionKind) bool { return other.GroupKind() == kind })
}
