package object

// IsSelfCleaningJob reports whether some content is that of a Job which Kubernetes deletes once it has finished.
func IsSelfCleaningJob(content map[string]any) bool {
	spec, _ := content["spec"].(map[string]any)
	isJob := content["apiVersion"] == "batch/v1" && content["kind"] == JobKind.Kind
	return isJob && spec["ttlSecondsAfterFinished"] != nil
}
