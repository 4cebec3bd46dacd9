package desired

import (
	"context"
	"encoding/json"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile/manifest"
)

// This file keeps the marks of hidden values in a comment at the end of a record's manifest. If they were
// in its objects, Helm's next upgrade would take them off the live ones, whose values could then be shown.

const marksHeading = "\n# " + secret.MarksAnnotation + ": "

// hookName keeps a hook apart from an object that has its name.
func hookName(source manifest.Object, defaultNamespace string) string {
	return "hook " + snapshotName(source, defaultNamespace)
}

// recordMarks has a value of secret.MarksAnnotation for each snapshotName or hookName. Hooks that have one name share theirs.
type recordMarks map[string]string

// marksOf finds those of the objects of a render, and of its hooks.
func marksOf(items []*Item, output *helm.Output, defaultNamespace string) recordMarks {
	marks := recordMarks{}
	for _, item := range items {
		marks.add(snapshotName(item.source, defaultNamespace), item.source.Object)
	}
	for _, hook := range output.Hooks {
		source := manifestOfHook(hook)
		marks.add(hookName(source, defaultNamespace), output.Decrypted.Mark(source.Object))
	}
	return marks
}

// marksIn reads the comment in the manifest of a record.
func marksIn(recorded string) recordMarks {
	var marks recordMarks
	if at := strings.LastIndex(recorded, marksHeading); at >= 0 {
		_ = json.Unmarshal([]byte(recorded[at+len(marksHeading):]), &marks) // any other comment has none
	}
	return marks
}

func (m recordMarks) add(name string, content map[string]any) {
	if marks := secret.MarksOf(content); len(marks) > 0 {
		m[name] = strings.TrimSpace(m[name] + " " + marks.String())
	}
}

// comment is empty if there are no marks.
func (m recordMarks) comment() string {
	if len(m) == 0 {
		return ""
	}
	return marksHeading + string(kube.JSON(m)) + "\n"
}

// putOn returns content with the marks of a name.
func (m recordMarks) putOn(name string, content map[string]any) map[string]any {
	if m[name] == "" {
		return content
	}
	return secret.WithMarks(content, m[name])
}

// restoreMarks is the stage that puts them back on the objects of a record.
func restoreMarks(_ context.Context, d *draft) error {
	marks := marksIn(d.output.Manifest)
	for _, source := range d.manifests.Objects {
		source.Object = marks.putOn(snapshotName(source, d.namespace()), source.Object)
	}
	return nil
}

// MarkedContents returns the objects and the hooks of a record, each with its marks.
func MarkedContents(record *helm.Record) []map[string]any {
	marks := marksIn(record.Manifest)
	var contents []map[string]any
	for _, document := range (&helm.Output{Manifest: record.Manifest}).Documents() {
		source := manifest.Object{Unstructured: &unstructured.Unstructured{Object: helm.ParseObject(document.Text)}}
		contents = append(contents, marks.putOn(snapshotName(source, record.Namespace), source.Object))
	}
	for _, hook := range record.Hooks {
		source := manifestOfHook(hook)
		contents = append(contents, marks.putOn(hookName(source, record.Namespace), source.Object))
	}
	return contents
}
