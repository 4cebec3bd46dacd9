package reconcile

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/reconcile/internal/planfile"
)

// A saved plan carries the health rules of its kinds, as it carries its waves.
// So its gates judge alike where it is applied without the settings.

// healthRulesToSave returns the rules for the kinds that a plan changes or waits for.
func healthRulesToSave(plan *Plan) []planfile.HealthRule {
	var saved []planfile.HealthRule
	for _, kind := range judgedKinds(plan) {
		rule := plan.healthRules.HealthRule(kind)
		if rule == nil {
			continue
		}
		healthy, failed := rule.Expressions()
		next := planfile.HealthRule{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Healthy: healthy, Failed: failed}
		saved = append(saved, next)
	}
	return saved
}

// judgedKinds lists, each once, the kinds of a plan's changes and of the dependencies that those wait for.
func judgedKinds(plan *Plan) []schema.GroupVersionKind {
	var kinds []schema.GroupVersionKind
	for _, change := range plan.Changes {
		kinds = distinct.Append(kinds, schema.FromAPIVersionAndKind(change.APIVersion, change.Kind))
	}
	for _, dependency := range dependenciesToSave(plan.results) {
		for _, address := range dependency.Objects {
			kinds = distinct.Append(kinds, address.Parsed().GroupVersionKind())
		}
	}
	return kinds
}

// compileSavedRules returns a registry that has only the saved rules. The caller puts the file's name before an error.
func compileSavedRules(saved []planfile.HealthRule) (*discovery.Registry, error) {
	rules := map[schema.GroupVersionKind]*discovery.HealthRule{}
	for _, written := range saved {
		rule, err := discovery.NewHealthRule(written.Healthy, written.Failed)
		if err != nil {
			return nil, fmt.Errorf("is damaged: the health rule for %s: %w", written.Kind, err)
		}
		rules[schema.FromAPIVersionAndKind(written.APIVersion, written.Kind)] = rule
	}
	registry := &discovery.Registry{}
	registry.SetHealthRules(rules)
	return registry, nil
}
