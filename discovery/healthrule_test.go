package discovery_test

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/internal/base/yamldoc"
	. "fleetdeck/internal/dev/testbed"
)

func TestHealthRules(t *testing.T) {
	const (
		isUp    = "status.phase == 'Up'"
		isLost  = "status.phase == 'Lost'"
		isReady = "status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')"
		ready   = "status: {conditions: [{type: Ready, status: 'True', observedGeneration: %d}]}"
		tenfold = "[0,1,2,3,4,5,6,7,8,9].all(x, %s)"
	)
	endless := "true"
	for range 8 {
		endless = fmt.Sprintf(tenfold, endless)
	}
	for _, test := range []struct{ healthy, failed, object, want string }{
		{isUp, isLost, "status: {phase: Up}", "healthy: "},
		{isUp, isLost, "status: {phase: New, message: booting}", "progressing: waiting for " + isUp + "; booting"},
		{isUp, isLost, "status: {phase: Lost}", "failed: has failed, since " + isLost},
		{isUp, isLost, "", "progressing: waiting for " + isUp + " (a field is missing: phase)"},
		{isUp, "status.errors > 0", "status: {phase: Up}", "healthy: "},
		{isUp, "status.errors > 0", "status: {phase: Up, errors: 1}", "failed: "},
		{isUp, isLost, "status: {phase: Up, observedGeneration: 4}", "progressing: its controller has not seen"},
		{isUp, isLost, "status: {phase: Lost, observedGeneration: '4'}", "progressing: its controller has not seen"},
		{isUp, isLost, "status: {phase: Up, observedGeneration: 6b7c}", "healthy: "},
		{isReady, "", fmt.Sprintf(ready, 5), "healthy: "},
		{isReady, "", fmt.Sprintf(ready, 4), "progressing: its controller has not seen"},
		{"status.conditions[0].status == 'True'", "", "status: {conditions: []}", "progressing: waiting for"},
		{"!has(status.error)", "", "", "healthy: "},
		{"status.?ready.orValue(0) >= spec.size", "", "spec: {size: 0.0}", "healthy: "},
		{"self.report.ok && metadata.generation == 5", "", "report: {ok: true}", "healthy: "},
		{"status.phase", "", "status: {phase: Up}", "unknown: status.phase cannot be evaluated: it must be true or false"},
		{isUp, "status.phase > 1", "status: {phase: Up}", "unknown: status.phase > 1 cannot be evaluated"},
		{endless, "", "", "cost limit exceeded"},
	} {
		rule, err := discovery.NewHealthRule(test.healthy, test.failed)
		Check(t, err)
		for document, fault := range yamldoc.Parse("", []byte("{metadata: {generation: 5}, "+test.object+"}")) {
			Check(t, Equal(fault, "<nil>"))
			health, reason := rule.Judge(&unstructured.Unstructured{Object: document.Value.(map[string]any)})
			if err := Contains(fmt.Sprint(health, ": ", reason), test.want); err != nil {
				t.Errorf("%v: %v", test, err)
			}
		}
	}
}

func TestARuleHoldsForTheVersionsOfItsKindThatHaveNone(t *testing.T) {
	rules := map[schema.GroupVersionKind]*discovery.HealthRule{}
	for _, version := range []string{"v1", "v2"} {
		rule, err := discovery.NewHealthRule("spec."+version, "")
		Check(t, err)
		rules[schema.GroupVersionKind{Group: "example.com", Version: version, Kind: "Database"}] = rule
	}
	registry := discovery.NewRegistry()
	registry.SetHealthRules(rules)
	for version, want := range map[string]string{"v1": "spec.v1", "v2": "spec.v2", "v3": "spec.v1"} {
		healthy, _ := registry.HealthRule(schema.FromAPIVersionAndKind("example.com/"+version, "Database")).Expressions()
		Check(t, Equal(healthy, want))
	}
	Check(t, Equal(registry.HealthRule(schema.FromAPIVersionAndKind("other.example/v1", "Database")), "<nil>"))
}
