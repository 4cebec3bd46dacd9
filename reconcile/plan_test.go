package reconcile_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/fields"
)

func TestDefaultsAndQuantitiesAreNoChange(t *testing.T) {
	newRig(t, "eu", "old").converge(statefulSet, service(""))
}

func TestCharactersThatYAMLFoldsArriveAsTheyAre(t *testing.T) {
	r := newRig(t, "eu", "old")
	const text = "a\u0085b\u009b\x7f\u2028\ufeff 😀"
	r.converge(ConfigMap("a", text))
	r.first.Expect(r.ConfigMap("a"), "data.value", text)
}

func TestAnEqualChangeIsOneRow(t *testing.T) {
	r := newRig(t, "eu", "old", "us")
	r.save(Deployment("web", "web:1"), service("")).plan().
		is("create Deployment web [eu old us]", "create Service web [eu old us]").apply()
	Get(t, "us").Edit("kubectl-set", r.Deployment("web"),
		`{"spec":{"template":{"spec":{"containers":[{"name":"web","image":"web:hotfix"}]}}}}`)

	plan := r.save(Deployment("web", "web:2"), service("type: NodePort")).plan().
		is("update Deployment web [eu old]", "update Deployment web [us]", "update Service web [eu old us]")
	Check(t, Equal(diffOf(plan.Changes[0]), Image+`: "web:1" -> "web:2"`))
	Check(t, Equal(diffOf(plan.Changes[1]), Image+`: "web:hotfix" -> "web:2" kubectl-set`))
	plan.apply()
	Get(t, "us").Expect(r.Deployment("web"), Image, "web:2")
	r.plan().is()
}

func TestPlanningSendsOnlyDryRuns(t *testing.T) {
	r := newRig(t, "eu")
	r.converge(ConfigMap("a", "1"))
	requests := r.first.Requests(string(r.Space))
	r.save(ConfigMap("a", "2"), ConfigMap("b", "1")).plan().is("update ConfigMap a [eu]", "create ConfigMap b [eu]")
	Eventually(t, func() error { return Contains(requests(sandbox.Event.DryRun), "configmaps/a", "configmaps/b") })
	Check(t, Equal(requests(sandbox.Event.Writes), "[]"))
}

func TestAnExportedManifestApplies(t *testing.T) {
	r := newRig(t, "us")
	eu := Get(t, "eu")
	eu.Apply("test", Namespace(string(r.Space))+r.In(Deployment("web", "web:1")))
	eu.Edit("controller", r.Deployment("web")+"/status", `{"status":{"replicas":2}}`)
	eu.Apply("test", r.In(Job("j", "j")))
	export := func(path string) string { return "---\n" + fields.YAML(eu.Object(path).Object) }
	r.converge(export(r.Deployment("web")), export(r.Job("j")))
	Get(t, "us").Expect(r.Deployment("web"), Image, "web:1")
}

func TestFoundationsComeFirstInOneApproval(t *testing.T) {
	r := newRig(t, "eu", "old")
	group := Unique() + ".example"
	r.bundle.Namespace = Unique()
	requests := r.first.Requests("")
	r.save(Widget(group+"/v1", "w", 1), Deployment("web", "web:1"), ConfigMap("a", "1"), CRD(group),
		Namespace(r.bundle.Namespace))
	r.plan().
		says("not validated where Namespace "+r.bundle.Namespace+" does not exist yet", "not validated where its CRD").
		apply()
	r.plan().is()
	writes := requests(func(e sandbox.Event) bool {
		return e.Writes() && (strings.Contains(e.RequestURI, r.bundle.Namespace) || strings.Contains(e.RequestURI, group))
	})
	indexOf := func(part string) int {
		return slices.IndexFunc(writes, func(w string) bool { return strings.HasSuffix(w, part) })
	}
	if !slices.IsSorted([]int{0, indexOf("widgets." + group), indexOf("configmaps/a"), indexOf("deployments/web")}) {
		t.Errorf("the writes came in this order: %v", writes)
	}
}

func TestAKindThatIsNotServedIsBlockedThereOnly(t *testing.T) {
	const autoscaler = `{apiVersion: autoscaling/v2beta2, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`
	t.Run("alone", func(t *testing.T) {
		plan := newRig(t, "eu").save(autoscaler).plan().is("blocked HorizontalPodAutoscaler web [eu]").says("use autoscaling/v2")
		Check(t, Equal(outcomes(plan.run(approveAll)), "eu web skipped"))
	})
	t.Run("beside 1.24", func(t *testing.T) {
		NeedsOldest(t)
		plan := newRig(t, "eu", "old").save(autoscaler).plan().
			is("blocked HorizontalPodAutoscaler web [eu]", "create HorizontalPodAutoscaler web [old]")
		Check(t, Contains(plan.Changes[0].Reason, "use autoscaling/v2"))
		Check(t, Contains(plan.Changes[1].Warnings, "deprecated"))
		Check(t, Equal(outcomes(plan.run(approveAll)), "eu web skipped, old web done"))
	})
}

func TestAMisspeltFieldIsNamedEvenBeforeItsNamespaceExists(t *testing.T) {
	r := newRig(t, "eu", "old")
	r.bundle.Namespace = Unique()
	plan := r.save(Namespace(r.bundle.Namespace), Deployment("web", "web:1", "imagePulPolicy: Always")).plan().
		says(`.imagePulPolicy: field not declared`)
	Check(t, Lacks(rows(plan.Plan), "create Deployment"))
}

