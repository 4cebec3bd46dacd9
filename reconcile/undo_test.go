package reconcile_test

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile"
)

func (r *rig) undo(run *reconcile.Progress) shown {
	r.t.Helper()
	engine := r.engine()
	plan, err := engine.Undo(r.t.Context(), run.Run, nil)
	Check(r.t, err)
	return shown{plan, r, engine}
}

func (r *rig) revisions() int {
	page, err := r.eu.Client.ListMetadata(r.t.Context(), r.Core("secrets", ""), kube.Labelled("fleetdeck/state=revision"))
	Check(r.t, err)
	return len(page.Items)
}

func TestUndoRevertsDeletesAndBringsBack(t *testing.T) {
	r := newRig(t, "eu", "old").named()
	r.options.Allow = reconcile.AllowReplace
	a := withEnv("web:1", "A", "B") + Secret("s", "a: one, b: two") + service("") + ConfigMap("pruned", "1") + statefulSet
	r.converge(a)
	b := r.converge(withEnv("web:2", "B", "C"), Secret("s", "a: three, c: four"), ConfigMap("created", "1"), strings.Replace(statefulSet, "serviceName: db", "serviceName: b", 1))
	plan := r.undo(b).is("delete ConfigMap created [eu old]", "create ConfigMap pruned [eu old]", "update Deployment web [eu old]",
		"update Secret s [eu old]", "create Service web [eu old]", "replace StatefulSet db [eu old]")
	Check(t, Lacks(details(plan.Plan), "b25l", "dGhyZWU"))
	undone := plan.apply()
	r.save(a).plan().is()
	r.eu.Expect(r.Core("secrets", "s"), "data", "map[a:b25l b:dHdv]")
	r.undo(b).is()

	r.undo(undone).apply()
	r.eu.Expect(r.Deployment("web"), Image, "web:2")
}

func TestUndoReleasesWhatWasAdopted(t *testing.T) {
	r := newRig(t, "eu").named()
	r.eu.Apply("helm", r.In(Annotated(ConfigMap("helm", "theirs"), "meta.helm.sh/release-name", "x")))
	r.kubectl(withEnv("web:1", "A", "B"), "apply", "-f", "-")
	r.options.Allow = reconcile.AllowAdopt
	run := r.converge(ConfigMap("helm", "ours"), withEnv("web:2", "A"))
	r.options.Allow = 0
	r.undo(run).is("update ConfigMap helm [eu]", "update Deployment web [eu]").says("released, not deleted").apply()
	r.eu.Expect(r.ConfigMap("helm"), "data.value", "theirs")
	r.eu.Expect(r.ConfigMap("helm"), "metadata.labels", Missing)
	r.eu.Expect(r.Deployment("web"), env, "[map[name:A value:x] map[name:B value:x]]")
	r.eu.Expect(r.inventory(), "kind", Missing)
	r.plan().says("belongs to Helm release x")
}

func TestUndoHandsAnObjectBackToItsEarlierBundle(t *testing.T) {
	r := newRig(t, "eu").named()
	second := r.secondBundle()
	r.saveTo(second, ConfigMap("second", "1")).converge(keep, ConfigMap("moving", "1"))
	uid := r.eu.Field(r.ConfigMap("moving"), "metadata.uid")
	run := r.saveTo(second, ConfigMap("second", "1"), ConfigMap("moving", "2")).converge(ConfigMap("keep", "2"))
	r.undo(run).is("update ConfigMap keep [eu]", "update ConfigMap moving [eu]").apply()
	r.eu.Expect(r.ConfigMap("moving"), "metadata.labels", "map[fleetdeck/bundle:"+r.bundle.Name+"]")
	r.eu.Expect(r.ConfigMap("moving"), "data.value", "1")
	r.saveTo(second, ConfigMap("second", "1")).converge(keep, ConfigMap("moving", "1"))
	r.eu.Expect(r.ConfigMap("moving"), "metadata.uid", uid)
	r.save(keep).plan().is("delete ConfigMap moving [eu]").says("has left the manifests")
}

