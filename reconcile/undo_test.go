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

// countRevisions counts the Secrets that hold revisions on the first cluster.
func countRevisions(r *rig) int {
	page, err := r.first.Client.ListMetadata(r.t.Context(), r.Core("secrets", ""), kube.Labelled("fleetdeck/state=revision"))
	Check(r.t, err)
	return len(page.Items)
}

func TestUndoRevertsDeletesAndBringsBack(t *testing.T) {
	r := newRig(t, "eu", "old").named()
	r.options.Allow = reconcile.AllowReplace
	a := withEnv("web:1", "A", "B") + Secret("s", "a: one, b: two") + service("") + ConfigMap("pruned", "1") + statefulSet
	r.converge(a)
	b := r.converge(withEnv("web:2", "B", "C"), Secret("s", "a: three, c: four"), ConfigMap("created", "1"),
		strings.Replace(statefulSet, "serviceName: db", "serviceName: b", 1))
	plan := r.undo(b).
		is("delete ConfigMap created [eu old]", "create ConfigMap pruned [eu old]", "update Deployment web [eu old]",
			"update Secret s [eu old]", "create Service web [eu old]", "replace StatefulSet db [eu old]")
	Check(t, Lacks(details(plan.Plan), "b25l", "dGhyZWU"))
	undone := plan.apply()
	r.save(a).plan().is()
	r.first.Expect(r.Core("secrets", "s"), "data", "map[a:b25l b:dHdv]")
	r.undo(b).is()

	r.undo(undone).apply()
	r.first.Expect(r.Deployment("web"), Image, "web:2")
}

func TestUndoReleasesWhatWasAdopted(t *testing.T) {
	r := newRig(t, "eu").named()
	r.first.Apply("helm", r.In(Annotated(ConfigMap("helm", "theirs"), "meta.helm.sh/release-name", "x")))
	r.kubectl(withEnv("web:1", "A", "B"), "apply", "-f", "-")
	r.options.Allow = reconcile.AllowAdopt
	run := r.converge(ConfigMap("helm", "ours"), withEnv("web:2", "A"))
	r.options.Allow = 0
	r.undo(run).is("update ConfigMap helm [eu]", "update Deployment web [eu]").says("released, not deleted").apply()
	r.first.Expect(r.ConfigMap("helm"), "data.value", "theirs")
	r.first.Expect(r.ConfigMap("helm"), "metadata.labels", Missing)
	r.first.Expect(r.Deployment("web"), envField, "[map[name:A value:x] map[name:B value:x]]")
	r.first.Expect(r.inventoryPath(), "kind", Missing)
	r.plan().says("belongs to Helm release x")
}

func TestUndoHandsAnObjectBackToItsEarlierBundle(t *testing.T) {
	r := newRig(t, "eu").named()
	second := r.secondBundle()
	r.saveTo(second, ConfigMap("second", "1")).converge(keep, ConfigMap("moving", "1"))
	uid := r.first.Field(r.ConfigMap("moving"), "metadata.uid")
	run := r.saveTo(second, ConfigMap("second", "1"), ConfigMap("moving", "2")).converge(ConfigMap("keep", "2"))
	r.undo(run).is("update ConfigMap keep [eu]", "update ConfigMap moving [eu]").apply()
	r.first.Expect(r.ConfigMap("moving"), "metadata.labels", "map[fleetdeck/bundle:"+r.bundle.Name+"]")
	r.first.Expect(r.ConfigMap("moving"), "data.value", "1")
	r.saveTo(second, ConfigMap("second", "1")).converge(keep, ConfigMap("moving", "1"))
	r.first.Expect(r.ConfigMap("moving"), "metadata.uid", uid)
	r.save(keep).plan().is("delete ConfigMap moving [eu]").says("has left the manifests")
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
	Check(t, Equal(countRevisions(r) > 2, "true"))
	r.undo(run).apply()
	r.save(a).plan().is()

	for i := range 11 {
		r.save(ConfigMap("keep", fmt.Sprint(i))).plan().apply()
	}
	Check(t, Equal(countRevisions(r), "10"))
	_, err := r.engine().Undo(t.Context(), oldest.Run, nil)
	Check(t, Contains(err, "older than the last 10"))
}