func TestOneBrokenFileStopsTheWholeBundle(t *testing.T) {
	r := newRig(t, "eu")
	broken := Write(t, filepath.Join(r.bundle.Manifests.Paths[0], "broken.yaml"),
		"apiVersion: v1\nkind: ConfigMap\nmetadata: {}\n")
	plan := r.save(ConfigMap("a", "1")).plan().is("error " + broken + ":1: ConfigMap has no metadata.name")
	if plan.Members["eu"].InSync() || plan.run(approveAll).Succeeded() {
		t.Error("a broken bundle reads as in sync")
	}
}

func TestSecretValuesNeverShow(t *testing.T) {
	r := newRig(t, "eu", "us")
	const (
		one   = "first-marker"
		two   = "second-marker"
		three = "third-marker"
	)
	var forms []string
	for _, value := range []string{one, two, three} {
		forms = append(forms, value, base64.StdEncoding.EncodeToString([]byte(value)))
	}
	plan := r.save(Secret("s", "password: "+one)).plan()
	Check(t, Lacks(details(plan.Plan), forms...))
	plan.apply()

	lastApplied := fmt.Sprintf(`{"stringData":{"password":%q}}`, one)
	r.first.Edit("kubectl-edit", r.Core("secrets", "s"), fmt.Sprintf(`{"stringData":{"password":%q},
"metadata":{"annotations":{"kubectl.kubernetes.io/last-applied-configuration":%q}}}`, two, lastApplied))
	plan = r.save(Secret("s", "password: "+three)).plan().is("update Secret s [eu]", "update Secret s [us]")
	Check(t, Lacks(details(plan.says("data.password", "(hidden, changed)").Plan), forms...))

	plan = r.save(strings.Replace(Secret("typo", "password: "+one), "stringData", "stringdata", 1)).plan().says("stringdata")
	Check(t, Lacks(details(plan.Plan), forms...))
}

func TestARejectionThatQuotesASecretIsScrubbed(t *testing.T) {
	r := newRig(t, "eu")
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if request.Method != http.MethodPatch {
			server.ServeHTTP(w, request)
			return
		}
		w.WriteHeader(http.StatusBadRequest)
		_, _ = w.Write([]byte(`{"kind":"Status","message":"webhook denies weak \"pass\\\"word\" (cGFzcyJ3b3Jk) and pin 42"}`))
	})
	plan := r.save(Secret("s", `a: 'pass"word', b: "42"`)).plan().is("blocked Secret s [eu]")
	Check(t, Equal(plan.Changes[0].Reason, `webhook denies weak "(hidden)" ((hidden)) and pin (hidden)`))
}

func TestWhatOnlyCountsDoesNotSplitARow(t *testing.T) {
	r := newRig(t, "eu", "old").named()
	inner := Space(Unique())
	r.converge(daemonSet, Namespace(string(inner)))
	r.first.Edit("other", "/apis/apps/v1/namespaces/"+string(r.Space)+"/daemonsets/agent",
		`{"spec":{"template":{"metadata":{"annotations":{"restarted":"now"}}}}}`)
	r.first.Apply("other", inner.In(ConfigMap("a", "1")+ConfigMap("b", "1")))
	plan := r.save(strings.Replace(daemonSet, "agent:1", "agent:2", 1)).plan().
		is("blocked Namespace "+string(inner)+" [eu old]", "update DaemonSet agent [eu old]").
		says("0 to 2 objects would go with it")
	Check(t, Equal(diffOf(plan.Changes[1]), `spec.template.spec.containers[name=agent].image: "agent:1" -> "agent:2"`))
}

func TestEmptyValuesShowWhereTheyMatter(t *testing.T) {
	r := newRig(t, "eu", "old")
	group := Unique() + ".example"
	all := func(spec, selector, port string) string {
		return CRD(group) + fmt.Sprintf(`---
{apiVersion: %s/v1, kind: Widget, metadata: {name: w}, spec: %s}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: np},
 spec: {podSelector: {}, ingress: [{from: [{namespaceSelector: %s}]}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: s},
 spec: {type: NodePort, clusterIP: '', ports: [{name: %s, port: 80, nodePort: null}]}}
`, group, spec, selector, port)
	}
	r.converge(all("{size: 1}", "{matchLabels: {team: a}}", "a"))
	plan := r.save(all("{size: 1, allow: []}", "{}", "b")).plan().
		is("update NetworkPolicy np [eu old]", "update Service s [eu old]", "update Widget w [eu old]")
	Check(t, Contains(diffOf(plan.Changes[0]), "namespaceSelector: null -> {}"))
	Check(t, Lacks(diffOf(plan.Changes[1]), "nodePort"))
	Check(t, Equal(diffOf(plan.Changes[2]), "spec.allow: null -> []"))
	plan.apply()
	r.plan().is()
}

func TestAMisspeltFieldIsOneChangeThatNamesTheFileOfEachMember(t *testing.T) {
	r := newRig(t, "eu", "us")
	top := t.TempDir()
	r.bundle.Manifests.Paths = []string{top + "/${cluster}"}
	misspelt := strings.Replace(Deployment("web", "web:1"), "replicas", "replica", 1)
	inEU := Write(t, filepath.Join(top, "eu", "web.yaml"), misspelt)
	inUS := Write(t, filepath.Join(top, "us", "web.yaml"), misspelt)
	reason := r.plan().is("blocked Deployment web [eu us]").Changes[0].Reason
	Check(t, Equal(reason, "spec.replica: field not declared in schema; check the field's spelling and indentation; "+
		"the manifest is at "+inEU+":2, "+inUS+":2"))
}
