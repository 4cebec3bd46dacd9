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
	"time"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
)

var runName = regexp.MustCompile(`\d{8}-\d{6}-\w{4}`)

// staged has eu as the canary of a protected us, with the stand-in at work on both.
func staged(t *testing.T) *operator {
	o := newOperator(t, "eu", "us")
	for _, name := range []string{"eu", "us"} {
		go Get(t, name).StandIn(t.Context(), string(o.Space), 50*time.Millisecond)
	}
	return o.save("fleetdeck.yaml", "clusters: [{match: us, protected: true}]\nwaves: [{name: canary, match: eu, timeout: 5s}, {name: production, match: us}]\nbundles:\n", o.bundle("shop", "match: '*'"))
}

func TestAHaltedRolloutIsUndoneByAColleague(t *testing.T) {
	o := staged(t)
	a := Deployment("web", "web:1") + Secret("s", "k: one")
	o.save("shop/a.yaml", a).run(2, "apply", "--yes").prints("protected: us", "skipped  us: blocked", "--allow-protected")
	o.stdin = "y\n"
	o.run(1, "apply").complains("Type protected to confirm")
	o.stdin = "protected\n"
	o.run(0, "apply").complains("wave production: 1 healthy")

	requests := Get(t, "us").Requests(string(o.Space))
	halted := o.save("shop/a.yaml", Deployment("web", "web:broken"), Secret("s", "k: two")).run(2, "apply", "--yes", "--allow-protected")
	id := runName.FindString(halted.stdout)
	halted.complains("halted at eu: not healthy within 5s", "Back-off pulling image", "wave production: 1 untouched", "fleetdeck undo "+id)
	Check(t, Equal(requests(sandbox.Event.Writes), "[]"))
	o.run(0, "history", id).prints("halted", "+ web:broken", "skipped  us: update")

	o.env = []string{"XDG_STATE_HOME=" + t.TempDir()}
	o.run(0, "history", "-o", "json").compact().prints(`{"run":"`+id+`","started":"20`, `"bundles":["shop"],"clusters":["eu"],"outcome":"done"`)
	o.run(0, "history", id).prints("done     eu: update Secret")
	o.run(0, "undo", id, "--yes").prints("2 done")
	o.save("shop/a.yaml", a).run(0, "plan")
}

func TestTheRolloutScreen(t *testing.T) {
	o := staged(t)
	deck := o.save("shop/a.yaml", Deployment("web", "web:1")).dashboard().Press("3").WaitFor("2 of 2", "Changes 1]")
	approve := func() {
		deck.Press("A").WaitFor("Protected: us", "wave canary: eu").Confirm().WaitFor("Type protected").Press("protected", "enter")
	}
	approve()
	deck.WaitFor("finished: 2 done", "production  us       ✓ healthy").Press("esc")
	o.save("shop/a.yaml", Deployment("web", "web:broken"))
	deck.WaitFor("+ web:broken", "2 of 2", "Changes 1]")
	approve()
	halted := runName.FindString(deck.WaitFor("halted at eu", "Back-off pulling image", "o go on  t retry").Screen())
	deck.Press("u").WaitFor("Undo of run", "- web:broken", "+ web:1")
	undo := runName.FindString(deck.Press("a").Confirm().WaitFor("finished: 1 done").Screen())
	o.eu.Expect(o.Deployment("web"), Image, "web:1")
	// The history has the runs of other tests on these servers too.
	deck.Press("5", "/", halted, "enter").WaitFor("halted   shop", "›"+undo).Press("enter").WaitFor("Undoes run "+halted, "+ web:1")
}

func TestASavedPlanFromPullRequestToMergeLeaksNoSecret(t *testing.T) {
	o := newOperator(t, "eu")
	const marker = "marker-of-a-secret"
	o.save("shop/a.yaml", Secret("s", "k: first-"+marker), Secret("pruned", "k: "+marker))
	for _, args := range [][]string{{"init", "-q"}, {"add", "shop"}, {"-c", "user.name=x", "-c", "user.email=x@example.com", "commit", "-qm", "x"}} {
		Check(t, exec.Command("git", append([]string{"-C", o.home}, args...)...).Run())
	}
	commit, err := exec.Command("git", "-C", o.home, "rev-parse", "HEAD").Output()
	Check(t, err)
	var said string
	run := func(status int, args ...string) result {
		r := o.run(status, args...)
		said += r.stdout + r.stderr
		return r
	}
	first := runName.FindString(run(0, o.named("shop", "apply", "--yes")...).stdout)
	run(0, "history", first).prints("Commit " + string(commit))

	o.save("shop/a.yaml", Secret("s", "k: "+marker), ConfigMap("a", "```\n@someone <b>"))
	run(1, o.named("shop", "plan", "--out", "shop.plan", "-o", "markdown")...).prints("````diff\n@@ ConfigMap", "+ (hidden, changed)")
	run(1, o.named("shop", "plan", "-o", "json")...)
	o.save("shop/a.yaml", Secret("s", "k: "+marker))
	deck := o.dashboard("--plan", "shop.plan").WaitFor("Changes 3]", "@someone").Press("G", "v").WaitFor("k: (hidden)")
	said += deck.Raw()
	deck.Quit()
	second := runName.FindString(run(0, "apply", "--plan", "shop.plan", "--yes", "-o", "json").stdout)
	o.eu.Expect(o.Core("secrets", "s"), "data.k", base64.StdEncoding.EncodeToString([]byte(marker)))
	run(2, "apply", "--plan", "shop.plan", "--yes").prints("3 stale")
	run(0, "history", second, "-o", "json")
	run(0, "undo", second, "--yes")

	Check(t, os.RemoveAll(filepath.Join(o.home, "shop")))
	Check(t, filepath.WalkDir(o.home, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		said += string(content)
		return err
	}))
	Check(t, Contains(said, `"version":1,"change"`, "FleetdeckPlan"))
	Check(t, Lacks(said+o.eu.Field(o.ConfigMap("fleetdeck-shop"), "data"), marker, base64.StdEncoding.EncodeToString([]byte(marker))))
}

func TestMarkdownSaysWhenItWasCut(t *testing.T) {
	o := newOperator(t, "eu")
	text := o.save("a.yaml", numbered("c", 0, 200, strings.Repeat("x", 300))).run(1, "plan", "-f", "a.yaml", "-o", "markdown").prints("200 to create", "This was cut to fit a comment").stdout
	Check(t, Equal(fmt.Sprint(len(text) < 65_536, strings.Count(text, "```")%2), "true 0"))
}
