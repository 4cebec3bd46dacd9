package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
)

// dropFromSettings applies two bundles, and then takes the second out of the settings and deletes its folder.
// Other tests share the clusters, so the bundles have names of their own.
func dropFromSettings(o *operator) (kept, dropped string) {
	kept = Unique()
	dropped = Unique()
	o.save(kept+"/a.yaml", ConfigMap("a", "1")).save(dropped+"/b.yaml", ConfigMap("b", "1"), ConfigMap("c", "1"))
	o.save("fleetdeck.yaml", "bundles:\n", o.bundleEntry(kept, ""), o.bundleEntry(dropped, "")).run(0, "apply", "--all", "--yes")
	o.save("fleetdeck.yaml", "bundles:\n", o.bundleEntry(kept, ""))
	Check(o.t, os.RemoveAll(filepath.Join(o.home, dropped)))
	return kept, dropped
}

func TestABundleThatHasLeftTheSettingsIsPointedOutAndUninstalled(t *testing.T) {
	o := newOperator(t, "eu", "us")
	kept, dropped := dropFromSettings(o)
	notice := "`fleetdeck uninstall " + dropped + "`"
	o.run(0, "plan").complains("is still on eu, us", notice)
	o.run(0, "apply", "--all", "--yes").complains(notice)
	Check(t, Lacks(o.run(0, "plan", "-f", kept, "--name", kept, "--state-namespace", string(o.Space)).stderr, notice))
	deck := o.dashboard().Press("!").WaitFor("bundle " + dropped + " is not in the settings")
	deck.Press("esc").Quit()

	o.run(0, "__complete", "uninstall", "").prints(kept, dropped)
	o.run(2, "uninstall", "no-such-bundle").complains("there is no bundle no-such-bundle")
	o.run(2, "uninstall", "../shop").complains("lower-case letters")
	o.run(2, "uninstall", dropped, "--bundle", kept).complains("leave --bundle out")
	o.run(2, "uninstall", dropped, "--yes").complains("does not guess which clusters")
	o.run(2, "uninstall", dropped, "--all", "--yes", "--read-only").complains("--read-only")
	o.stdin = "y\n"
	o.run(1, "uninstall", dropped).prints("Plan: ").complains("Type delete to confirm", "Nothing was written")
	o.first.Expect(o.ConfigMap("b"), "data.value", "1")

	o.stdin = "delete\n"
	run := runName.FindString(o.run(0, "uninstall", dropped, "--context", "eu").prints("2 done").stdout)
	o.first.Expect(o.ConfigMap("b"), "data.value", Missing)
	o.run(0, "plan").complains("is still on us;")
	o.run(0, "undo", run, "--yes").prints("2 done")
	o.stdin = "y\n"
	o.run(0, "uninstall", dropped, "--keep-objects").prints("stays in the cluster", "4 done")
	o.first.Expect(o.ConfigMap("b"), "data.value", "1")
	Check(t, Equal(o.run(0, "plan").stderr, ""))
}

func TestBundlesListsWhatTheClustersHold(t *testing.T) {
	o := newOperator(t, "eu", "us")
	kept, dropped := dropFromSettings(o)
	o.first.Edit("test", o.ConfigMap("fleetdeck-"+dropped), `{"data":{"run":"3000\u001b[2J"}}`)
	// A user with rights in one namespace sees nothing of other tests.
	GrantAll("tenant", o.Space, o.first, Get(t, "us"))
	listed := o.run(0, "bundles", "--as", "tenant").prints(kept, dropped, "2/2  eu, us", "and 1 older")
	listed.complains("may not be listed in all namespaces of eu, us")
	Check(t, Lacks(listed.stdout, "\x1b"))
	o.run(0, "bundles", kept, "--as", "tenant").prints("\neu       "+kept, "\nus       "+kept)
	const entry = `{"bundles":[{"cluster":"eu","name":%q,"stateNamespace":%q,"objects":2,"run":"3000\u001b[2J",` +
		`"release":false,"inSettings":false}],"errors":[],"releases":[],`
	o.run(0, "bundles", dropped, "--as", "tenant", "--context", "eu", "-o", "json").compact().
		prints(fmt.Sprintf(entry, dropped, o.Space))

	Check(t, os.Remove(filepath.Join(o.home, "fleetdeck.yaml")))
	o.run(2, "bundles", "--as", "tenant", "-o", "json").compact().prints(`"bundles":[]`, "cannot look for inventories")
	port := NewPort(t, o.first.Address)
	port.Shut()
	o.setContexts(o.first.Context(), sandbox.Context{Name: "down", Address: port.Address})
	o.run(2, "bundles").prints(kept).complains("error: down")
	o.run(2, "uninstall", dropped, "--all", "--yes").prints("2 done").complains("error: down")
}
