package diff

import (
	"slices"

	"fleetdeck/internal/base/printable"
	"fleetdeck/reconcile/internal/object"
)

// This file relates the deletes of all the bundles that are planned on one member.

// removals has, for each object that should not exist, the bundles that say so.
type removals map[object.Key][]string

func (r removals) has(key object.Key) bool { return len(r[key]) > 0 }

func (r removals) isBy(bundle string, key object.Key) bool { return slices.Contains(r[key], bundle) }

// shareRemovals tells each result what all of them remove.
func shareRemovals(jobs []*targetJob) {
	removed := removals{}
	for _, job := range jobs {
		job.result.alsoRemoved = removed
		for _, wanted := range job.result.Objects {
			if wanted.Removal != "" {
				removed[wanted.Key] = append(removed[wanted.Key], job.target.Bundle.Name)
			}
		}
	}
}

// blockTakersOfBlocked blocks each operation that would take along an object whose own delete is blocked.
func blockTakersOfBlocked(results []*Result) {
	blocked := map[object.Key]bool{}
	for _, result := range results {
		for _, op := range result.Operations {
			if op.IsBlockedDelete() {
				blocked[op.Key] = true
			}
		}
	}
	for _, result := range results {
		for i, op := range result.Operations {
			staying := slices.DeleteFunc(op.Cascade.Notable(), func(key object.Key) bool { return !blocked[key] })
			if len(staying) > 0 {
				reason := "would take along what is blocked: " + printable.FirstFew(namesOf(staying), maxObjectsNamed)
				result.Operations[i] = Blocked(op.Object, printable.Join(", but ", op.Reason, reason))
			}
		}
	}
}
