package diff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"fleetdeck/discovery"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

// This file plans the creates that lack what the controller of a dependency may yet provide:
// a kind, a namespace, or an answer from a webhook.

// DependencyCheck says why a dependency is not applied and healthy on a target's member. It returns "" if it is.
type DependencyCheck func(ctx context.Context, target *desired.Target, dependency *desired.Dependency) string

// MissingFor names what a dependency would have to provide to lift the server's refusal of an object, or returns "".
func MissingFor(wanted object.Key, refusal error) string {
	if webhook := kube.FailedWebhook(refusal); webhook != "" {
		return "an answer from webhook " + webhook
	}
	if wanted.Namespace != "" && kube.IsMissingDependency(refusal, object.NamespaceKind.Kind, wanted.Namespace) {
		return "Namespace " + wanted.Namespace
	}
	return ""
}

// dependencyStates finds out, for the results of one member, which dependencies are not ready.
type dependencyStates struct {
	results []*Result
	check   DependencyCheck
	// checked has the answers of check.
	checked map[*desired.Dependency]string
}

// completeDependents offers the creates that a dependency may make possible, and warns of dependencies that are not ready.
func completeDependents(ctx context.Context, results []*Result, check DependencyCheck) {
	states := &dependencyStates{results: results, check: check, checked: map[*desired.Dependency]string{}}
	for _, result := range results {
		if result.Err == nil && len(result.Target.Order.After) > 0 {
			states.unblockCreates(ctx, result)
			states.warnOfUnplanned(ctx, result)
		}
	}
}

// unblockCreates offers the blocked creates that a dependency may make possible, as long as one is not ready.
func (s *dependencyStates) unblockCreates(ctx context.Context, result *Result) {
	if !slices.ContainsFunc(result.Operations, func(op *Operation) bool { return op.missing != "" }) {
		return
	}
	awaited := slices.DeleteFunc(slices.Clone(result.Target.Order.After), func(bundle string) bool {
		return s.isReady(ctx, result, bundle)
	})
	if len(awaited) == 0 {
		return
	}
	for i, blocked := range result.Operations {
		if blocked.missing == "" {
			continue
		}
		op := newCreate(blocked.Object)
		op.AwaitsDependency = true
		const note = "not validated where it lacks %s, which is expected from bundle %s"
		op.Notes = []string{fmt.Sprintf(note, blocked.missing, strings.Join(awaited, " or "))}
		if op.KindMissing && len(result.Target.Member.Catalog.Versions(op.GroupKind())) == 0 && op.Namespace != "" {
			op.Notes = append(op.Notes, "gets no namespace if the kind turns out to be cluster-scoped")
		}
		result.Operations[i] = holdBackIfDoubted(op, result.Target, result.Inventory)
	}
}

// warnOfUnplanned adds a notice for each dependency that the writes of a result need, and that this plan does not make ready.
func (s *dependencyStates) warnOfUnplanned(ctx context.Context, result *Result) {
	if !result.Target.Whole || !result.HasWrites() {
		return
	}
	for _, dependency := range result.Target.Dependencies {
		if s.resultOf(dependency.Bundle.Name) != nil {
			continue
		}
		if why := s.whyNotReady(ctx, result, dependency); why != "" {
			const notice = "bundle %s is not written until bundle %s is ready, and this plan does not see to that: %s"
			result.Notices = append(result.Notices, fmt.Sprintf(notice, result.Target.Bundle.Name, dependency.Bundle.Name, why))
		}
	}
}

// isReady reports whether a bundle that a result depends on has nothing left to write, and is healthy.
func (s *dependencyStates) isReady(ctx context.Context, result *Result, bundle string) bool {
	planned := s.resultOf(bundle)
	isUnfinished := planned != nil && (planned.Err != nil || planned.HasWrites())
	if isUnfinished {
		return false
	}
	dependency := result.Target.Dependency(bundle)
	return dependency == nil || s.whyNotReady(ctx, result, dependency) == ""
}

// whyNotReady also has a live plan look again later, since no watch tells when a dependency becomes healthy.
func (s *dependencyStates) whyNotReady(ctx context.Context, result *Result, dependency *desired.Dependency) string {
	if _, isChecked := s.checked[dependency]; !isChecked {
		s.checked[dependency] = s.check(ctx, result.Target, dependency)
	}
	result.Transient = result.Transient || s.checked[dependency] != ""
	return s.checked[dependency]
}

// resultOf returns nil for a bundle that is not planned on the member, or only under another of its names.
func (s *dependencyStates) resultOf(bundle string) *Result {
	for _, result := range s.results {
		if result.Target.Bundle.Name == bundle && result.Target.Through == "" {
			return result
		}
	}
	return nil
}

// blockedByObstacle notes what is missing, if that is only the kind of an object that does not exist.
func blockedByObstacle(ctx context.Context, client kube.Client, target *desired.Target, wanted *desired.Object) *Operation {
	op := Blocked(wanted, wanted.Obstacle)
	if !wanted.KindMissing || len(target.Order.After) == 0 || whyOutOfScope(target, wanted.WithObstacle("")) != "" {
		return op
	}
	if others := target.Member.Catalog.Versions(wanted.GroupKind()); len(others) > 0 {
		live, err := client.Get(ctx, kube.Path(others[0].Resource, wanted.Namespace, wanted.Name))
		if live != nil || err != nil {
			return op
		}
	}
	op.missing = "kind " + discovery.Name(wanted.GroupVersionKind())
	return op
}

// Readdress returns a create whose kind was missing, as it is written now that the member serves the kind.
// The error says why it cannot be written as it was shown.
func Readdress(op *Operation, target *desired.Target, kind discovery.Kind) (*Operation, error) {
	wanted := op.ServedAs(kind)
	if reason := cmp.Or(wanted.Obstacle, whyOutOfScope(target, wanted)); reason != "" {
		return nil, errors.New(reason)
	}
	wanted.AwaitsCRD = true // another API server of the cluster may not know the kind yet
	create := newCreate(wanted)
	create.Needs = op.Needs
	create.AwaitsDependency = true
	return create, nil
}
