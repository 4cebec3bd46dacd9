package e2e_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	. "fleetdeck/internal/dev/testbed"
)

// numberedConfigMaps returns those named prefix-<from> up to, but without, prefix-<to>.
func numberedConfigMaps(prefix string, from, to int, value string) (text string) {
	for i := from; i < to; i++ {
		text += ConfigMap(fmt.Sprint(prefix, "-", i), value)
	}
	return text
}

func TestBundlesOfTheSettings(t *testing.T) {
	o := newOperator(t, "eu", "us")
	settings := func(selector string) {
		const clusters = "clusters:\n- {match: eu, labels: {env: prod}}\n- {match: [us], labels: {env: staging}}\n"
		o.save("fleetdeck.yaml", clusters, "bundles:\n", o.bundleEntry("shop", "selector: "+selector),
			o.bundleEntry("logs", "match: '*'"))
	}
	settings("env")
	o.save("shop/a.yaml", ConfigMap("a", "1")).save("logs/b.yaml", ConfigMap("b", "1"))
	o.run(0, "clusters", "-l", "env=prod", "-o", "json").compact().prints(`"labels":{"env":"prod"}`)
	o.run(2, "plan", "--bundle", "shoq").complains("it has shop, logs")
	o.run(0, "apply", "--yes", "--bundle", "shop").prints("2 done")
	o.run(0, "apply", "--yes").prints("bundle logs", "2 done")

	settings("env=prod")
	o.run(0, "apply", "--yes").prints("No changes")
	o.run(0, "apply", "--yes", "--context", "us").prints("us: delete ConfigMap")
	Get(t, "us").Expect(o.ConfigMap("a"), "kind", Missing)
}

func TestABrokenSaveOfTheSettingsSuspendsApprovals(t *testing.T) {
	o := newOperator(t, "eu")
	good := "bundles:\n" + o.bundleEntry("shop", "")
	o.save("fleetdeck.yaml", good).save("shop/a.yaml", ConfigMap("a", "1")).save("logs/b.yaml", ConfigMap("b", "1"))
	deck := o.dashboard()
	deck.Press("3").WaitFor("/a: create")
	o.save("fleetdeck.yaml", good, "bundels: []\n")
	deck.WaitFor(`fleetdeck.yaml:3: unknown key "bundels"; the nearest known key is "bundles"`, "/a: create")
	deck.Press("a").WaitFor("Approvals are suspended")
	o.save("fleetdeck.yaml", good, o.bundleEntry("logs", ""))
	deck.WaitFor("Changes 2]").Press("A").Confirm().WaitFor("finished: 2 done")
}

func TestTheDashboardConfirmsAReplaceAndARemovalApart(t *testing.T) {
	o := newOperator(t, "eu")
	o.save("web/a.yaml", Deployment("web", "web:1")).run(0, o.namedBundleArgs("web", "apply", "--yes")...)
	o.first.Edit("kubectl-label", o.Deployment("web"), `{"metadata":{"labels":{"debug":"yes"}}}`)
	o.run(0, o.namedBundleArgs("web", "plan")...).
		prints("added by hand with kubectl-label", `debug: "yes"`+"\n", "No changes")
	deck := o.dashboard(o.namedBundleArgs("web")...).Press("3").WaitFor("added by hand", "Changes 0]")
	deck.Press("A").WaitFor("This is not pending")
	deck.Press("d").WaitFor(`-   debug: "yes"`).Press("a").Confirm().WaitFor("finished: 1 done").Press("esc")
	o.first.Expect(o.Deployment("web"), "metadata.labels.debug", Missing)

	o.save("web/a.yaml", strings.ReplaceAll(Deployment("web", "web:1"), "app: web", "app: shop"))
	deck.WaitFor("cannot be changed in place").Press("A").WaitFor("Blocked: ")
	deck.Press("a").Confirm().WaitFor("Type replace to confirm")
	deck.Press("yes", "enter").WaitFor("Nothing was written").Confirm().WaitFor("Type replace")
	deck.Press("replace", "enter").WaitFor("finished: 1 done")
	o.first.Expect(o.Deployment("web"), "spec.selector.matchLabels.app", "shop")
}

func TestTheLibraryExample(t *testing.T) {
	o := newOperator(t, "eu", "us")
	o.first.Apply("other", o.In(strings.Replace(Deployment("web", "web:1"), "replicas: 2", "replicas: 9", 1)))
	o.save("m/web.yaml", Deployment("web", "web:2"))
	example := exec.Command("go", "run", "./examples/library", "-kubeconfig", o.home+"/.kube/config", "-yes", o.home+"/m")
	example.Dir = checkout
	output, err := example.CombinedOutput()
	Check(t, Contains(fmt.Sprintln(err)+string(output), "<nil>", "eu: update Deployment", "us: create Deployment", ": done"))
	o.first.Expect(o.Deployment("web"), Image, "web:2")
	o.first.Expect(o.Deployment("web"), "spec.replicas", "9")
}
