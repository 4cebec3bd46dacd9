package object

import (
	"slices"

	"fleetdeck/internal/k8s/fields"
)

var templateSpec = fields.Named("spec", "template", "spec")

var podSpecPaths = map[string]fields.Path{
	"Deployment.apps":       templateSpec,
	"StatefulSet.apps":      templateSpec,
	"DaemonSet.apps":        templateSpec,
	"ReplicaSet.apps":       templateSpec,
	"ReplicationController": templateSpec,
	"Job.batch":             templateSpec,
	"CronJob.batch":         slices.Concat(fields.Named("spec", "jobTemplate"), templateSpec),
	"Pod":                   fields.Named("spec"),
}

// PodSpecPath returns where a built-in kind, such as "Job.batch", describes its pods.
func PodSpecPath(kind string) (path fields.Path, hasPods bool) {
	path, hasPods = podSpecPaths[kind]
	return path, hasPods
}
