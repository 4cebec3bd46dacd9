package discovery_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/internal/base/yamldoc"
	. "fleetdeck/internal/dev/testbed"
)

func TestAccessors(t *testing.T) {
	registry := discovery.NewRegistry()
	shard, err := discovery.Paths{Desired: "spec.size", Ready: "status.ready", Images: "spec.parts[*].image"}.Accessor()
	Check(t, err)
	registry.Register(schema.FromAPIVersionAndKind("example.com/v1", "Shard"), shard)
	const pods = "template: {spec: {containers: [{image: b}], initContainers: [{image: a}]}}"
	const allReady = "readyReplicas: 2, updatedReplicas: 2, availableReplicas: 2"
	const kusion = "apps.kusionstack.io/v1alpha1 "
	const argo = "argoproj.io/v1alpha1 Rollout"
	for _, c := range []struct{ kind, spec, status, want string }{
		{"apps/v1 Deployment", "replicas: 2, " + pods, "observedGeneration: 5, replicas: 2, " + allReady, "2 2 2 [a b] healthy"},
		{"apps/v1 Deployment", "replicas: 2", "observedGeneration: 4, replicas: 2, " + allReady, "2 2 2 [] progressing"},
		{"apps/v1 Deployment", "replicas: 2", "observedGeneration: 5, replicas: 3, " + allReady, "2 2 2 [] progressing"},
		{
			"apps/v1 Deployment", "",
			"observedGeneration: 5, conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]",
			"1 0 0 [] failed",
		},
		{
			"apps/v1 Deployment", "",
			"observedGeneration: 4, conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]",
			"1 0 0 [] progressing",
		},
		{
			"apps/v1 StatefulSet", "replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}",
			"observedGeneration: 5, readyReplicas: 3, updatedReplicas: 1",
			"3 3 1 [] healthy",
		},
		{
			"apps/v1 StatefulSet", "replicas: 3",
			"observedGeneration: 5, readyReplicas: 3, updatedReplicas: 1",
			"3 3 1 [] progressing",
		},
		{
			"apps/v1 DaemonSet", pods,
			"observedGeneration: 5, desiredNumberScheduled: 4, numberReady: 3, updatedNumberScheduled: 4",
			"4 3 4 [a b] progressing",
		},
		{"batch/v1 Job", pods, "active: 1", "1 0 0 [a b] progressing"},
		{"batch/v1 Job", "", "succeeded: 1, conditions: [{type: Complete, status: 'True'}]", "1 1 1 [] healthy"},
		{"batch/v1 Job", "", "conditions: [{type: Failed, status: 'True'}]", "1 0 0 [] failed"},
		{"batch/v1 CronJob", "jobTemplate: {spec: {" + pods + "}}", "", "0 0 0 [a b] healthy"},
		{kusion + "CollaSet", "replicas: 2, " + pods, "observedGeneration: 5, " + allReady, "2 2 2 [a b] healthy"},
		{kusion + "CollaSet", "", "observedGeneration: 5", "0 0 0 [] healthy"},
		{argo, "replicas: 2, " + pods, "observedGeneration: '5', phase: Healthy, " + allReady, "2 2 2 [a b] healthy"},
		{argo, "replicas: 2", "observedGeneration: '4', phase: Healthy, " + allReady, "2 2 2 [] progressing"},
		{argo, "", "", "1 0 0 [] progressing"},
		{argo, "", "observedGeneration: '5', phase: Degraded", "1 0 0 [] failed"},
		{argo, "replicas: 2", "observedGeneration: '5', phase: Paused, " + allReady, "2 2 2 [] progressing"},
		{
			argo, "replicas: 2",
			"observedGeneration: '5', stableRS: a, currentPodHash: a, replicas: 2, " + allReady,
			"2 2 2 [] healthy",
		},
		{
			argo, "workloadRef: {name: web}",
			"observedGeneration: '5', workloadObservedGeneration: '1', phase: Healthy",
			"1 0 0 [] progressing",
		},
		{
			kusion + "PodDecoration", "template: {containers: [{image: c}]}",
			"observedGeneration: 5, matchedPods: 3, updatedPods: 3, updatedReadyPods: 2",
			"3 2 3 [c] progressing",
		},
		{"example.com/v1 Shard", "size: 2, parts: [{image: s}]", "ready: 2", "2 2 2 [s] healthy"},
		{"example.com/v1 Shard", "size: 2", "ready: 2, observedGeneration: 4", "2 2 2 [] progressing"},
		{"example.com/v1 Shard", "", "", "0 0 0 [] unknown"},
	} {
		apiVersion, kind, _ := strings.Cut(c.kind, " ")
		accessor, err := registry.Get(schema.FromAPIVersionAndKind(apiVersion, kind), nil)
		Check(t, err)
		text := fmt.Appendf(nil, "{metadata: {generation: 5}, spec: {%s}, status: {%s}}", c.spec, c.status)
		for document, fault := range yamldoc.Parse("", text) {
			Check(t, Equal(fault, "<nil>"))
			w := accessor.Read(&unstructured.Unstructured{Object: document.Value.(map[string]any)})
			if err := Equal(fmt.Sprint(w.Desired, w.Ready, w.Updated, w.Images, " ", w.Health), c.want); err != nil {
				t.Errorf("%v: %v", c, err)
			}
		}
	}
}
