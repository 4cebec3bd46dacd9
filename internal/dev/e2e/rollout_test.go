package e2e_test

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
)

// runName matches the name of a run.
var runName = regexp.MustCompile(`\d{8}-\d{6}-\w{4}`)

// saveWaves writes settings that have eu as the canary of a protected us.
func saveWaves(o *operator, canaryTimeout string) {
	o.save("fleetdeck.yaml",
		"clusters: [{match: us, protected: true}]\n",
		"waves: [{name: canary, match: eu, timeout: "+canaryTimeout+"}, {name: production, match: us}]\n",
		"bundles:\n", o.bundleEntry("shop", "match: '*'"))
}

func TestAHaltedRolloutIsUndoneByAColleague(t *testing.T) {
	o := newOperatorWithControllers(t, "eu", "us")
	saveWaves(o, "1m")
	a := Deployment("web", "web:1") + Secret("s", "k: one")
	o.save("shop/a.yaml", a).run(2, "apply", "--yes").prints("protected: us", "skipped  us: blocked", "--allow-protected")
	o.stdin = "y\n"
	o.run(1, "apply").complains("Type protected to confirm")
	o.stdin = "protected\n"
	o.run(0, "apply").complains("wave production: 1 healthy")

	requests := WithControllers(t, "us").Requests(string(o.Space))
	o.save("shop/a.yaml", Deployment("web", CrashingImage), Secret("s", "k: two"))
	halted := o.run(2, "apply", "--yes", "--allow-protected")
	id := runName.FindString(halted.stdout)
	halted.complains("halted at eu: Deployment", "of 2 updated; 1 pod in CrashLoopBackOff",
		"wave production: 1 untouched", "fleetdeck undo "+id)
	Check(t, Equal(requests(sandbox.Event.Writes), "[]"))
	o.run(0, "history", id).prints("halted", "+   image: "+CrashingImage, "skipped  us: update")

	o.env = []string{"XDG_STATE_HOME=" + t.TempDir()}
	o.run(0, "history", "-o", "json").compact().
		prints(`{"run":"`+id+`","started":"20`, `"bundles":["shop"],"clusters":["eu"],"outcome":"done"`)
	o.run(0, "history", id).prints("done     eu: update Secret")
	o.run(0, "undo", id, "--yes").prints("2 done")
	o.save("shop/a.yaml", a).run(0, "plan")
	o.first.Await(o.Deployment("web"), "status.replicas", "2") // the crashing pod has gone
	o.first.Await(o.Deployment("web"), "status.availableReplicas", "2")
}

func TestTheRolloutScreen(t *testing.T) {
	o := newOperatorWithControllers(t, "eu", "us")
	saveWaves(o, "1h")
	deck := o.save("shop/a.yaml", Deployment("web", "web:1")).dashboard().Press("3").WaitFor("2 of 2", "Changes 1]")
	approve := func() {
		deck.Press("A").WaitFor("Protected: us", "wave canary: eu").Confirm().WaitFor("Type protected")
		deck.Press("protected", "enter")
	}
	approve()
	deck.WaitFor("finished: 2 done", "production  us       ✓ healthy").Press("esc")
	o.save("shop/a.yaml", Deployment("web", CrashingImage))
	deck.WaitFor("+   image: "+CrashingImage, "2 of 2", "Changes 1]")
	approve()
	halted := runName.FindString(deck.WaitFor("halted at eu", "1 pod in CrashLoopBackOff", "o go on  t retry").Screen())
	deck.WaitFor("Press P to see the pods").Press("P").WaitFor("unhealthy on 1 of 2 clusters: eu", "✓ Running", "BackOff on eu")
	deck.Press("p").WaitFor(sandbox.PreviousLog).Press("R").WaitFor("halted at eu")
	deck.Press("u").WaitFor("Undo of run", "-   image: "+CrashingImage, "+   image: web:1")
	undo := runName.FindString(deck.Press("a").Confirm().WaitFor("finished: 1 done").Screen())
	o.first.Expect(o.Deployment("web"), Image, "web:1")
	// The history has the runs of other tests on these servers too.
	deck.Press("5", "/", halted, "enter").WaitFor("halted   shop", "›"+undo)
	deck.Press("enter").WaitFor("Undoes run "+halted, "+   image: web:1")
}

