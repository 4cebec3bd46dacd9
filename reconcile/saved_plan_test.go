package reconcile_test

import (
	"strings"
	"testing"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

func TestASavedPlanDoesExactlyThatOrIsStale(t *testing.T) {
	r := newRig(t, "eu", "us").named()
	r.converge(ConfigMap("a", "1"), ConfigMap("gone", "1"), Secret("s", "k: one"), Deployment("web", "web:1"))
	group := Unique() + ".example"
	inner := Space(Unique())
	secrets := Secret("s", "k: two") + Secret("new", "k: three")
	widgetWithFoundations := CRD(group) + Namespace(string(inner)) + inner.In(Widget(group+"/v1", "w", 1))
	content := r.save(ConfigMap("a", "2"), secrets, Deployment("web", "web:2"), widgetWithFoundations).plan().saved()
	clusterIdentity := r.first.Field("/api/v1/namespaces/kube-system", "metadata.uid")
	Check(t, Lacks(string(content), "b25l", "dHdv", "dGhyZWU", Sandbox(t).Token("admin"), clusterIdentity))

	r.save(Secret("s", "k: other"), Secret("new", "k: three"))
	r.loadPlan(content).says("stale: the Secrets in the manifests are not those that were planned")
	r.save(ConfigMap("a", "edited since"), secrets)
	r.first.Edit("controller", r.Deployment("web")+"/status",
		`{"status":{"observedGeneration":1,"replicas":2,"updatedReplicas":2,"readyReplicas":1,"availableReplicas":1}}`)
	Get(t, "us").Edit("other", r.ConfigMap("a"), `{"metadata":{"labels":{"x":"y"}}}`)
	Check(t, Contains(outcomes(r.loadPlan(content).run(approveAll)),
		"eu a done, eu gone done, eu web done, eu new done, eu s done", "eu w done", "us a stale, us gone skipped, us web done"))
	r.first.Expect(r.ConfigMap("a"), "data.value", "2")
	r.first.Expect(r.Core("secrets", "s"), "data.k", "dHdv")
	Check(t, Lacks(outcomes(r.loadPlan(content).run(approveAll)), "done"))
}

func TestASavedPlanRefusesAnotherClusterAndANewerFormat(t *testing.T) {
	r := newRig(t, "eu", "us")
	r.contexts = r.contexts[:1]
	content := r.save(keep).plan().saved()
	r.contexts[0].Address = Get(t, "us").Address
	r.loadPlan(content).is("error eu: is refused: this name leads to another cluster than the one that was planned")
	for text, complaint := range map[string]string{
		strings.Replace(string(content), `"version": 1`, `"version": 4`, 1): "newer fleetdeck",
		string(content[:len(content)/2]):                                    "not a whole plan",
		keep:                                                                "not a whole plan",
	} {
		_, err := reconcile.ReadPlan([]byte(text))
		Check(t, Contains(err, complaint))
	}
}
