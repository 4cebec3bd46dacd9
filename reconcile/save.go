package reconcile

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"

	"fleetdeck/internal/k8s/secret"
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
	if plan.verb != "" {
		return nil, fmt.Errorf("the plan of a %s cannot be saved", plan.verb)
	}
	folder, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	file := &planfile.File{
		Kind:     planfile.Kind,
		Created:  time.Now().UTC(),
		User:     operatorName(),
		Commit:   plan.commit(plan.Changes),
		Folder:   folder,
		Allow:    object.Consent(plan.allowed &^ AllowProtected),
		Salt:     rand.Text(),
		Health:   healthRulesToSave(plan),
		Units:    []planfile.Unit{},
		Failures: plan.failures,
		Objects:  map[string]json.RawMessage{},
	}
	file.Dependencies = dependenciesToSave(plan.results)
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
		unit := writer.unitOf(result)
		unit.Unplanned = unplannedToSave(plan, result)
		if len(unit.Operations) > 0 || len(unit.Holds) > 0 {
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
		Order:          target.Order,
		Sweep:          result.Sweep,
		Names:          target.Names,
	}
	var secrets []object.Digest
	for _, op := range result.Operations {
		saved := w.operationOf(op)
		saved.Release = releaseToSave(op, target.Bundle)
		unit.Operations = append(unit.Operations, saved)
		if needsRender(saved, op.Object) {
			secrets = append(secrets, sealedDigestOf(op))
		}
	}
	if len(unit.Operations) > 0 {
		unit.Basis = result.Basis()
		unit.Chart = target.ChartState
	}
	for _, wanted := range result.InSync(w.gated) {
		unit.Holds = append(unit.Holds, planfile.AddressOf(wanted.Address))
	}
	if len(secrets) > 0 {
		unit.Source = savedSourceOf(target)
		unit.Source.Marked = slices.ContainsFunc(result.Operations, func(op *diff.Operation) bool {
			return secret.MarksOf(op.Content) != nil
		})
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
		Unowned:        op.Unowned,
		Generated:      len(op.Generated) > 0,
		Hook:           op.Hook,
		Takes:          op.Cascade.Notable(),
		UID:            op.Guard.UID,
		Live:           liveStateOf(op),
	}
	if op.Content != nil && op.Action != object.Blocked {
		saved.Object = w.file.AddManifest(secret.Mask(op.Content))
	}
	return saved
}

// liveStateOf returns the value for planfile.Operation.Live. It is never a digest from which hidden values could be guessed.
func liveStateOf(op *diff.Operation) string {
	if op.GroupKind() == object.SecretKind || op.Guard.UID == "" {
		return op.Guard.ResourceVersion
	}
	return cmp.Or(op.MaskedState(), op.Guard.ContentDigest.Hex())
}
