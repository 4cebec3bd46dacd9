package reconcile

import (
	"errors"
	"slices"

	"fleetdeck/discovery"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/planfile"
)

// A saved plan carries the addresses of the objects that its writes wait for, since it is applied without the manifests.

// dependenciesToSave has one entry for each member and bundle that some write waits for.
func dependenciesToSave(results []*diff.Result) []planfile.Dependency {
	var saved []planfile.Dependency
	isSaved := map[*desired.Dependency]bool{}
	for _, result := range results {
		for _, dependency := range result.Target.Dependencies {
			if !isSaved[dependency] && result.HasWrites() {
				isSaved[dependency] = true
				saved = append(saved, savedDependencyOf(result.Target.Member.Name, dependency))
			}
		}
	}
	return saved
}

func savedDependencyOf(member string, dependency *desired.Dependency) planfile.Dependency {
	saved := planfile.Dependency{
		Member:         member,
		Bundle:         dependency.Bundle.Name,
		StateNamespace: dependency.Bundle.StateNamespace,
		Order:          dependency.Order,
	}
	if dependency.Err != nil {
		saved.Error = dependency.Err.Error()
	}
	for _, wanted := range dependency.Objects {
		saved.Objects = append(saved.Objects, planfile.AddressOf(wanted.Address))
	}
	return saved
}

// unplannedToSave returns, each once, the unplanned bundles because of which a run will skip some operations of a result.
func unplannedToSave(plan *Plan, result *diff.Result) []planfile.UnplannedBundle {
	var saved []planfile.UnplannedBundle
	isSaved := map[string]bool{}
	for _, op := range result.Operations {
		if unplanned := unplannedBefore(plan, result.Target, op); unplanned != nil && !isSaved[unplanned.Bundle] {
			isSaved[unplanned.Bundle] = true
			saved = append(saved, *unplanned)
		}
	}
	return saved
}

// restoreDependencies gives the targets of one member what they wait for.
func restoreDependencies(file *planfile.File, targets []*desired.Target) {
	member := targets[0].Member
	for _, saved := range file.Dependencies {
		if saved.Member != member.Name {
			continue
		}
		dependency := restoredDependencyOf(saved, member.Catalog)
		for _, target := range targets {
			if target.Order.Follows(saved.Bundle) {
				target.Dependencies = append(slices.Clip(target.Dependencies), dependency)
			}
		}
	}
}

func restoredDependencyOf(saved planfile.Dependency, catalog *discovery.Catalog) *desired.Dependency {
	bundle := &desired.Bundle{Name: saved.Bundle, StateNamespace: saved.StateNamespace}
	dependency := &desired.Dependency{Bundle: bundle, Order: saved.Order}
	if saved.Error != "" {
		dependency.Err = errors.New(saved.Error)
	}
	for _, address := range saved.Objects {
		wanted := &desired.Object{Address: address.Parsed()}
		dependency.Objects = append(dependency.Objects, desired.NewKinds(catalog).ResolveAgain(wanted))
	}
	return dependency
}
