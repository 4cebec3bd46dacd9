package reconcile_test

import (
	"strings"
	"testing"
	"time"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

// podWithClaim runs on the node, and keeps the claim "data" in use.
const podWithClaim = `---
apiVersion: v1
kind: Pod
metadata: {name: user}
spec:
  nodeName: ` + sandbox.NodeName + `
  containers: [{name: user, image: user}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
`

func TestWhatTakesOthersWithItNeedsConsent(t *testing.T) {
	r := newRigWithControllers(t, "eu").named()
	group := Unique() + ".example"
	inner := Space(Unique())
	widget := func(name string) string { return Widget(group+"/v1", name, 1) }
	r.converge(keep, Namespace(string(inner)), CRD(group), claim("data", "5Gi"))
	r.first.Apply("other", inner.In(ConfigMap("a", "1")+widget("w"))+r.In(widget("x")+widget("z")+podWithClaim))
	// The controllers put these two into every namespace, and they count too.
	r.first.Await(inner.Core("serviceaccounts", "default"), "kind", "ServiceAccount")
	r.first.Await(inner.ConfigMap("kube-root-ca.crt"), "kind", "ConfigMap")

	plan := r.save(keep).plan().is(
		"blocked CustomResourceDefinition widgets."+group+" [eu]",
		"blocked Namespace "+string(inner)+" [eu]",
		"blocked PersistentVolumeClaim data [eu]",
	)
	for i, amount := range []string{"3 objects would go", "4 objects would go", "(5Gi) may go"} {
		Check(t, Contains(plan.Changes[i].Reason, amount, "--allow-cascade"))
	}
	Check(t, Lacks(outcomes(plan.run(approveAll)), "done"))
	progress := plan.run(reconcile.Approval{Allow: reconcile.AllowCascade})
	Check(t, Contains(progress.Results, "held up by finalizer kubernetes.io/pvc-protection"))
	r.plan().says("is already being deleted, held up by finalizer kubernetes.io/pvc-protection")
	Check(t, Contains(r.first.Field(r.inventoryPath(), "data.objects"), `"data"`))

	r.first.Delete(r.Core("pods", "user"))
	for _, path := range []string{r.Core("persistentvolumeclaims", "data"), CRDPath(group), inner.Path(), inner.ConfigMap("a")} {
		r.first.Await(path, "kind", Missing)
	}
	r.plan().is()
}

func TestThePodsOfAWorkloadGoWithItWhenItIsReplacedOrPruned(t *testing.T) {
	r := newRigWithControllers(t, "eu").named()
	r.options.Allow = reconcile.AllowReplace
	rollOut := func(manifests ...string) {
		t.Helper()
		progress := r.save(manifests...).plan().run(reconcile.Approval{Wait: true, WaitTimeout: time.Minute})
		Check(t, Equal(progress.Errors, "[]"))
		Check(t, Equal(progress.Succeeded(), "true"))
	}
	rollOut(keep, Deployment("web", "web:1"), Job("migrate", "migrate:1"))
	firstPods := r.first.Names(r.Pods())
	Check(t, Equal(len(firstPods), "3"))

	rollOut(keep, strings.ReplaceAll(Deployment("web", "web:1"), "app: web", "app: shop"), Job("migrate", "migrate:2"))
	Eventually(t, func() error { return Lacks(r.first.Names(r.Pods()), firstPods...) })
	Check(t, Equal(len(r.first.Names(r.Pods())), "3"))

	rollOut(keep)
	Eventually(t, func() error { return Equal(r.first.Names(r.Pods()), "[]") })
}

func TestUndoSaysWhatIsLostAndWhatCameLater(t *testing.T) {
	r := newRigWithControllers(t, "eu").named()
	r.options.Allow = reconcile.AllowCascade
	r.converge(keep, claim("data", "1Gi"))
	first := r.save(ConfigMap("keep", "2")).plan().apply()
	r.first.Await(r.Core("persistentvolumeclaims", "data"), "kind", Missing)
	r.plan().is()
	later := r.converge(ConfigMap("keep", "3"))
	r.undo(first).says("a later run has touched it too", later.Run, "cannot be brought back")
}

func TestTheOwnerMustBeExactlyOne(t *testing.T) {
	r := newRigWithControllers(t, "eu", "us").named()
	r.bundle.Owner = &reconcile.Owner{Kind: "Deployment", Selector: "role=agent"}
	agent := func(name string) string {
		return WithMetadata(r.In(Deployment(name, "agent")), "labels: {role: agent}")
	}
	us := r.clusters["us"]
	other := Unique()
	r.save(keep, Namespace(other), Space(other).In(ConfigMap("outside", "1")))
	r.plan().says("blocked ConfigMap keep [eu us]", "found 0 owners")
	r.first.Apply("other", agent("agent"))
	us.Apply("other", agent("agent")+agent("second"))
	r.plan().says("blocked ConfigMap keep [us]", "found 2 owners", "create ConfigMap keep [eu]")
	us.Delete(r.Deployment("second"))
	r.plan().says("create ConfigMap keep [eu us]").apply()
	r.plan().is()
	for _, c := range []Cluster{r.first, us} {
		c.Expect(r.ConfigMap("keep"), "metadata.ownerReferences[0].uid", c.Field(r.Deployment("agent"), "metadata.uid"))
		c.Expect(Space(other).ConfigMap("outside"), "metadata.ownerReferences", Missing)
		c.Expect("/api/v1/namespaces/"+other, "metadata.ownerReferences", Missing)
	}

	// The garbage collector takes what the owner owns, and nothing else.
	us.Delete(r.Deployment("agent"))
	us.Await(r.ConfigMap("keep"), "kind", Missing)
	us.Expect(Space(other).ConfigMap("outside"), "data.value", "1")
	r.first.Expect(r.ConfigMap("keep"), "data.value", "1")
}
