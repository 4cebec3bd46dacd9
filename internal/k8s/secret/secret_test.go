package secret_test

import (
	"testing"

	"sigs.k8s.io/yaml"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/secret"
)

func object(t *testing.T, text string) map[string]any {
	t.Helper()
	var decoded map[string]any
	Check(t, yaml.Unmarshal([]byte(text), &decoded))
	return decoded
}

func TestWhatCountsAsASecret(t *testing.T) {
	for text, want := range map[string]string{
		"{apiVersion: v1, kind: Secret}":                                 "true",
		"{apiVersion: core/v1, kind: secret}":                            "true",
		"{apiVersion: v1, kind: Secrets, data: {a: b}}":                  "true",
		"{apiVersion: v1, kind: ConfigMap, stringData: {a: b}}":          "true",
		"{apiVersion: v1, kind: ConfigMap, data: {a: b}}":                "false",
		"{apiVersion: apps/v1, kind: ControllerRevision, data: {a: b}}":  "false",
		"{apiVersion: vault.example/v1, kind: Secret, spec: {path: db}}": "false",
	} {
		Check(t, Equal(secret.Is(object(t, text)), want))
	}
}

func TestMaskHidesValuesWhereverTheyHaveLanded(t *testing.T) {
	for text, want := range map[string]string{
		"{kind: Secret, type: Opaque, data: {a: x}}":           "map[data:map[a:(hidden)] kind:Secret type:Opaque]",
		"{kind: Secret, stringdata: {a: x}}":                   "map[kind:Secret stringdata:map[a:(hidden)]]",
		"{kind: Secret, stringData: {'a:x'}}":                  "map[kind:Secret stringData:map[(hidden):(hidden)]]",
		"{kind: Secret, metadata: {name: s, stringData: [x]}}": "map[kind:Secret metadata:map[name:s stringData:(hidden)]]",
		"{kind: Secret, metadata: {labels: {c: {d: x}}}}":      "map[kind:Secret metadata:map[labels:map[c:map[d:(hidden)]]]]",
		"{kind: Secret, metadata: {labels: {a: b}}}":           "map[kind:Secret metadata:map[labels:map[a:b]]]",
	} {
		Check(t, Equal(secret.Mask(object(t, text)), want))
	}
}
