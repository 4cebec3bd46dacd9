package diff

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

// mark is a label or an annotation with one of the values in its comma-separated list.
type mark struct{ name, value string }

const argoSyncOptions = "argocd.argoproj.io/sync-options"

// keepMarks are ours and those of Helm, Argo CD and Flux: a repository that was written for them counts on theirs.
var keepMarks = []mark{
	{object.PruneAnnotation, "false"},
	{"helm.sh/resource-policy", "keep"},
	{argoSyncOptions, "Prune=false"},
	{"kustomize.toolkit.fluxcd.io/prune", "disabled"},
}

// deletionMarks is what an object says about its own deletion. Each field names the mark that says it, or is empty.
type deletionMarks struct {
	keep, confirm string
	// These hold only when a member loses all of the bundle.
	keepIfEmptied, confirmIfEmptied string
}

// deletionMarksOf reads an object's marks. fleetdeck/prune=true overrules those of others.
func deletionMarksOf(metadata metav1.Object) deletionMarks {
	annotations := metadata.GetAnnotations()
	labels := metadata.GetLabels()
	if annotations[object.PruneAnnotation] == "true" {
		return deletionMarks{}
	}
	firstOf := func(marks ...mark) string {
		for _, wanted := range marks {
			for value := range strings.SplitSeq(cmp.Or(annotations[wanted.name], labels[wanted.name]), ",") {
				if strings.EqualFold(strings.TrimSpace(value), wanted.value) {
					return wanted.name + "=" + wanted.value
				}
			}
		}
		return ""
	}
	return deletionMarks{
		keep:             firstOf(keepMarks...),
		confirm:          firstOf(mark{argoSyncOptions, "Prune=confirm"}),
		keepIfEmptied:    firstOf(mark{argoSyncOptions, "Delete=false"}),
		confirmIfEmptied: firstOf(mark{argoSyncOptions, "Delete=confirm"}),
	}
}

// keptBy names the mark that spares the object from a target's deletes, if there is one.
func (m deletionMarks) keptBy(target *desired.Target) string {
	if asksForNothing(target) {
		return cmp.Or(m.keep, m.keepIfEmptied)
	}
	return m.keep
}

// confirmedBy names the mark that asks for consent to the object's deletion, if there is one.
func (m deletionMarks) confirmedBy(emptied bool) string {
	if emptied {
		return cmp.Or(m.confirm, m.confirmIfEmptied)
	}
	return m.confirm
}

// asksForNothing reports whether a member is to lose all that it has of a bundle.
func asksForNothing(target *desired.Target) bool {
	return target.Whole && len(target.Objects) == 0 && len(target.Spared) == 0 && target.Release == nil
}
