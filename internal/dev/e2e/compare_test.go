package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
)

func TestCompareNamesTheClusterThatDiffers(t *testing.T) {
	o := newOperator(t, "eu", "old", "us")
	space := string(o.Space)
	o.save("shop/web.yaml", Deployment("web", "web:1")).run(0, o.namedBundleArgs("shop", "apply", "--yes")...)
	o.run(0, "compare", "deploy/web", "-n", space).prints("Deployment " + space + "/web on 3 clusters: the same on all\n")

	hotfix := `{"spec":{"template":{"spec":{"containers":[{"name":"web","image":"web:2"}]}}}}`
	o.first.Edit("kubectl-set", o.Deployment("web"), hotfix)
	o.run(1, "compare", "Deployment", "web", "-n", space).
		prints("2 variants", "1        2      -           old, us", "2        1      image       eu", "image: web:2")

	Get(t, "old").Delete(o.Deployment("web"))
	o.run(1, "compare", "deployments.apps/web", "-n", space, "-o", "json").compact().prints(
		`{"apiVersion":"apps/v1","kind":"Deployment","namespace":"` + space + `","name":"web","variants":[` +
			`{"clusters":["eu"],"fields":[]},` +
			`{"clusters":["us"],"fields":[{"path":"` + Image + `","from":"web:2","to":"web:1"}]}],` +
			`"missing":["old"],"otherVersions":[],"notCompared":[],"errors":[]}`)
	o.run(1, "compare", "deploy/web", "-n", space, "--context", "old", "--context", "us").prints("found on 1, missing on 1")

	o.setContexts(o.first.Context(), sandbox.Context{Name: "down", Address: sandbox.FreeAddress()})
	o.run(2, "compare", "deploy/web", "-n", space, "-o", "json").compact().
		prints(`"missing":[]`, `"errors":[{"cluster":"down","message":"unreachable`).complains("error: down: unreachable")
}

func TestAProblemThatManyClustersShareIsOneLine(t *testing.T) {
	o := newOperator(t, "eu")
	var contexts []sandbox.Context
	down := sandbox.FreeAddress()
	for i := range 8 {
		contexts = append(contexts, sandbox.Context{Name: fmt.Sprint("eu-", i), Address: o.first.Address})
		contexts = append(contexts, sandbox.Context{Name: fmt.Sprint("down-", i), Address: down})
	}
	o.setContexts(contexts...)
	for _, command := range []string{"compare ns/default", "kinds cronjob", "deprecations --to 1.35"} {
		printed := o.run(2, strings.Fields(command+" --as nobody")...).stderr
		Check(t, Equal(strings.Count(printed, "unreachable"), "1"))
		Check(t, Lacks(printed, "error: eu-3:"))
	}
}

func TestCompareSaysWhatIsWrongWithItsArgument(t *testing.T) {
	o := newOperator(t, "eu")
	for _, argument := range []string{"web", "deploy/", "/web", "deploy/shop/web", "deploy/.."} {
		o.run(2, "compare", argument).complains("does not name one object; write KIND/NAME")
	}
	o.run(2, "compare", "deploys/web").complains(`no cluster serves a kind "deploys"`)
	o.run(2, "compare", "deploys/web", "-o", "json").compact().prints(`"variants":[],"missing":[]`, "no cluster serves")
	o.run(2, "compare", "deploy/"+Unique()).complains("no cluster has Deployment default/", "-n chooses the namespace")
}

func TestCompareCompletesKindsAndNames(t *testing.T) {
	o := newOperator(t, "eu", "us")
	o.first.Apply("test", o.In(ConfigMap("site-eu", "1")))
	Get(t, "us").Apply("test", o.In(ConfigMap("site-us", "1")))
	o.run(0, "__complete", "compare", "deploym").prints("deployments.apps/\n")
	o.run(0, "__complete", "compare", "-n", string(o.Space), "cm/si").prints("cm/site-eu\ncm/site-us\n")
	o.run(0, "__complete", "compare", "-n", string(o.Space), "--context", "us", "cm", "si").prints("site-us\n:")

	var contexts []sandbox.Context
	for i := range 5 {
		contexts = append(contexts, sandbox.Context{Name: fmt.Sprint("eu-", i), Address: o.first.Address})
	}
	o.setContexts(append(contexts, Get(t, "us").Context())...)
	o.run(0, "__complete", "compare", "-n", string(o.Space), "cm/si").prints("cm/site-eu\n:") // only the first five are asked
}

func TestComparingOnAllClustersInTheDashboard(t *testing.T) {
	o := newOperator(t, "eu", "old", "us")
	for name, password := range map[string]string{"eu": "marker-one", "old": "marker-one", "us": "marker-two"} {
		Get(t, name).Apply("test", o.In(Secret("s", "password: "+password)))
	}
	deck := o.dashboard().WaitFor("Clusters 3/3").Press(":", "Secret", "enter").WaitFor("Secret on 3 clusters")
	deck.Press("n", string(o.Space), "enter").WaitFor(string(o.Space) + ": 3 objects")
	deck.Press("=").WaitFor("on 3 clusters: 2 variants", "eu, old", "+ variant 2: us", "password: (hidden, changed)")
	deck.Press("k").WaitFor("without what servers fill in", "password: (hidden)")

	Get(t, "us").Delete(o.Core("secrets", "s"))
	deck.Press("r").WaitFor("the same on 2, missing on 1", "- Missing on us")
	deck.Press("v", "enter").WaitFor("/s on eu").Press("=").WaitFor("- Missing on us")
	Check(t, Lacks(deck.Raw(), "marker-", "bWFya2Vy"))
}
