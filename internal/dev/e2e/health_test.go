package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
)

func countPodLists(count *atomic.Int32) sandbox.Interceptor {
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/pods") {
			count.Add(1)
		}
		server.ServeHTTP(w, r)
	}
}

func TestWorkloadsSayWhatIsWrongWithTheirPods(t *testing.T) {
	o := newOperatorWithControllers(t, "eu", "us")
	us := WithControllers(t, "us")
	o.first.Apply("test", o.In(Deployment("web", CrashingImage)+o.Holdable(Deployment("held", "web:1"))))
	us.Apply("test", o.In(Deployment("web", "web:1")))
	us.Await(o.Deployment("web"), "status.availableReplicas", "2")
	list := []string{"workloads", "-n", string(o.Space)}
	Eventually(t, func() error {
		return Contains(o.run(0, list...).stdout, "failed", "eu: 2 pods in CrashLoopBackOff\n", "  2 pods Unschedulable\n")
	})

	var podLists atomic.Int32
	o.setContexts(o.first.Context(), us.Through(countPodLists(&podLists)))
	o.run(0, append(list, "-o", "json")...).compact().prints(
		`"health":"failed","reason":"2 pods in CrashLoopBackOff"`,
		`"health":"progressing","reason":"2 pods Unschedulable"`,
		`"health":"healthy","reason":""`)
	Check(t, Equal(podLists.Load(), "0")) // a healthy member costs no more than its workloads

	deck := o.dashboard("-n", string(o.Space)).Press("4").WaitFor("2 pods in CrashLoopBackOff", "2 pods Unschedulable")
	o.first.ReleasePods(o.Space)
	deck.WaitFor("2/2", "✓ healthy")
	o.first.Apply("test", o.In(Deployment("web", "web:1")))
	deck.WaitFor("4/4")
	Eventually(t, func() error { return Lacks(deck.Screen(), "CrashLoopBackOff", "Unschedulable") })
}

func TestThePodsOfManyWorkloadsAreListedTogetherAndStayText(t *testing.T) {
	o := newOperatorWithControllers(t, "eu")
	const count = 6
	for i := range count {
		o.first.Apply("test", o.In(o.Holdable(Job(fmt.Sprint("j", i), "j"))))
	}
	list := []string{"workloads", "-n", string(o.Space)}
	Eventually(t, func() error {
		return Equal(strings.Count(o.run(0, list...).stdout, "1 pod Unschedulable"), fmt.Sprint(count))
	})
	const status = `{"status":{"containerStatuses":[{"name":"j0",
		"state":{"waiting":{"reason":"ErrImagePull","message":"\u001b]0;title\u0007"}}}]}}`
	pod := o.Core("pods", o.first.Names(o.Pods())[0])
	Check(t, o.first.Patch(t.Context(), "kubelet", pod+"/status", types.MergePatchType, status))
	Eventually(t, func() error { return Contains(o.run(0, list...).stdout, "1 pod in ErrImagePull") })

	var podLists atomic.Int32
	o.setContexts(o.first.Through(countPodLists(&podLists)))
	o.run(0, list...)
	Check(t, Equal(podLists.Load(), "1"))

	deck := o.dashboard("-n", string(o.Space)).Press("4").WaitFor(`1 pod in ErrImagePull: \x1b]0;title`)
	Check(t, Lacks(deck.Raw(), "\x1b]0;title"))
}

func TestAHealthRuleOfTheSettingsJudgesGatesAndWorkloads(t *testing.T) {
	o := newOperator(t, "eu")
	group := Unique() + ".example"
	widget := func(size int) string { return Widget(group+"/v1", "w", size) }
	o.first.Apply("test", CRD(group))
	Eventually(t, func() error { return Contains(o.run(0, "kinds", group).stdout, "served") })
	saveRule := func(failed string) {
		o.save("fleetdeck.yaml",
			fmt.Sprintf("health: [{apiVersion: %s/v1, kind: Widget, healthy: spec.size == 1, failed: %s}]\n", group, failed),
			fmt.Sprintf("workloads: [{apiVersion: %s/v1, kind: Widget, desired: spec.size, ready: spec.size}]\n", group),
			"waves: [{name: all}]\nbundles:\n", o.bundleEntry("shop", "match: '*'"))
	}
	saveRule("spec.size == 2")
	o.save("shop/a.yaml", widget(1)).run(0, "apply", "--yes", "-o", "json").compact().prints(`"errors":[],"notices":[]`)
	o.save("shop/a.yaml", widget(2)).run(2, "apply", "--yes").complains("halted at eu", "has failed, since spec.size == 2")
	o.run(0, "workloads", "-n", string(o.Space)).prints("failed", "has failed, since spec.size == 2")

	deck := o.dashboard("-n", string(o.Space)).Press("4").WaitFor("since spec.size == 2")
	saveRule("spec.size > 1")
	deck.WaitFor("since spec.size > 1")
	o.save("shop/a.yaml", widget(3))
	deck.Press("3").WaitFor("Changes 1]", "+   size: 3")
	deck.Press("A").Confirm().WaitFor("halted at eu", "since spec.size > 1")
}

func TestARunNotesAClaimThatWaitsForItsFirstConsumer(t *testing.T) {
	o := newOperator(t, "eu")
	o.first.Apply("test", fmt.Sprintf(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %s},
  provisioner: none.example/none, volumeBindingMode: WaitForFirstConsumer}`, o.Space))
	o.save("claim.yaml", fmt.Sprintf(`---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: backup}
spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`, o.Space))
	o.run(0, "apply", "--yes", "--all", "--wait", "-f", "claim.yaml").
		complains("note: eu: PersistentVolumeClaim", "first consumer")
}
