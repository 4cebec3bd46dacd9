package reconcile

import (
	"errors"
	"slices"
	"strings"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/planfile"
)

// This file saves and restores the operations of a chart. A saved plan holds neither a release's record nor the values that
// the chart generates. Those come from a new render, whose other parts have to match the unit's seal.

// needsRender reports whether an operation has to be rendered again when it is applied, because the
// file lacks some of its content.
func needsRender(saved planfile.Operation, wanted *desired.Object) bool {
	if saved.Release != nil {
		return saved.Action != object.Blocked && isRenderedAgain(saved.Release.Intent)
	}
	return saved.Action != object.Blocked && (secret.HasValues(wanted.Content) || saved.Generated)
}

func isRenderedAgain(intent object.Intent) bool {
	return intent == object.Install || intent == object.Upgrade || intent == object.Adopt
}

// sealedDigestOf returns the digest that an operation which is rendered again adds to its unit's seal.
func sealedDigestOf(op *diff.Operation) object.Digest {
	if op.Release != nil {
		return op.Release.Digest
	}
	return op.StableDigest()
}

func releaseToSave(op *diff.Operation, bundle *desired.Bundle) *planfile.Release {
	if op.Release == nil {
		return nil
	}
	return &planfile.Release{ID: op.Release.ID, Intent: op.Release.Intent, Ignore: bundle.Ignore}
}

// restoreRecordedRelease sets a target's release from the cluster's records, for an operation that needs no render.
func restoreRecordedRelease(target *desired.Target, saved *planfile.Release) error {
	if saved.Intent.AddsRevision() {
		return errors.New("the undo of a release cannot be applied from a saved plan")
	}
	var err error
	target.Release, err = desired.RecordedRelease(target, saved.ID, saved.Intent)
	return err
}

// withoutGeneratedFields leaves out the differences in what a chart makes anew in each render.
func withoutGeneratedFields(changed []object.Field, generated []fields.Path) []object.Field {
	return slices.DeleteFunc(slices.Clone(changed), func(field object.Field) bool {
		return slices.ContainsFunc(generated, func(path fields.Path) bool {
			return isWithin(field.Path, path.String()) || isWithin(path.String(), field.Path)
		})
	})
}

func isWithin(inner, outer string) bool {
	rest, hasPrefix := strings.CutPrefix(inner, outer)
	return hasPrefix && (rest == "" || rest[0] == '.' || rest[0] == '[')
}
