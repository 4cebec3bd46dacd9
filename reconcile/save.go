package reconcile

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"slices"
	"time"

	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/planfile"
)

// planWriter turns the results of a plan into the units of a file.
type planWriter struct {
	file   *planfile.File
	sealer *planfile.Sealer
	// gated are the objects whose health a wave would check on the members that do not change them.
	gated map[object.Key]bool
}

func encodePlan(plan *Plan) ([]byte, error) {
	folder, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	file := &planfile.File{
		Kind:     planfile.Kind,
		Created:  time.Now().UTC(),
		User:     operatorName(),
		Commit:   plan.commit(),
		Folder:   folder,
		Allow:    object.Consent(plan.allowed &^ AllowProtected),
		Salt:     rand.Text(),
		Health:   healthRulesToSave(plan),
		Units:    []planfile.Unit{},
		Failures: plan.failures,
		Objects:  map[string]json.RawMessage{},
	}
	for _, problem := range plan.Errors {
		file.Errors = append(file.Errors, planfile.Problem(problem))
	}
	for _, wave := range plan.waves {
		file.Waves = append(file.Waves, planfile.Wave{
			Name:    wave.Name,
			Members: wave.members,
			Batch:   wave.Batch,
			Percent: wave.Percent,
			Timeout: wave.Timeout,
			Soak:    wave.Soak,
		})
	}
	writer := &planWriter{file: file, sealer: planfile.NewSealer(file.Salt), gated: map[object.Key]bool{}}
	if len(plan.waves) > 0 {
		for _, change := range plan.Changes {
			writer.gated[change.operations[0].Key] = true
		}
	}
	for _, result := range plan.results {
		if unit := writer.unitOf(result); len(unit.Operations) > 0 || len(unit.Holds) > 0 {
			file.Units = append(file.Units, unit)
		}
	}
	return file.Encode()
}

func (w *planWriter) unitOf(result *diff.Result) planfile.Unit {
	target := result.Target
	unit := planfile.Unit{
		Member:         target.Member.Name,
		Identity:       w.sealer.Identity(target.Member.Identity),
		Fingerprint:    w.sealer.Fingerprint(target.Member.Fingerprint),
		Bundle:         target.Bundle.Name,
		StateNamespace: target.Bundle.StateNamespace,
		Left:           target.MemberLeft,
		Protected:      target.Protected(),
		Sweep:          result.Sweep,
		Names:          target.Names,
	}
	var secrets []object.Digest
	for _, op := range result.Operations {
		unit.Operations = append(unit.Operations, w.operationOf(op))
		if op.Action != object.Blocked && secret.Is(op.Content) {
			secrets = append(secrets, op.Digest)
		}
	}
	for _, wanted := range result.InSync(w.gated) {
		unit.Holds = append(unit.Holds, planfile.AddressOf(wanted.Address))
	}
	if len(secrets) > 0 {
		unit.Source = savedSourceOf(target)
		unit.Seal = w.sealer.Seal(target.Member.Identity, secrets)
	}
	return unit
}

func (w *planWriter) operationOf(op *diff.Operation) planfile.Operation {
	saved := planfile.Operation{
		Address:        planfile.AddressOf(op.Address),
		Action:         op.Action,
		Reason:         op.Reason,
		Needs:          op.Needs,
		Fields:         op.Fields,
		Removal:        string(op.Removal),
		Ignore:         op.Ignore,
		AwaitsCRD:      op.AwaitsCRD,
		HandedOverFrom: op.HandedOverFrom,
		Takes:          op.Cascade.Notable(),
		UID:            op.Guard.UID,
		Live:           liveStateOf(op),
	}
	if op.Content != nil && op.Action != object.Blocked {
		saved.Object = w.file.AddManifest(secret.Mask(op.Content))
	}
	return saved
}

// liveStateOf gives the value for planfile.Operation.Live. For a Secret it is no digest, from which values could be guessed.
func liveStateOf(op *diff.Operation) string {
	if op.GroupKind() == object.SecretKind || op.Guard.UID == "" {
		return op.Guard.ResourceVersion
	}
	return op.Guard.ContentDigest.Hex()
}

// savedSourceOf describes the files of a target, with the overrides of its member worked in.
func savedSourceOf(target *desired.Target) *planfile.Source {
	manifests := target.Bundle.Manifests
	override := target.Bundle.OverrideFor(target.Aliases)
	source := &planfile.Source{
		Paths:          manifests.Paths,
		Kustomizations: manifests.Kustomizations,
		Stdin:          manifests.Text != nil,
		Patches:        override.Patches,
		Namespace:      target.Bundle.Namespace,
	}
	if manifests.Chart != nil {
		chart := planfile.Chart{
			Path: manifests.Chart.Path, Name: manifests.Chart.Name, Repository: manifests.Chart.Repository,
			Version: manifests.Chart.Version, Release: manifests.Chart.Release, Values: manifests.Chart.Values,
		}
		chart.Values = slices.Concat(chart.Values, override.Values)
		chart.Repository = secret.WithoutCredentials(chart.Repository)
		chart.Name = secret.WithoutCredentials(chart.Name)
		source.Chart = &chart
	}
	return source
}
