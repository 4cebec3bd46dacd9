package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
)

// numberedContexts returns several names for one context, such as eu-01 and eu-02.
func numberedContexts(context sandbox.Context, count int) []sandbox.Context {
	contexts := make([]sandbox.Context, count)
	for i := range contexts {
		contexts[i] = context
		contexts[i].Name = fmt.Sprintf("%s-%02d", context.Name, i+1)
	}
	return contexts
}

func singleSpaced(r result) result {
	r.stdout = strings.Join(strings.Fields(r.stdout), " ")
	return r
}

func TestKindsGivesCohortsAColumnWhenTheMembersDoNotFit(t *testing.T) {
	o := newOperator(t, "eu", "us")
	group := Unique() + ".example.com"
	DefineKind(o.first, group, "Widget", "size")
	singleSpaced(o.run(0, "kinds", group)).prints("APIVERSION KIND eu us " + group + "/v1 Widget served absent")

	o.setContexts(append(numberedContexts(o.first.Context(), 20), Get(t, "us").Context())...)
	singleSpaced(o.run(0, "kinds", group)).prints("KIND ON 20 · ", " us "+group+"/v1 Widget 20/21 served absent")
	singleSpaced(o.run(0, "kinds", group, "--wide")).prints("eu-19 eu-20 us ")
	asJSON := o.run(0, "kinds", group, "-o", "json").compact()
	asJSON.prints(`"cohorts":[{"clusters":["eu-01",`, `"eu-20"]},{"clusters":["us"]}],"errors":[]`)
	Check(t, Lacks(asJSON.stdout, "schemas"))
	o.run(0, "kinds", "apps/v1/deployment", "-o", "json").compact().prints(`"eu-20","us"]}],"errors":[]`)

	twins := numberedContexts(o.first.Context(), 20)
	twins[6].Address = Get(t, "us").Address
	twins[8].Address = Get(t, "us").Address
	o.setContexts(twins...)
	singleSpaced(o.run(0, "kinds", group)).prints("Widget 18/20 served absent", ": eu-07, eu-09")

	t.Run("1.24", func(t *testing.T) {
		NeedsOldest(t)
		o := o.inSubtest(t)
		o.setContexts(Get(t, "old").Context())
		singleSpaced(o.run(0, "kinds", "cronjob")).prints("NOTE", "batch/v1beta1 CronJob served removed in 1.25")
	})
}

func TestKindsNamesTheExceptionsAmongCohortsWithoutRoom(t *testing.T) {
	o := newOperator(t, "eu")
	contexts := numberedContexts(o.first.Context(), 3)
	for _, group := range strings.Fields("apps autoscaling batch coordination discovery events node policy scheduling storage") {
		context := o.first.Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			RefuseAggregatedDiscovery(r)
			if strings.HasPrefix(r.URL.Path, "/apis/"+group) {
				http.Error(w, "no", http.StatusForbidden)
				return
			}
			server.ServeHTTP(w, r)
		})
		context.Name = "without-" + group
		contexts = append(contexts, context)
	}
	o.setContexts(contexts...)
	printed := singleSpaced(o.run(0, "kinds", "--differs"))
	printed.prints("ON 3 · eu-* without-apps", " others ", "StorageClass 12/13 served", "unknown: without-storage")
}

func TestKindsTellsSchemasApart(t *testing.T) {
	o := newOperator(t, "eu", "us")
	us := Get(t, "us")
	group := Unique() + ".example.com"
	DefineKind(o.first, group, "Widget", "size")
	DefineKind(us, group, "Widget", "size", "weight")
	Check(t, Lacks(o.run(0, "kinds", group, "--differs").stdout, "Widget"))
	differing := singleSpaced(o.run(0, "kinds", group, "--differs", "--schemas"))
	differing.prints("Widget served other-schema", "- on eu + on us", "weight")
	o.run(0, "kinds", group, "--schemas", "-o", "json").compact().prints(
		`"schemas":[{"clusters":["eu"],"fields":[]},`+
			`{"clusters":["us"],"fields":[{"path":"spec.weight","from":null,"to":"integer"}]}]`,
		`"cohorts":[{"clusters":["eu"]},{"clusters":["us"]}]`)
	o.run(0, "kinds", "apps/v1/deployment", "--schemas", "-o", "json").compact().prints(`"schemas":[]`)

	o.setContexts(o.first.Context(), us.Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.URL.Path == "/openapi/v3" {
			http.Error(w, "no", http.StatusForbidden)
			return
		}
		server.ServeHTTP(w, r)
	}))
	refused := singleSpaced(o.run(2, "kinds", group, "--differs", "--schemas")).prints("Widget served schema-unknown")
	refused.complains("us: schemas are unknown: you may not get /openapi/v3")
}

