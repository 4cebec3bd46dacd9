package desired

import (
	"context"
	"encoding/json"
	"strings"

	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile/internal/object"
)

// This file keeps the marks of hidden values in a comment at the end of a record's manifest. If they were
// in its objects, Helm's next upgrade would take them off the live ones, whose values could then be shown.

const marksHeading = "\n# " + secret.MarksAnnotation + ": "

// marksComment is empty if no item has marks.
func marksComment(items []*Item, defaultNamespace string) string {
	marks := map[string]string{}
	for _, item := range items {
		if text := object.StringAt(item.source.Object, "metadata", "annotations", secret.MarksAnnotation); text != "" {
			marks[snapshotName(item.source, defaultNamespace)] = text
		}
	}
	if len(marks) == 0 {
		return ""
	}
	return marksHeading + string(kube.JSON(marks)) + "\n"
}

// restoreMarks is the stage that puts them back on the objects of a record.
func restoreMarks(_ context.Context, d *draft) error {
	at := strings.LastIndex(d.output.Manifest, marksHeading)
	if at < 0 {
		return nil
	}
	var marks map[string]string
	_ = json.Unmarshal([]byte(d.output.Manifest[at+len(marksHeading):]), &marks) // any other comment has none
	for _, source := range d.manifests.Objects {
		if text := marks[snapshotName(source, d.namespace())]; text != "" {
			source.Object = secret.WithMarks(source.Object, text)
		}
	}
	return nil
}
