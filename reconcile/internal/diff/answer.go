package diff

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unique"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/filledin"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
	"fleetdeck/reconcile/internal/write"
)

// A message names this many fields, and this many characters of each value.
const (
	maxFieldsNamed = 5
	maxValueLength = 120
)

// Answer is what a write has left behind.
type Answer struct {
	Entry store.Entry
	// Deviation says what the server stored in place of what was shown, or is empty.
	Deviation string
}

// expectation is the content that a dry-run has answered with. Members with equal answers share one copy.
type expectation = unique.Handle[string]

func expect(wanted *desired.Object, answer map[string]any) expectation {
	return unique.Make(string(kube.JSON(filledin.WithoutOwnerUIDs(withoutGenerated(wanted, answer)))))
}

// CheckAnswer takes the object after its write. op is nil if it needed none.
// The entry has no digests where the manifest has not been reached, so that the next plan asks the server, and shows it.
func CheckAnswer(
	member *fleet.Member, wanted *desired.Object, op *Operation, live *unstructured.Unstructured, receipt write.Receipt,
) Answer {
	if op == nil || receipt.Stored == nil {
		return Answer{Entry: entryFor(wanted, nil, live)}
	}
	deviations := deviationsOf(op, receipt.Stored)
	ours := object.OurFields(live)
	editedSince := !reflect.DeepEqual(ours.Extract(receipt.Stored.Object), ours.Extract(live.Object))
	reached := !receipt.Unsettled && !editedSince
	unplanned := slices.Clone(op.unplanned)
	for _, deviation := range deviations {
		_, inManifest := deviation.Path.Get(op.Applied)
		switch {
		case inManifest || deviation.To == nil || ours.Holds(live.Object, deviation.Path):
			reached = false
		case deviation.From == nil:
			unplanned = distinct.Append(unplanned, deviation.Path.String())
		}
	}
	answer := Answer{Entry: entryFor(wanted, nil, live)}
	if reached {
		answer.Entry = entryFor(wanted, op.Applied, live)
	}
	answer.Entry.Unplanned = strings.Join(unplanned, "\n")
	answer.Entry = withVersion(answer.Entry, member, wanted, live)
	if len(deviations) > 0 {
		answer.Deviation = "stored otherwise than shown: " + describeStored(wanted, deviations)
	}
	if len(receipt.Orphans) > 0 {
		orphans := "what the old object had made could not be deleted: " +
			printable.FirstFew(namesOf(receipt.Orphans), maxFieldsNamed)
		answer.Deviation = printable.Join("; ", answer.Deviation, orphans)
	}
	return answer
}

// unplannedIn returns the paths of an entry's unplanned fields that an object still has.
func unplannedIn(entry store.Entry, live *unstructured.Unstructured) []fields.Path {
	var paths []fields.Path
	for line := range strings.Lines(entry.Unplanned) {
		path, err := fields.Parse(strings.TrimSuffix(line, "\n"))
		if _, present := path.Get(live.Object); err == nil && present && !object.OurFields(live).Holds(live.Object, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// deviationsOf compares what was stored with the dry-run or, for a write that had none, with the manifest.
func deviationsOf(op *Operation, stored *unstructured.Unstructured) []fields.Difference {
	if op.expected == (expectation{}) {
		return overruledValues(op.Applied, stored.Object)
	}
	actual := expect(op.Object, stored.Object)
	if actual == op.expected {
		return nil
	}
	from, _ := kube.Decode([]byte(op.expected.Value())) // both were encoded here
	to, _ := kube.Decode([]byte(actual.Value()))
	return fields.Compare(from.Object, to.Object)
}

// overruledValues returns the texts and numbers of a manifest that the server has replaced by others.
// What it has only added or left out cannot be told from its defaults.
func overruledValues(manifest, stored map[string]any) []fields.Difference {
	isValue := func(value any) bool {
		switch value.(type) {
		case string, int64, float64, bool:
			return value != "" && value != int64(0)
		}
		return false
	}
	return slices.DeleteFunc(fields.Compare(manifest, stored), func(difference fields.Difference) bool {
		return !isValue(difference.From) || !isValue(difference.To) || isSameQuantity(difference.From, difference.To)
	})
}

// isSameQuantity reports whether two values are spellings of one amount, as 2000m and 2 are.
func isSameQuantity(a, b any) bool {
	first, firstErr := resource.ParseQuantity(fmt.Sprint(a))
	second, secondErr := resource.ParseQuantity(fmt.Sprint(b))
	return firstErr == nil && secondErr == nil && first.Equal(second)
}

// describeStored gives `spec.replicas is 3, not 2` for each of the first few differences.
func describeStored(wanted *desired.Object, differences []fields.Difference) string {
	text := func(value []byte) string {
		if value == nil {
			return "unset"
		}
		return fmt.Sprintf("%.*s", maxValueLength, wanted.Scrub(string(value), nil))
	}
	var parts []string
	for _, difference := range differences {
		shown := difference.Show(secret.CoverOf(wanted.Content))
		parts = append(parts, fmt.Sprintf("%s is %s, not %s", shown.Path, text(shown.To), text(shown.From)))
	}
	return printable.FirstFew(parts, maxFieldsNamed)
}

func namesOf(keys []object.Key) []string {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = key.String()
	}
	return names
}
