package e2e_test

import (
	"testing"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
)

func TestApprovingByKeys(t *testing.T) {
	o := newOperator(t, "eu", "us")
	us := Get(t, "us")
	deck := o.save("m/web.yaml", Deployment("web", "web:1")).dashboard("-f", "m")
	deck.WaitFor("Clusters 2/2", "1 pending").Press("3").WaitFor("/web", "2 of 2", "image: web:1")
	deck.Press("a").Confirm().WaitFor("finished: 2 done").Press("esc").WaitFor("No changes. 2 of 2 clusters in sync")
	o.first.Expect(o.Deployment("web"), Image, "web:1")
	us.Expect(o.Deployment("web"), Image, "web:1")

	o.save("m/web.yaml", Deployment("web", "web:2"))
	deck.WaitFor("containers[name=web]:", "-   image: web:1", "+   image: web:2", "2 of 2")
	deck.Press("v").WaitFor("progressDeadlineSeconds").Press("esc")
	deck.WaitFor("a approve").Press("enter", "j", "space", "a").WaitFor("Clusters: us").Confirm().WaitFor("finished: 1 done")
	o.first.Expect(o.Deployment("web"), Image, "web:1")
	us.Expect(o.Deployment("web"), Image, "web:2")
	deck.Quit()
}

func TestTheCursorAndSelectionStayOnTheirChanges(t *testing.T) {
	o := newOperator(t, "eu")
	deck := o.save("m/1.yaml", ConfigMap("m", "1"), ConfigMap("p", "1"), ConfigMap("q", "1")).dashboard("-f", "m")
	deck.Press("3").WaitFor("Changes 3]").Press("j", "space", "j").WaitFor("/q: create")
	o.save("m/0.yaml", ConfigMap("a", "1"), ConfigMap("b", "1"))
	deck.WaitFor("Changes 5]", "/q: create").Press("a").Confirm().WaitFor("finished: 1 done", "/p")
	deck.Press("esc").WaitFor("Changes 4]").Press("g", "x", "A").WaitFor("3 to create").Confirm().WaitFor("finished: 3 done")
	o.first.Expect(o.ConfigMap("a"), "data.value", Missing)
	o.first.Expect(o.ConfigMap("q"), "data.value", "1")
}

func TestPastedTextApprovesNothing(t *testing.T) {
	o := newOperator(t, "eu")
	requests := o.first.Requests(string(o.Space))
	deck := o.save("a.yaml", ConfigMap("a", "1")).dashboard("-f", "a.yaml").Press("3").WaitFor("1 of 1")
	deck.Press("\x1b[200~ay\x1b[201~").WaitFor("Pasted text is ignored")
	for _, unmarked := range []string{"ay", "a y"} {
		deck.Press(unmarked).WaitFor("Press it by itself").Press("esc").WaitFor("A approve all")
	}
	deck.Quit()
	Check(t, Contains(requests(sandbox.Event.DryRun), o.ConfigMap("a")))
	Check(t, Equal(requests(sandbox.Event.Writes), "[]"))
}

func TestKeysRespondWhileAMemberIsSilent(t *testing.T) {
	o := newOperator(t, "eu", "old")
	link := o.first.Link(0)
	link.Freeze()
	o.setContexts(o.first.Context(), Get(t, "old").Context(), sandbox.Context{Name: "silent", Address: link.Address})
	deck := o.dashboard("--timeout", "1h").WaitFor("Clusters 2/3", "connecting")
	deck.Press("2").WaitFor("✓ served", "? unknown")
	t.Run("1.24", func(t *testing.T) {
		NeedsOldest(t)
		deck := deck.inSubtest(t).Press("d", "/cronjob", "enter")
		deck.WaitFor("batch/v1beta1", "~ other", "✓ served", "? unknown", "other versions served: v1")
		deck.Press("l").WaitFor("on old: served", "namespaced; create delete")
	})
	deck.Press("?").WaitFor("show only the rows that differ").Press("3").WaitFor("No manifests.")
	deck.Quit()
}

func TestApprovingAllDeletesNothingWhereItsSuccessorIsBlocked(t *testing.T) {
	o := newOperator(t, "eu", "us")
	o.save("m/a.yaml", ConfigMap("old-name", "1")).run(0, o.namedBundleArgs("m", "apply", "--yes")...)
	o.first.Apply("helm", o.In(Annotated(ConfigMap("new-name", "theirs"), "meta.helm.sh/release-name", "x")))
	deck := o.save("m/a.yaml", ConfigMap("new-name", "1")).dashboard(o.namedBundleArgs("m")...).Press("3").WaitFor("Changes 3]")
	deck.Press("A").WaitFor("Left out: the deletes on eu", "Clusters: us").Confirm().WaitFor("finished: 2 done")
	o.first.Expect(o.ConfigMap("old-name"), "data.value", "1")
	Get(t, "us").Expect(o.ConfigMap("old-name"), "kind", Missing)

	deck.Press("esc").WaitFor("Changes 2]", "A approve all").Press("G").WaitFor("/old-name: delete")
	deck.Press("a").Confirm().WaitFor("Type delete to confirm") // without its successor, it is all that the bundle holds
	deck.Press("delete", "enter").WaitFor("finished: 1 done")
	o.first.Expect(o.ConfigMap("old-name"), "kind", Missing)
}

func TestReadOnlyIsShownAndRefusesAtOnce(t *testing.T) {
	o := newOperator(t, "eu")
	deck := o.save("a.yaml", ConfigMap("a", "1")).dashboard("-f", "a.yaml", "--read-only").WaitFor("read-only")
	deck.Press("3").WaitFor("/a: create")
	deck.Press("A").WaitFor("nothing is written with --read-only").Quit()
}
