package inspect

import (
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/secret"
)

// CoverOf returns the fields to mask when a live object is shown. Given several copies of it, it
// masks what is sensitive in any.
func CoverOf(lives ...map[string]any) secret.Cover {
	cover := withoutRepeats(secret.CoverOf(lives...))
	if slices.ContainsFunc(lives, isHelmRecord) {
		// A record that kubectl has restored has a copy in this annotation, which stays when Helm rewrites the record.
		lastApplied := []string{"metadata", "annotations", url.PathEscape(corev1.LastAppliedConfigAnnotation)}
		cover.Marks = append(cover.Marks, []string{"data", "release"}, lastApplied)
	}
	return withoutRepeats(cover.WithCopies(nil, lives...))
}

// isHelmRecord reports whether Helm keeps a release, with its values and Secrets, in an object. That may be a ConfigMap.
func isHelmRecord(live map[string]any) bool {
	labels := (&unstructured.Unstructured{Object: live}).GetLabels()
	return labels["owner"] == "helm" || labels["OWNER"] == "TILLER"
}

func withoutRepeats(cover secret.Cover) secret.Cover {
	slices.SortFunc(cover.Marks, slices.Compare)
	cover.Marks = slices.CompactFunc(cover.Marks, slices.Equal)
	return cover
}
