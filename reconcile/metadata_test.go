package reconcile_test

import (
	"fmt"
	"net/http"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/fleet"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

// largeConfigMap is large enough for its bundle to be planned from metadata.
func largeConfigMap(value string) string {
	const manifest = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: large}\ndata: {value: %q, padding: %s}\n"
	return fmt.Sprintf(manifest, value, strings.Repeat("x", 140<<10))
}

// bodyReads has the requests that have asked for the bodies of a rig's objects.
type bodyReads struct {
	mu    sync.Mutex
	paths []string
}

var objectPath = regexp.MustCompile(`/(configmaps|secrets|deployments|widgets|customresourcedefinitions|priorityclasses)(/.*)?$`)

func logBodyReads(r *rig) *bodyReads {
	reads := &bodyReads{}
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		path := objectPath.FindString(request.URL.Path)
		asksForBody := request.Method == http.MethodGet && !strings.Contains(request.Header.Get("Accept"), "as=Partial")
		if path != "" && asksForBody && !strings.Contains(path, "/fleetdeck-") {
			reads.mu.Lock()
			reads.paths = append(reads.paths, path)
			reads.mu.Unlock()
		}
		server.ServeHTTP(w, request)
	})
	return reads
}

// during returns the ends of the paths that some work has read, sorted.
func (b *bodyReads) during(work func()) string {
	b.mu.Lock()
	b.paths = nil
	b.mu.Unlock()
	work()
	b.mu.Lock()
	defer b.mu.Unlock()
	return fmt.Sprint(slices.Sorted(slices.Values(b.paths)))
}

func TestOnlyTheBodiesOfChangedObjectsAreRead(t *testing.T) {
	OnNewestAndOldest(t, func(t *testing.T, cluster string) {
		r := newRig(t, cluster).named()
		rest := largeConfigMap("1") + CRD(r.group()) + Widget(r.group()+"/v1", "w", 1) + Secret("s", "a: b")
		r.converge(rest, Deployment("web", "web:1"), Deployment("api", "api:1"), Deployment("db", "db:1"))
		reads := logBodyReads(r)
		expectReads := func(want string, rows ...string) {
			t.Helper()
			Check(t, Equal(reads.during(func() { r.plan().is(rows...) }), want))
		}
		expectReads("[/secrets]")

		const rolledOut = `{"metadata":{"annotations":{"deployment.kubernetes.io/revision":"1"}},"status":{"replicas":1}}`
		r.first.Edit("kube-controller-manager", r.Deployment("web")+"/status", rolledOut)
		expectReads("[/secrets]")

		r.save(rest, Deployment("web", "web:2"), Deployment("api", "api:1"), Deployment("db", "db:1"))
		r.first.Edit("other", r.ConfigMap("large"), `{"data":{"value":"2"}}`)
		expectReads("[/configmaps/large /deployments/web /secrets]",
			"update ConfigMap large ["+cluster+"]", "update Deployment web ["+cluster+"]")
	})
}

func TestALivePlanReadsNoUnchangedBodyAndSeesAnEdit(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(append(numberedConfigMaps(0, 10, "1"), Deployment("web", "web:1"))...)
	reads := logBodyReads(r)
	var live *reconcile.Live
	Check(t, Equal(reads.during(func() {
		live = r.watch()
		awaitPlan(t, live)
	}), "[]"))
	r.first.Edit("other", r.Deployment("web"), `{"spec":{"replicas":7}}`)
	awaitPlan(t, live, "update Deployment web [eu]")
}

func TestAControllersRolloutLeavesADeploymentUnread(t *testing.T) {
	r := newRigWithControllers(t, "eu").named()
	r.converge(largeConfigMap("1"), Deployment("web", "web:1"))
	r.first.Await(r.Deployment("web"), "status.observedGeneration", "1")
	Check(t, Equal(logBodyReads(r).during(func() { r.plan().is() }), "[]"))
}

func TestAnEditThatRaisesNoGenerationIsSeen(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(largeConfigMap("1"), r.priorityClass())
	r.first.Edit("other", r.priorityClassPath(), `{"description":"theirs"}`)
	r.first.Expect(r.priorityClassPath(), "metadata.generation", "1")
	r.plan().is("update PriorityClass " + string(r.Space) + " [eu]")
}