func TestAHaltShowsTheWarningEventOfTheWorkload(t *testing.T) {
	o := newOperatorWithControllers(t, "eu", "us")
	o.first.Apply("test", o.In(`---
apiVersion: v1
kind: ResourceQuota
metadata: {name: none}
spec: {hard: {count/replicasets.apps: "0"}}
`))
	o.first.Await(o.Core("resourcequotas", "none"), "status.used", "map[count/replicasets.apps:0]")
	saveWaves(o, "1s")
	o.save("shop/a.yaml", Deployment("web", "web:1"))
	Eventually(t, func() error { // each run halts at the canary, but an early one may come before the event
		return Contains(o.run(2, "apply", "--yes", "--allow-protected").stderr, "halted at eu", "exceeded quota")
	})

	deck := o.dashboard().Press("3").WaitFor("Changes 1]")
	deck.Press("A").WaitFor("Protected: us").Confirm().WaitFor("Type protected")
	deck.Press("protected", "enter").WaitFor("halted at eu", "ReplicaSetCreateError")
}

// commitFolder makes a git repository, commits one folder of it, and returns the commit's hash as a line.
func commitFolder(t *testing.T, repository, folder string) string {
	t.Helper()
	git := func(args ...string) string {
		output, err := exec.Command("git", append([]string{"-C", repository}, args...)...).Output()
		Check(t, err)
		return string(output)
	}
	git("init", "-q")
	git("add", folder)
	git("-c", "user.name=x", "-c", "user.email=x@example.com", "commit", "-qm", "x")
	return git("rev-parse", "HEAD")
}

// readAllFiles joins the contents of all files under a folder.
func readAllFiles(t *testing.T, folder string) string {
	t.Helper()
	var all strings.Builder
	Check(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		all.Write(content)
		return err
	}))
	return all.String()
}

func TestASavedPlanFromPullRequestToMergeLeaksNoSecret(t *testing.T) {
	o := newOperator(t, "eu")
	const marker = "marker-of-a-secret"
	o.save("shop/a.yaml", Secret("s", "k: first-"+marker), Secret("pruned", "k: "+marker))
	commit := commitFolder(t, o.home, "shop")
	var exposed string // all that was printed, shown or left on disk
	run := func(status int, args ...string) result {
		r := o.run(status, args...)
		exposed += r.stdout + r.stderr
		return r
	}
	first := runName.FindString(run(0, o.namedBundleArgs("shop", "apply", "--yes")...).stdout)
	run(0, "history", first).prints("Commit " + commit)

	o.save("shop/a.yaml", Secret("s", "k: "+marker), ConfigMap("a", "```\n@someone <b>"))
	run(1, o.namedBundleArgs("shop", "plan", "--out", "shop.plan", "-o", "markdown")...).
		prints("````diff\n@@ ConfigMap", "+   k: (hidden, changed)")
	run(1, o.namedBundleArgs("shop", "plan", "-o", "json")...)
	o.save("shop/a.yaml", Secret("s", "k: "+marker))
	deck := o.dashboard("--plan", "shop.plan").WaitFor("Changes 3]", "@someone").Press("G", "v").WaitFor("k: (hidden)")
	exposed += deck.Raw()
	deck.Quit()
	second := runName.FindString(run(0, "apply", "--plan", "shop.plan", "--yes", "-o", "json").stdout)
	o.first.Expect(o.Core("secrets", "s"), "data.k", base64.StdEncoding.EncodeToString([]byte(marker)))
	run(2, "apply", "--plan", "shop.plan", "--yes").prints("3 stale")
	run(0, "history", second, "-o", "json")
	run(0, "undo", second, "--yes")

	Check(t, os.RemoveAll(filepath.Join(o.home, "shop")))
	exposed += readAllFiles(t, o.home)
	Check(t, Contains(exposed, `"version":1,"change"`, "FleetdeckPlan"))
	Check(t, Lacks(exposed+o.first.Field(o.ConfigMap("fleetdeck-shop"), "data"),
		marker, base64.StdEncoding.EncodeToString([]byte(marker))))
}

func TestMarkdownSaysWhenItWasCut(t *testing.T) {
	o := newOperator(t, "eu")
	o.save("a.yaml", numberedConfigMaps("c", 0, 200, strings.Repeat("x", 300)))
	text := o.run(1, "plan", "-f", "a.yaml", "-o", "markdown").prints("200 to create", "This was cut to fit a comment").stdout
	Check(t, Equal(fmt.Sprint(len(text) < 65_536, strings.Count(text, "```")%2), "true 0"))
}
