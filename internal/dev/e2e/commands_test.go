package e2e_test

import (
	"testing"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
)

func TestMistakesSayWhatToDo(t *testing.T) {
	o := newOperator(t)
	o.run(2, "clusters").complains("no kubeconfig at", "--kubeconfig FILE")
	o.run(2, "clusters", "--kubeconfig", "nowhere").complains("nowhere: no such file")
	o.setContexts(Get(t, "eu").Context())
	o.Space = NewSpace(Get(t, "eu"))
	o.save("empty/README.md", "nothing here").save("m/a.yaml", ConfigMap("a", "1"))
	for complaint, args := range map[string][]string{
		"needs a terminal":               {},
		"no manifests; pass -f":          {"plan"},
		"-f nowhere: no such file":       {"plan", "-f", "nowhere"},
		"empty: no manifests here":       {"plan", "-f", "empty"},
		"`fleetdeck plan --help` lists":  {"plan", "--forse"},
		"Did you mean this?\n  plan":     {"plna"},
		"needs one of bash, zsh, fish":   {"completion", "fsh"},
		"-o xml: use text or json":       {"kinds", "-o", "xml"},
		"write group/version/Kind":       {"kinds", "--require", "apps/Deployment"},
		`"prod" matches no cluster`:      {"clusters", "--context", "prod"},
		"does not guess which clusters":  {"apply", "-f", "m", "--yes"},
		"--context or -l is empty":       {"apply", "-f", "m", "--yes", "-l", ""},
		"there is nobody to ask":         {"apply", "-f", "m"},
		"cannot work with --read-only":   {"apply", "-f", "m", "--all", "--yes", "--read-only"},
		"each path of manifests needs i": {"plan", "-f", "m", "other"},
	} {
		o.run(2, args...).complains(complaint)
	}
}

func TestClustersAndKinds(t *testing.T) {
	o := newOperator(t, "eu", "old")
	clusters := o.run(0, "clusters", "-o", "json").compact()
	clusters.prints(`{"name":"eu","source":"`+o.home, `"state":"ready","version":"v1.`, `"labels":{},"error":""`)
	o.run(0, "kinds", "--require", "apps/v1/StatefulSet", "--require", "v1/Pod")
	o.run(1, "kinds", "--require", "batch/v1beta1/CronJob").complains("not served by eu")
	Check(t, Lacks(o.run(0, "kinds", "--watchable").prints("Deployment").stdout, "TokenReview"))

	t.Run("1.24", func(t *testing.T) {
		NeedsOldest(t)
		Check(t, Contains(clusters.stdout, `"state":"ready","version":"v1.34.3"`))
		o.inSubtest(t).run(0, "kinds", "cronjob", "--differs", "-o", "json").compact().prints(
			`{"kinds":[{"apiVersion":"batch/v1beta1","kind":"CronJob","namespaced":true,"everywhere":false,"watchable":false,` +
				`"clusters":{"eu":"other-version","old":"served"},` +
				`"deprecatedIn":"1.21","removedIn":"1.25","replacement":"batch/v1"}],` +
				`"cohorts":[{"clusters":["eu"]},{"clusters":["old"]}],"errors":[]}`)
	})

	o.setContexts(o.first.Context(), sandbox.Context{Name: "down", Address: sandbox.FreeAddress()})
	o.run(1, "clusters").prints("unreachable", "connection refused")
	o.run(2, "kinds", "--require", "v1/Pod").prints("unknown  served").complains("down: unreachable")
}

func TestPlanAndApply(t *testing.T) {
	o := newOperator(t, "eu", "us")
	o.save("m/web.yaml", Deployment("web", "web:1"))
	o.run(1, "plan", "-f", "m").prints("create on 2 clusters", "+       - image: web:1")
	o.stdin = "n\n"
	o.run(1, "apply", "-f", "m").complains("Nothing was written")
	o.first.Expect(o.Deployment("web"), Image, Missing)
	o.stdin = "y\n"
	o.run(0, "apply", "-f", "m").prints("2 done")
	o.run(0, "plan", "-f", "m", "-o", "json").compact().prints(`{"changes":[],"errors":[]`)

	o.stdin = o.In(Deployment("web", "web:2"))
	o.run(1, "plan", "-f", "-", "-o", "json").compact().prints(
		`{"action":"update","bundle":"","apiVersion":"apps/v1","kind":"Deployment","namespace":"` + string(o.Space) +
			`","name":"web","clusters":["eu","us"],` +
			`"fields":[{"path":"` + Image + `","from":"web:1","to":"web:2"}],"reason":""`)
	o.run(0, "apply", "-f", "-", "--context", "e*", "--yes", "-o", "json").compact().
		prints(`"results":[{"cluster":"eu","action":"update"`, `"outcome":"done","message":""}],"errors":[]`)
	Get(t, "us").Expect(o.Deployment("web"), Image, "web:1")
}

func TestAFrozenMemberIsNamedAndTheRestGoesOn(t *testing.T) {
	o := newOperator(t, "eu")
	link := o.first.Link(0)
	link.Freeze()
	o.setContexts(o.first.Context(), sandbox.Context{Name: "frozen", Address: link.Address})
	o.save("a.yaml", ConfigMap("a", "1"))
	o.run(2, "plan", "-f", "a.yaml", "--timeout", "4s").
		prints("create on 1 cluster").complains("frozen: unreachable: no answer within 4s")
	o.run(2, "apply", "-f", "a.yaml", "--timeout", "4s", "--all", "--yes").prints("1 done").complains("frozen: unreachable")
	o.first.Expect(o.ConfigMap("a"), "data.value", "1")
}

func TestEscapeCodesStayText(t *testing.T) {
	o := newOperator(t, "eu")
	const title = "\x1b]0;owned\a"
	const csi = "\u009b2J"
	o.setContexts(sandbox.Context{Name: "eu" + title, Address: o.first.Address})
	o.first.Apply("other", o.In(Annotated(ConfigMap("a", "1"), "note", title+csi)))
	o.save("a.yaml", Annotated(ConfigMap("a", "1"), "note", "plain"))
	for _, format := range []string{"text", "json"} {
		Check(t, Lacks(o.run(1, "plan", "-f", "a.yaml", "-o", format).prints("]0;owned").stdout, "\x1b", csi))
		Check(t, Lacks(o.run(0, "clusters", "-o", format).prints("]0;owned").stdout, "\x1b"))
	}
	deck := o.dashboard("-f", "a.yaml").WaitFor(`eu\x1b]0;owned\a`).Press("2").WaitFor("KIND")
	deck.Press("3").WaitFor(`-   note: "\x1b]0;owned\a\u009b2J"`)
	Check(t, Lacks(deck.Raw(), title, csi))
}
