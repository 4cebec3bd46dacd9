package object

import "k8s.io/apimachinery/pkg/runtime/schema"

// IsSelfCleaningJob reports whether some content is that of a Job which Kubernetes deletes once it has finished.
func IsSelfCleaningJob(content map[string]any) bool {
	spec, _ := content["spec"].(map[string]any)
	isJob := content["apiVersion"] == "batch/v1" && content["kind"] == JobKind.Kind
	return isJob && spec["ttlSecondsAfterFinished"] != nil
}

// RunsToAnEnd reports whether a hook of some kind is waited for.
func RunsToAnEnd(kind schema.GroupKind) bool { return kind == JobKind || kind == PodKind }
