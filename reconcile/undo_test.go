package reconcile_test

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"fleetdeck/fleet"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile"
	"fleetdeck/reconcile/history"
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

func TestADeletedObjectComesBackWhole(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(keep, Deployment("web", "web:1"), service(""))
	r.kubectl("", "set", "image", "deployment/web", "web=web:hotfix")
	r.kubectl("", "scale", "deployment/web", "--replicas=40")
	r.kubectl("", "annotate", "deployment/web", "note=by-hand")
	address := r.first.Field(r.Core("services", "web"), "spec.clusterIP")
	r.undo(r.converge(keep)).is("create Deployment web [eu]", "create Service web [eu]").apply()
	r.first.Expect(r.Deployment("web"), Image, "web:hotfix")
	r.first.Expect(r.Deployment("web"), "spec.replicas", "40")
	r.first.Expect(r.Core("services", "web"), "spec.clusterIP", address)

	// Each field is again of whoever set it.
	plan := r.save(keep, Deployment("web", "web:1"), service("")).plan().is("update Deployment web [eu]")
	Check(t, Equal(diffOf(plan.Changes[0]), "spec.replicas: 40 -> 2 kubectl\n"+Image+`: "web:hotfix" -> "web:1" kubectl-set`))
	Check(t, Contains(diffOf(plan.HandEdits[0]), "by-hand"))
}

func TestUndoRevertsOnlyWhatTheRunChanged(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(withEnv("web:1", "A"))
	run := r.converge(withEnv("web:2", "A", "B"))
	r.kubectl("", "scale", "deployment/web", "--replicas=7")
	r.kubectl("", "set", "env", "deployment/web", "C=later")
	r.undo(run).apply()
	r.first.Expect(r.Deployment("web"), Image, "web:1")
	r.first.Expect(r.Deployment("web"), "spec.replicas", "7")
	r.first.Expect(r.Deployment("web"), envField, "[map[name:A value:x] map[name:C value:later]]")
}

func TestUndoOfANamespacesDeleteRestoresTheBundlesObjects(t *testing.T) {
	r := newRigWithControllers(t, "eu").named()
	r.options.Allow = reconcile.AllowCascade
	inner := Space(Unique())
	all := keep + Namespace(string(inner)) + inner.In(ConfigMap("a", "1")+Deployment("web", "web:1"))
	r.converge(all)
	plan := r.save(keep).plan().
		is("delete Namespace "+string(inner)+" [eu]", "delete ConfigMap a [eu]", "delete Deployment web [eu]")
	run := plan.runOnly(plan.Changes[0])
	r.first.Await(inner.Path(), "kind", Missing)
	r.undo(run).apply()
	r.save(all).plan().is()
}

func TestUndoKeepsTheProtectionOfItsRun(t *testing.T) {
	r := newRig(t, "eu").named()
	r.fleetOptions.Rules = []fleet.Rule{{Select: match(t, "eu"), Protected: true}}
	run := r.save(keep).plan().run(reconcile.Approval{Allow: reconcile.AllowProtected})
	r.fleetOptions.Rules = nil
	Check(t, Contains(r.undo(run).run(approveAll).Results, "skipped", "--allow-protected"))
	r.first.Expect(r.ConfigMap("keep"), "data.value", "1")
}

func TestUndoReadsAsOftenForManyBundlesAsForOne(t *testing.T) {
	r := newRig(t, "eu").named()
	for i := range maxBundles - 1 {
		r.secondBundle().Name += fmt.Sprint(i)
	}
	applyAll := func(value string) *reconcile.Progress {
		for i := range r.spec.Bundles {
			r.saveTo(&r.spec.Bundles[i], ConfigMap(fmt.Sprint("c", i), value))
		}
		return r.plan().apply()
	}
	applyAll("1")
	run := applyAll("2")
	later := applyAll("3")
	var lists atomic.Int32
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if strings.HasSuffix(request.URL.Path, "/secrets") {
			lists.Add(1)
		}
		server.ServeHTTP(w, request)
	})
	r.undo(run).says(later.Run)
	Check(t, Equal(lists.Load(), "3")) // the run's revisions, the heads of all, and the later revisions
}

