package filledin

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/secret"
)

func label(key string) fields.Path      { return fields.Named("metadata", "labels", key) }
func annotation(key string) fields.Path { return fields.Named("metadata", "annotations", key) }

// bookkeeping are the labels and annotations in which tools and controllers note what they have done.
var bookkeeping = []fields.Path{
	// Copies of the manifest, and the time of a restart.
	annotation(corev1.LastAppliedConfigAnnotation),
	annotation("kapp.k14s.io/original"),
	annotation("kapp.k14s.io/original-diff-md5"),
	annotation("objectset.rio.cattle.io/applied"),
	annotation("banzaicloud.com/last-applied"),
	annotation("kubectl.kubernetes.io/restartedAt"),

	// What fleetdeck adds to a manifest.
	label("fleetdeck/bundle"),
	annotation("fleetdeck/state-namespace"),
	annotation(secret.MarksAnnotation),

	// Workloads.
	annotation("batch.kubernetes.io/job-tracking"),
	annotation("batch.kubernetes.io/cronjob-scheduled-timestamp"),
	annotation("deployment.kubernetes.io/desired-replicas"),
	annotation("deployment.kubernetes.io/max-replicas"),
	annotation("deployment.kubernetes.io/revision-history"),

	// Volumes.
	annotation("pv.kubernetes.io/bind-completed"),
	annotation("pv.kubernetes.io/bound-by-controller"),
	annotation("volume.kubernetes.io/selected-node"),
	annotation("volume.kubernetes.io/storage-provisioner"),
	annotation("volume.beta.kubernetes.io/storage-provisioner"),
	annotation("volume.kubernetes.io/storage-resizer"),

	// Tokens.
	annotation(corev1.ServiceAccountUIDKey),
	label("kubernetes.io/legacy-token-last-used"),

	// Networks.
	annotation(corev1.EndpointsLastChangeTriggerTime),
	label("endpoints.kubernetes.io/managed-by"),
	annotation("cloud.google.com/neg-status"),
	annotation("cni.projectcalico.org/containerID"),
	annotation("cni.projectcalico.org/podIP"),
	annotation("cni.projectcalico.org/podIPs"),
	annotation("k8s.ovn.org/pod-networks"),
	annotation("k8s.v1.cni.cncf.io/network-status"),
}

// podBookkeeping are the labels that a workload's controller gives its pods.
var podBookkeeping = []fields.Path{
	label("pod-template-hash"),
	label("pod-template-generation"),
	label("controller-revision-hash"),
	label("controller-uid"),
	label("batch.kubernetes.io/controller-uid"),
	label("apps.kubernetes.io/pod-index"),
}

// jobBookkeeping are the labels in which a server repeats the name of a Job.
var jobBookkeeping = []fields.Path{label("job-name"), label("batch.kubernetes.io/job-name")}

// metadataHolders are the object itself and the templates of Kubernetes' workloads.
var metadataHolders = []fields.Path{
	nil,
	fields.Named("spec", "template"),
	fields.Named("spec", "jobTemplate"),
	fields.Named("spec", "jobTemplate", "spec", "template"),
}

func withoutBookkeeping(kind string, content map[string]any) map[string]any {
	notes := bookkeeping
	switch kind {
	case "Job.batch":
		notes = slices.Concat(bookkeeping, jobBookkeeping)
	case "Pod":
		notes = slices.Concat(bookkeeping, jobBookkeeping, podBookkeeping)
	case "Rollout.argoproj.io":
		content = fields.Named("spec", "restartAt").Without(content)
	}
	var paths []fields.Path
	for _, holder := range metadataHolders {
		for _, note := range notes {
			paths = append(paths, slices.Concat(holder, note))
		}
	}
	return withoutOwnFinalizers(fields.WithoutAll(content, paths))
}

var finalizersPath = fields.Named("metadata", "finalizers")

// ownFinalizers are those that Kubernetes adds by itself.
var ownFinalizers = []string{
	"kubernetes.io/pvc-protection",
	"kubernetes.io/pv-protection",
	"kubernetes.io/pv-controller",
	"external-provisioner.volume.kubernetes.io/finalizer",
	"service.kubernetes.io/load-balancer-cleanup",
	"batch.kubernetes.io/job-tracking",
}

// withoutOwnFinalizers also sorts the others, which are in the order in which their controllers came.
func withoutOwnFinalizers(content map[string]any) map[string]any {
	value, _ := finalizersPath.Get(content)
	all, _ := value.([]any)
	isOwn := func(name any) bool { return slices.Contains(ownFinalizers, fmt.Sprint(name)) }
	others := slices.DeleteFunc(slices.Clone(all), isOwn)
	if len(others) == 0 {
		return finalizersPath.Without(content)
	}
	slices.SortFunc(others, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	return finalizersPath.With(content, others)
}