func TestAHandEditThatOutlastsAWriteIsStillOffered(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(largeConfigMap("1"))
	r.first.Edit("kubectl-edit", r.ConfigMap("large"), `{"data":{"debug":"true"}}`)
	r.converge(largeConfigMap("2"))
	Check(t, Equal(len(r.plan().HandEdits), "1"))
}

func TestAFieldThatLeavesTheSchemaIsSeenOnAResourceThatNobodyWrote(t *testing.T) {
	r := newRig(t, "eu").named()
	withSpec := func(properties string) string {
		schema := "properties: {spec: {type: object, properties: {" + properties + "}}}"
		return strings.Replace(CRD(r.group()), "x-kubernetes-preserve-unknown-fields: true", schema, 1)
	}
	rest := largeConfigMap("1") + Widget(r.group()+"/v1", "w", 1)
	r.converge(rest, withSpec("size: {type: integer}"))
	r.save(rest, withSpec("weight: {type: integer}")).plan().apply()
	Eventually(t, func() error { return Contains(details(r.plan().Plan), "blocked Widget w", "size") })
}

func TestATransitionStillSeesEveryObjectOfALargeBundle(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(largeConfigMap("1"))
	r.options.Transition = func(_ *fleet.Member, _, desired *unstructured.Unstructured) (bool, error) {
		return false, unstructured.SetNestedField(desired.Object, "2", "data", "value")
	}
	r.plan().is("update ConfigMap large [eu]")
}

func TestARunRecordsTheVersionsThatAnInventoryLacks(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(largeConfigMap("1"), Deployment("web", "web:1"))
	entries := r.first.Field(r.inventoryPath(), "data.objects")
	asFirstRelease := regexp.MustCompile(`,"(resourceVersion|metadata|server)":"[^"]*"`).ReplaceAllString(entries, "")
	r.first.Edit("test", r.inventoryPath(), fmt.Sprintf(`{"data":{"objects":%q}}`, asFirstRelease))
	reads := logBodyReads(r)
	Check(t, Equal(reads.during(func() { r.plan().is() }), "[/configmaps/large /deployments/web]"))

	r.converge(largeConfigMap("1"), Deployment("web", "web:2"))
	Check(t, Equal(reads.during(func() { r.plan().is() }), "[]"))
}

func TestBundlesShareTheListOfAKind(t *testing.T) {
	r := newRig(t, "eu").named()
	r.saveTo(r.secondBundle(), ConfigMap("c", "1"), ConfigMap("d", "1"))
	r.converge(ConfigMap("a", "1"), ConfigMap("b", "1"))
	Check(t, Equal(logBodyReads(r).during(func() { r.plan().is() }), "[/configmaps]"))
}

func TestMembersHoldOneCopyOfALargeChange(t *testing.T) {
	r := newRig(t, "eu", "us").named()
	r.converge(largeConfigMap("1"))
	plan := r.save(largeConfigMap("2")).plan()
	runtime.GC()
	euBefore, euAfter := plan.Changes[0].JSON("eu")
	usBefore, usAfter := plan.Changes[0].JSON("us")
	if &euBefore[0] != &usBefore[0] || &euAfter[0] != &usAfter[0] {
		t.Error("each member has a copy of its own")
	}
	r.undo(plan.apply()).apply()
	for _, cluster := range r.clusters {
		cluster.Expect(r.ConfigMap("large"), "data.value", "1")
	}
}

func TestAfterAnUpgradeOfKubernetesBuiltInKindsAreReadAgain(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(largeConfigMap("1"), Deployment("web", "web:1"))
	entries := r.first.Field(r.inventoryPath(), "data.objects")
	beforeUpgrade := regexp.MustCompile(`"server":"[^"]*"`).ReplaceAllString(entries, `"server":"v1.20"`)
	r.first.Edit("test", r.inventoryPath(), fmt.Sprintf(`{"data":{"objects":%q}}`, beforeUpgrade))
	reads := logBodyReads(r)
	Check(t, Equal(reads.during(func() { r.plan().is() }), "[/deployments/web]"))

	r.converge(largeConfigMap("2"), Deployment("web", "web:1"))
	Check(t, Equal(reads.during(func() { r.plan().is() }), "[]"))
}