func TestUndoTrustsOnlyTheStateNamespace(t *testing.T) {
	r := newRig(t, "eu").named()
	r.options.Journal = history.Journal(t.TempDir())
	run := r.converge(keep)
	elsewhere := string(NewSpace(r.first))
	for _, name := range r.first.Names(r.Core("secrets", "")) {
		revision := fields.Content(r.first.Object(r.Core("secrets", name)).Object)
		copied := fields.Named("metadata", "namespace").With(revision, elsewhere)
		r.first.Apply("other", string(kube.JSON(copied)))
	}
	unused := "in namespace " + elsewhere + " is not used"
	r.undo(run).is("delete ConfigMap keep [eu]").says(unused)

	r.options.Journal = ""
	_, err := r.engine().Undo(t.Context(), run.Run, nil)
	Check(t, Contains(err, elsewhere, string(r.Space), "--state-namespace"))
	r.options.StateNamespaces = map[string]string{r.bundle.Name: string(r.Space)}
	r.undo(run).is("delete ConfigMap keep [eu]").says(unused)

	for _, name := range r.first.Names(r.Core("secrets", "")) {
		r.first.Delete(r.Core("secrets", name))
	}
	_, err = r.engine().Undo(t.Context(), run.Run, nil)
	Check(t, Contains(err, unused))
}

func TestUndoAfterAKillPassesOverMembersThatWereNeverReached(t *testing.T) {
	r := newRig(t, "eu", "us").named()
	folder := t.TempDir()
	r.options.Journal = history.Journal(folder)
	plan := r.save(keep).plan()
	run := plan.runOnly(plan.Changes[0].Only("eu"))
	// The journal of a killed run ends with its approval.
	path := filepath.Join(folder, run.Run+".jsonl")
	content, err := os.ReadFile(path)
	Check(t, err)
	approval, _, _ := strings.Cut(string(content), "\n")
	Write(t, path, strings.ReplaceAll(approval, `["eu"]`, `["eu","us"]`)+"\n")
	r.undo(run).is("delete ConfigMap keep [eu]").apply()
}

func TestUndoLeavesALimitThatWasAddedBesideItsOwn(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(Deployment("web", "web:1"))
	run := r.converge(Deployment("web", "web:1", "resources: {limits: {cpu: 1}}"))
	r.kubectl("", "set", "resources", "deployment/web", "--limits=memory=1Gi")
	r.undo(run).apply()
	r.first.Expect(r.Deployment("web"), "spec.template.spec.containers[0].resources.limits", "map[memory:1Gi]")
}

func TestUndoPassesOverAMemberWhoseObjectHadGoneAlready(t *testing.T) {
	r := newRig(t, "eu", "us").named()
	r.options.Journal = history.Journal(t.TempDir())
	r.converge(keep, ConfigMap("a", "1"))
	plan := r.save(keep).plan()
	r.clusters["us"].Delete(r.ConfigMap("a"))
	r.undo(plan.run(approveAll)).is("create ConfigMap a [eu]")
}

func TestUndoSaysWhatHasHappenedSince(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(keep)
	created := r.converge(keep, ConfigMap("conf", "1"))
	r.converge(keep, ConfigMap("conf", "1"), ConfigMap("a", "1"), service(""))
	r.undo(created).is("delete ConfigMap conf [eu]").says("what they wrote may need it")

	pruned := r.converge(keep, ConfigMap("conf", "1"))
	r.first.Apply("other", r.In(ConfigMap("a", "theirs")))
	r.undo(pruned).says("has been created again since the run", "gets its former addresses")
}

func TestAnUndoNamesABundleWhoseRevisionIsGone(t *testing.T) {
	r := newRig(t, "eu").named()
	r.options.Journal = history.Journal(t.TempDir())
	r.saveTo(r.secondBundle(), ConfigMap("second", "1"))
	both := r.converge(ConfigMap("first", "1"))
	Check(t, Equal(r.undo(both).Errors, "[]"))
	for _, name := range r.first.Names(r.Core("secrets", "")) {
		if strings.HasPrefix(name, "fleetdeck-"+r.bundle.Name+".") {
			r.first.Delete(r.Core("secrets", name))
		}
	}
	partial := r.undo(both)
	Check(t, Contains(details(partial.Plan), "delete ConfigMap second"))
	Check(t, Contains(fmt.Sprint(partial.Errors), "bundle "+r.bundle.Name+" cannot be undone"))
}
