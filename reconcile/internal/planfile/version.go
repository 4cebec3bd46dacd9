package planfile

import (
	"reflect"
	"slices"
)

// newestVersion is the last that this release reads. It reads all earlier ones.
const newestVersion = 3

// versionFor returns the oldest format version whose readers would apply the file correctly. A reader ignores unknown keys,
// so a file gets a newer version whenever ignoring one would change what is written, or when.
func versionFor(file *File) int {
	if slices.ContainsFunc(file.Units, usesChartFeatures) {
		return 3
	}
	for _, unit := range file.Units {
		if slices.ContainsFunc(version2Features, func(isUsedBy func(Unit) bool) bool { return isUsedBy(unit) }) {
			return 2
		}
	}
	return 1
}

// version2Features each report whether a unit has something that a reader of version 1 would get wrong.
var version2Features = []func(Unit) bool{
	hasDependencies,
	comesAfterUnplanned,
	createsUnownedObject,
	hasReading,
}

// hasDependencies: a reader of version 1 would write all bundles at once.
func hasDependencies(unit Unit) bool { return len(unit.Order.After) > 0 }

// comesAfterUnplanned: a reader of version 1 would send the deletes that have to wait for a dependent.
func comesAfterUnplanned(unit Unit) bool { return len(unit.Unplanned) > 0 }

// createsUnownedObject: a reader of version 1 would enter the Namespace in the inventory, and an undo would delete it.
func createsUnownedObject(unit Unit) bool {
	return slices.ContainsFunc(unit.Operations, func(operation Operation) bool { return operation.Unowned })
}

// hasReading: a reader of version 1 would write the masks of decrypted values, or could not read the Secrets again.
func hasReading(unit Unit) bool {
	return unit.Source != nil && !reflect.ValueOf(unit.Source.Reading).IsZero()
}

// usesChartFeatures: a reader of version 2 would write a release's objects without its record, run hooks
// out of order, or not notice that what a chart has read has changed.
func usesChartFeatures(unit Unit) bool {
	return len(unit.Basis) > 0 || slices.ContainsFunc(unit.Operations, func(operation Operation) bool {
		return operation.Release != nil || operation.Hook != nil || operation.Generated
	})
}
