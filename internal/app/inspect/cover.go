package inspect

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/secret"
)

// CoverOf returns what to hide when a live object is shown. Of several copies, that is all that must be hidden of any.
func CoverOf(lives ...map[string]any) secret.Cover {
	cover := withoutRepeats(secret.CoverOf(lives...))
	if cover.IsSecret {
		// The mark on the data has WithCopies look for those values.
		cover.Marks = append(cover.Marks, []string{"data"})
	}
	cover = cover.WithCopies(nil, lives...)
	if slices.ContainsFunc(lives, isHelmRecord) {
		cover.Marks = append(cover.Marks, []string{"data", "release"})
	}
	return withoutRepeats(cover)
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
