package reconcile

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/reconcile/internal/planfile"
)

// A saved plan carries the health rules of its kinds, as it carries its waves.
// So its gates judge alike where it is applied without the settings.

// healthRulesToSave returns the rules for the kinds that a plan changes.
func healthRulesToSave(plan *Plan) []planfile.HealthRule {
	var saved []planfile.HealthRule
	for _, change := range plan.Changes {
		rule := plan.healthRules.HealthRule(schema.FromAPIVersionAndKind(change.APIVersion, change.Kind))
		if rule == nil {
			continue
		}
		healthy, failed := rule.Expressions()
		next := planfile.HealthRule{APIVersion: change.APIVersion, Kind: change.Kind, Healthy: healthy, Failed: failed}
		if !slices.Contains(saved, next) {
			saved = append(saved, next)
		}
	}
	return saved
}

// compileSavedRules returns a registry with the rules of a file, and nothing else. Its error follows the file's name.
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
