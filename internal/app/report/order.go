package report

import (
	"cmp"
	"slices"
	"strings"

	"fleetdeck/reconcile"
)

// Order gives a line for the order of writes on each member, as in "order: crds, db → shop",
// and one for that of deletes. It leaves out a line that would have fewer than two steps.
func Order(bundles []reconcile.OrderedBundle) []string {
	var lines []string
	writes := stepsOf(bundles, func(bundle reconcile.OrderedBundle) string {
		switch {
		case bundle.Writes:
			return nameOf(bundle)
		case isAwaited(bundle, bundles):
			return nameOf(bundle) + " (only its health)"
		}
		return ""
	})
	if len(writes) > 1 {
		lines = append(lines, "order: "+strings.Join(writes, " → "))
	}
	deletes := stepsOf(bundles, func(bundle reconcile.OrderedBundle) string {
		if bundle.Deletes {
			return nameOf(bundle)
		}
		return ""
	})
	if len(deletes) > 1 {
		slices.Reverse(deletes)
		lines = append(lines, "order of deletes: "+strings.Join(deletes, " → "))
	}
	return lines
}

func nameOf(bundle reconcile.OrderedBundle) string { return cmp.Or(bundle.Bundle, "(no name)") }

func isAwaited(bundle reconcile.OrderedBundle, all []reconcile.OrderedBundle) bool {
	return slices.ContainsFunc(all, func(other reconcile.OrderedBundle) bool {
		return other.Writes && slices.Contains(other.DependsOn, bundle.Bundle)
	})
}

// stepsOf lists the labels of each step's bundles. It leaves out a bundle whose label is empty.
func stepsOf(bundles []reconcile.OrderedBundle, labelOf func(reconcile.OrderedBundle) string) []string {
	var steps []string
	lastStep := 0
	for _, bundle := range bundles {
		label := labelOf(bundle)
		switch {
		case label == "":
		case bundle.Step == lastStep:
			steps[len(steps)-1] += ", " + label
		default:
			steps = append(steps, label)
			lastStep = bundle.Step
		}
	}
	return steps
}
