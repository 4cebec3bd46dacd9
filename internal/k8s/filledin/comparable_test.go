package filledin

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"fleetdeck/internal/k8s/kube"
)

func decode(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	asJSON, err := yaml.YAMLToJSON([]byte("{" + text + "}"))
	if err != nil {
		t.Fatal(err)
	}
	object, err := kube.Decode(asJSON)
	if err != nil {
		t.Fatal(err)
	}
	return object
}

func TestComparableKeepsWhatSomeoneChose(t *testing.T) {
	const holdsVolume = `fieldsV1: {"f:spec": {"f:volumeName": {}}}`
	for name, test := range map[string]struct{ apiVersion, live, want string }{
		"a volume that a controller bound": {
			"v1",
			"kind: PersistentVolumeClaim, spec: {volumeName: a}, " +
				"metadata: {managedFields: [{manager: kube-controller-manager, " + holdsVolume + "}]}",
			"kind: PersistentVolumeClaim, spec: {}",
		},
		"a volume that a manifest names": {
			"v1",
			"kind: PersistentVolumeClaim, spec: {volumeName: a}, " +
				"metadata: {managedFields: [{manager: helm, " + holdsVolume + "}]}",
			"kind: PersistentVolumeClaim, spec: {volumeName: a}",
		},
		"an issued token beside a listed Secret": {
			"v1",
			"kind: ServiceAccount, metadata: {name: web}, secrets: [{name: web-token-x7k2q}, {name: web-token-admin}]",
			"kind: ServiceAccount, metadata: {name: web}, secrets: [{name: web-token-admin}]",
		},
		"only an issued token": {
			"v1",
			"kind: ServiceAccount, metadata: {name: web}, secrets: [{name: web-token-x7k2q}]",
			"kind: ServiceAccount, metadata: {name: web}",
		},
		"finalizers": {
			"v1",
			"kind: Service, metadata: {finalizers: [b.example/x, service.kubernetes.io/load-balancer-cleanup, a.example/x]}",
			"kind: Service, metadata: {finalizers: [a.example/x, b.example/x]}",
		},
		"an empty selector": {
			"networking.k8s.io/v1",
			"kind: NetworkPolicy, spec: {ingress: [{from: [{namespaceSelector: {}}]}], egress: null}",
			"kind: NetworkPolicy, spec: {ingress: [{from: [{namespaceSelector: {}}]}]}",
		},
		"a policy that is not the default": {
			"apps/v1",
			"kind: StatefulSet, spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}",
			"kind: StatefulSet, spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Retain}}",
		},
		"a host port off the host's network": {
			"v1",
			"kind: Pod, spec: {containers: [{name: a, ports: [{containerPort: 80, hostPort: 80}]}]}",
			"kind: Pod, spec: {containers: [{name: a, ports: [{containerPort: 80, hostPort: 80}]}]}",
		},
		"a placeholder for a CA": {
			"apiregistration.k8s.io/v1",
			`kind: APIService, spec: {caBundle: Cg==}, metadata: {managedFields: [{manager: kubectl, fieldsV1: {"f:spec": {}}}]}`,
			"kind: APIService, spec: {}",
		},
		"a null in a custom resource": {
			"a.example/v1",
			"kind: Release, spec: {values: {probe: null}, template: {metadata: {creationTimestamp: null}}}",
			"kind: Release, spec: {values: {probe: (null)}, template: {}}",
		},
		"an object that is being deleted": {
			"v1",
			`kind: Namespace, metadata: {name: a, deletionTimestamp: "2026-01-01T00:00:00Z"}`,
			"kind: Namespace, metadata: {name: a, deletionTimestamp: (being deleted)}",
		},
		"a host port that is not the container's": {
			"a.example/v1",
			"kind: Agent, spec: {hostNetwork: true, containers: [{ports: " +
				"[{containerPort: 80, hostPort: 81}, {containerPort: 90, hostPort: 90}]}]}",
			"kind: Agent, spec: {hostNetwork: true, containers: [{ports: " +
				"[{containerPort: 80, hostPort: 81}, {containerPort: 90}]}]}",
		},
		"a custom kind with the name of a built-in one": {
			"a.example/v1",
			"kind: Service, spec: {clusterIP: a}, metadata: {labels: {job-name: b}}",
			"kind: Service, spec: {clusterIP: a}, metadata: {labels: {job-name: b}}",
		},
	} {
		live := decode(t, "apiVersion: "+test.apiVersion+", "+test.live)
		before := string(kube.JSON(live.Object))
		got := string(kube.JSON(Comparable(live)))
		if want := string(kube.JSON(decode(t, test.want).Object)); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
		if after := string(kube.JSON(live.Object)); after != before {
			t.Errorf("%s: the live object was changed to %s", name, after)
		}
	}
}