func TestUndoSaysWhatIsLostAndWhatCameLater(t *testing.T) {
	r := newRig(t, "eu").named()
	r.options.Allow = reconcile.AllowCascade
	r.converge(keep, `---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	r.eu.Edit("controller", r.Core("persistentvolumeclaims", "data"), `{"metadata":{"finalizers":null}}`)
	first := r.converge(ConfigMap("keep", "2"))
	later := r.converge(ConfigMap("keep", "3"))
	r.undo(first).says("a later run has touched it too", later.Run, "cannot be brought back")
}

func TestTenRevisionsAreKeptHoweverLarge(t *testing.T) {
	r := newRig(t, "eu").named()
	large := func() (text string) {
		for i := range 3 {
			noise := make([]byte, 500<<10)
			_, _ = rand.Read(noise)
			text += ConfigMap(fmt.Sprint("large-", i), base64.StdEncoding.EncodeToString(noise))
		}
		return text
	}
	a := large()
	oldest := r.save(a).plan().apply()
	run := r.save(keep).plan().apply()
	Check(t, Equal(r.revisions() > 2, "true"))
	r.undo(run).apply()
	r.save(a).plan().is()

	for i := range 11 {
		r.save(ConfigMap("keep", fmt.Sprint(i))).plan().apply()
	}
	Check(t, Equal(r.revisions(), "10"))
	_, err := r.engine().Undo(t.Context(), oldest.Run, nil)
	Check(t, Contains(err, "older than the last 10"))
}

func (r *rig) resume(content []byte) shown {
	r.t.Helper()
	saved, err := reconcile.ReadPlan(content)
	Check(r.t, err)
	engine := r.engine()
	plan, err := engine.Resume(r.t.Context(), saved)
	Check(r.t, err)
	return shown{plan, r, engine}
}

func (s shown) saved() []byte {
	content, err := s.Save()
	Check(s.rig.t, err)
	return content
}

func TestASavedPlanDoesExactlyThatOrIsStale(t *testing.T) {
	r := newRig(t, "eu", "us").named()
	r.converge(ConfigMap("a", "1"), ConfigMap("gone", "1"), Secret("s", "k: one"), Deployment("web", "web:1"))
	group, inner := Unique()+".example", Space(Unique())
	secrets := Secret("s", "k: two") + Secret("new", "k: three")
	content := r.save(ConfigMap("a", "2"), secrets, Deployment("web", "web:2"), CRD(group), Namespace(string(inner)), inner.In(Widget(group+"/v1", "w", 1))).plan().saved()
	Check(t, Lacks(string(content), "b25l", "dHdv", "dGhyZWU", Sandbox(t).Token("admin"), r.eu.Field("/api/v1/namespaces/kube-system", "metadata.uid")))

	r.save(Secret("s", "k: other"), Secret("new", "k: three"))
	r.resume(content).says("stale: the Secrets in the manifests are not those that were planned")
	r.save(ConfigMap("a", "edited since"), secrets)
	r.report("eu", 1)
	Get(t, "us").Edit("other", r.ConfigMap("a"), `{"metadata":{"labels":{"x":"y"}}}`)
	Check(t, Contains(outcomes(r.resume(content).run(approveAll)), "eu a done, eu gone done, eu web done, eu new done, eu s done", "eu w done", "us a stale, us gone skipped, us web done"))
	r.eu.Expect(r.ConfigMap("a"), "data.value", "2")
	r.eu.Expect(r.Core("secrets", "s"), "data.k", "dHdv")
	Check(t, Lacks(outcomes(r.resume(content).run(approveAll)), "done"))
}

func TestASavedPlanRefusesAnotherClusterAndANewerFormat(t *testing.T) {
	r := newRig(t, "eu", "us")
	r.contexts = r.contexts[:1]
	content := r.save(keep).plan().saved()
	r.contexts[0].Address = Get(t, "us").Address
	r.resume(content).is("error eu: is refused: this name leads to another cluster than the one that was planned")
	for text, complaint := range map[string]string{
		strings.Replace(string(content), `"version": 1`, `"version": 2`, 1): "newer fleetdeck", string(content[:len(content)/2]): "not a whole plan", keep: "not a whole plan",
	} {
		_, err := reconcile.ReadPlan([]byte(text))
		Check(t, Contains(err, complaint))
	}
}
