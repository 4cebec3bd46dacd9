package inspect_test

import (
	"testing"

	"fleetdeck/internal/app/inspect"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/fields"
)

func TestAHelmRecordThatKubectlRestoredIsMaskedInItsCopyToo(t *testing.T) {
	const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"
	record := map[string]any{
		"apiVersion": "v1",
		"kind":       "ConfigMap",
		"metadata": map[string]any{
			"name":        "sh.helm.release.v1.db.v1",
			"labels":      map[string]any{"owner": "helm"},
			"annotations": map[string]any{lastApplied: `{"data":{"release":"H4sIAAAAmarkerAAAA"},"kind":"ConfigMap"}`},
		},
		"data": map[string]any{"release": "H4sIAAAAsupersededAAAA"},
	}
	shown := fields.YAML(inspect.CoverOf(record).Mask(record))
	Check(t, Contains(shown, lastApplied+": (hidden)", "release: (hidden)", "owner: helm"))
}
