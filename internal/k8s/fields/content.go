package fields

import "maps"

// serverMetadata are the fields of metadata that only a server sets.
var serverMetadata = []string{
	"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink",
	"deletionTimestamp", "deletionGracePeriodSeconds",
}

// serverAnnotations are those that Kubernetes writes by itself. The first two count
// rollouts, and so differ between members; in the others, autoscaling/v1 keeps a part of the status.
var serverAnnotations = []Path{
	Named("annotations", "deployment.kubernetes.io/revision"),
	Named("annotations", "deprecated.daemonset.template.generation"),
	Named("annotations", "autoscaling.alpha.kubernetes.io/conditions"),
	Named("annotations", "autoscaling.alpha.kubernetes.io/current-metrics"),
}

// Content returns an object without its status and the server's bookkeeping. It shares all else with object.
func Content(object map[string]any) map[string]any {
	content := maps.Clone(object)
	delete(content, "status")
	metadata, _ := content["metadata"].(map[string]any)
	if metadata == nil {
		return content
	}
	metadata = maps.Clone(metadata)
	for _, key := range serverMetadata {
		delete(metadata, key)
	}
	for _, annotation := range serverAnnotations {
		metadata = annotation.Without(metadata)
	}
	for _, key := range []string{"labels", "annotations"} {
		if entries, _ := metadata[key].(map[string]any); len(entries) == 0 {
			delete(metadata, key)
		}
	}
	content["metadata"] = metadata
	return content
}

// WithoutJobUID drops the selector and labels that a server derives from a Job's UID, and refuses on any other Job.
func WithoutJobUID(object map[string]any) map[string]any {
	isJob := object["apiVersion"] == "batch/v1" && object["kind"] == "Job"
	manualSelector, _ := Named("spec", "manualSelector").Get(object)
	if !isJob || manualSelector == true {
		return object
	}
	for _, label := range []string{"controller-uid", "batch.kubernetes.io/controller-uid"} {
		if _, generated := Named("spec", "selector", "matchLabels", label).Get(object); generated {
			object = Named("spec", "selector").Without(object)
		}
		object = Named("spec", "template", "metadata", "labels", label).Without(object)
		object = Named("metadata", "labels", label).Without(object)
	}
	return object
}