func TestTheKindsViewReadsSchemasOnDemandAndOpensTheirDifference(t *testing.T) {
	o := newOperator(t, "eu", "us")
	us := Get(t, "us")
	group := Unique() + ".example.com"
	DefineKind(o.first, group, "Widget", "size")
	DefineKind(us, group, "Widget", "size", "weight")
	var requests atomic.Int32
	o.setContexts(o.first.Context(), us.Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.HasPrefix(r.URL.Path, "/openapi") {
			requests.Add(1)
		}
		server.ServeHTTP(w, r)
	}))
	deck := o.dashboard().WaitFor("Clusters 2/2").Press("2", "/"+group, "enter").WaitFor("Widget", "✓ served")
	Check(t, Equal(requests.Load(), "0"))
	deck.Press("s").WaitFor("KIND (schemas)", "≠ schema")
	deck.Press("l").WaitFor("served with another schema")
	deck.Press("enter").WaitFor("Schemas of "+group, "+ on us", "weight")

	DefineKind(o.first, group, "Widget", "size", "weight")
	deck.Press("esc").WaitFor("≠ schema").Press("r").WaitFor("›✓ served")
	DefineKind(o.first, group, "Gadget", "teeth") // a new kind is read without a key
	deck.WaitFor("Gadget").Press("g", "h").WaitFor("Gadget on eu: served", "›✓ served")
}

func TestKindsTellsScopesApart(t *testing.T) {
	o := newOperator(t, "eu", "us")
	group := Unique() + ".example.com"
	o.first.Apply("test", CRD(group))
	Get(t, "us").Apply("test", strings.Replace(CRD(group), "Namespaced", "Cluster", 1))
	for _, cluster := range []Cluster{o.first, Get(t, "us")} {
		Eventually(t, func() error {
			_, err := cluster.Client.Do(t.Context(), kube.Request{Path: "/openapi/v3/apis/" + group + "/v1"})
			return err
		})
	}
	singleSpaced(o.run(0, "kinds", group+"/v1", "--differs")).prints("Widget served served scope differs")
	singleSpaced(o.run(0, "kinds", group+"/v1", "--schemas")).prints("other-schema", "- scope: Namespaced + scope: Cluster")
}

func TestKindsTakesShortNamesAndSaysWhenNothingMatches(t *testing.T) {
	o := newOperator(t, "eu")
	o.run(0, "kinds", "hpa").prints("HorizontalPodAutoscaler")
	o.run(0, "kinds", "nosuch").complains(`no kind matches "nosuch"`)
}

func TestAnAPIGroupThatManyClustersCannotDescribeIsOneWarning(t *testing.T) {
	o := newOperator(t, "eu")
	o.setContexts(numberedContexts(o.first.Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		RefuseAggregatedDiscovery(r)
		if r.URL.Path == "/apis/batch/v1" {
			http.Error(w, "no", http.StatusForbidden)
			return
		}
		server.ServeHTTP(w, r)
	}), 8)...)
	warned := o.run(0, "kinds", "deploy")
	warned.complains("warning: all 8: ", "batch/v1")
	Check(t, Equal(strings.Count(warned.stderr, "warning"), "1"))
}

func TestAListThatIsForbiddenIsNotCalledEmpty(t *testing.T) {
	o := newOperator(t, "eu")
	o.setContexts(sandbox.Context{Name: "eu", Address: o.first.Address, User: "tenant"})
	deck := o.dashboard().WaitFor("ready").Press("2").Press("/", "v1/PersistentVolume", "enter").WaitFor("served")
	deck.Press("enter").WaitFor(": not read", "forbidden")
}
