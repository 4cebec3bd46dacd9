package diff

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

func workloadFrom(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	encoded, err := yaml.YAMLToJSON([]byte("{apiVersion: apps/v1, kind: StatefulSet, " + text + "}"))
	if err != nil {
		t.Fatal(err)
	}
	live, err := kube.Decode(encoded)
	if err != nil {
		t.Fatal(err)
	}
	return live
}

// checkNotice wants no notice for an empty part.
func checkNotice(t *testing.T, input, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) || part == "" && got != "" {
		t.Errorf("%s: got %q, want %q", input, got, part)
	}
}

func TestWhyPodsStayInARestart(t *testing.T) {
	for text, want := range map[string]string{
		"spec: {}":            "",
		"spec: {replicas: 0}": "no pod to restart",
		"spec: {updateStrategy: {type: OnDelete}}":                                           "until you delete it",
		"spec: {updateStrategy: {rollingUpdate: {partition: 2}}}":                            "partition of 2",
		"spec: {replicas: 2, podManagementPolicy: OrderedReady}, status: {readyReplicas: 1}": "while one is not ready",
		"spec: {replicas: 2, podManagementPolicy: OrderedReady}, status: {readyReplicas: 2}": "",
		"spec: {replicas: 2, podManagementPolicy: Parallel}, status: {readyReplicas: 1}":     "",
	} {
		checkNotice(t, text, whyPodsStay(workloadFrom(t, text)), want)
	}
}

func TestWhichControllerTakesAScaleBack(t *testing.T) {
	const flux = "labels: {kustomize.toolkit.fluxcd.io/name: shop}"
	const helm = "annotations: {meta.helm.sh/release-name: shop}, managedFields: "
	for metadata, want := range map[string]string{
		"name: db": "",
		"ownerReferences: [{kind: Kafka, name: main, controller: true}]": "Kafka main owns it",
		"ownerReferences: [{kind: Kafka, name: main}]":                   "",
		"labels: {argocd.argoproj.io/instance: shop}":                    "Argo CD application shop manages it",
		helm + "[{manager: helm, operation: Update}]":                    "Helm release shop takes the scale back",
		helm + "[{manager: helm, operation: Apply}]":                     "Helm release shop fails with a conflict",
		flux: "Flux Kustomization shop manages it",
		flux + ", managedFields: [{manager: fleetdeck}]":                                  "",
		flux + ", managedFields: [{manager: fleetdeck}, {manager: kustomize-controller}]": "Flux Kustomization shop",
	} {
		checkNotice(t, metadata, controllerTakingScaleBack(workloadFrom(t, "metadata: {"+metadata+"}")), want)
	}
}

func TestKEDAMayScaleUpFromZero(t *testing.T) {
	const owned = "metadata: {ownerReferences: [{kind: ScaledObject, name: web, controller: true}]}, spec: {minReplicas: 1}"
	checkNotice(t, owned, describeAutoscaler(workloadFrom(t, owned), 0), "ScaledObject web, may scale it up again")
}

func TestARolloutIsRestartedThroughItsOwnFieldInWholeSeconds(t *testing.T) {
	wanted := &desired.Object{Restart: &desired.Restart{At: time.Date(2027, 1, 2, 3, 4, 5, 678e6, time.UTC)}}
	wanted.Key = object.Key{Group: object.RolloutKind.Group, Kind: object.RolloutKind.Kind}
	restart, obstacle := restartOf(wanted, map[string]any{})
	if got := obstacle + restart.Path.String() + " " + restart.Time; got != "spec.restartAt 2027-01-02T03:04:05Z" {
		t.Errorf("got %q", got)
	}
}
