package discovery

import (
	"cmp"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/predicate"
)

// HealthRule judges objects by expressions in CEL. It is safe from many goroutines.
type HealthRule struct {
	_       [0]func() // rules out ==, so that a later release can add any field
	healthy *predicate.Predicate
	// failed may be nil.
	failed *predicate.Predicate
}

// NewHealthRule compiles the expressions that tell when an object is healthy, and when it has failed. The second may be
// empty. They can use apiVersion, kind, metadata, spec, status and data, and self for the whole object.
func NewHealthRule(healthy, failed string) (*HealthRule, error) {
	rule := &HealthRule{}
	var err error
	rule.healthy, err = predicate.Compile(healthy)
	if err != nil {
		return nil, fmt.Errorf("healthy: %w", err)
	}
	if failed == "" {
		return rule, nil
	}
	rule.failed, err = predicate.Compile(failed)
	if err != nil {
		return nil, fmt.Errorf("failed: %w", err)
	}
	return rule, nil
}

// Expressions returns what NewHealthRule was given.
func (r *HealthRule) Expressions() (healthy, failed string) {
	if r.failed != nil {
		failed = r.failed.Source()
	}
	return r.healthy.Source(), failed
}

// Judge returns the health of an object, and the reason unless it is healthy. An expression that reads a
// missing field does not hold yet, and neither does any while the status names an older generation.
func (r *HealthRule) Judge(object *unstructured.Unstructured) (health Health, reason string) {
	if kube.HasOutdatedStatus(object) {
		return Progressing, kube.OutdatedStatus
	}
	message := cmp.Or(workloadObject{object}.text("status.message"), kube.Condition(object, "Ready").Message)
	if r.failed != nil {
		hasFailed, err := r.failed.Holds(object.Object)
		if err != nil && !errors.Is(err, predicate.ErrMissing) {
			return HealthUnknown, fmt.Sprintf("%s cannot be evaluated: %v", r.failed, err)
		}
		if hasFailed {
			return Failed, printable.Join("; ", "has failed, since "+r.failed.String(), message)
		}
	}
	isHealthy, err := r.healthy.Holds(object.Object)
	switch {
	case isHealthy:
		return Healthy, ""
	case errors.Is(err, predicate.ErrMissing):
		return Progressing, printable.Join("; ", fmt.Sprintf("waiting for %s (%v)", r.healthy, err), message)
	case err != nil:
		return HealthUnknown, fmt.Sprintf("%s cannot be evaluated: %v", r.healthy, err)
	}
	return Progressing, printable.Join("; ", "waiting for "+r.healthy.String(), message)
}
