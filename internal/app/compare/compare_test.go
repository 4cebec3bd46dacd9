package compare_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/compare"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

// rig is three clusters with a namespace. Only eu has controllers.
type rig struct {
	Space
	t           *testing.T
	eu, old, us Cluster
	contexts    []sandbox.Context
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, eu: WithControllers(t, "eu"), old: Get(t, "old"), us: Get(t, "us")}
	r.Space = NewSpace(r.eu, r.old, r.us)
	r.contexts = []sandbox.Context{r.eu.Context(), r.old.Context(), r.us.Context()}
	return r
}

func (r *rig) applyToAll(manifests string) {
	for _, cluster := range []Cluster{r.eu, r.old, r.us} {
		cluster.Apply("test", manifests)
	}
}

func (r *rig) members() []*fleet.Member {
	opened, err := fleet.Open(r.t.Context(), fleet.Options{Kubeconfigs: []string{Kubeconfig(r.t, r.contexts...)}})
	Check(r.t, err)
	r.t.Cleanup(opened.Close)
	snapshot, err := opened.Settled(r.t.Context())
	Check(r.t, err)
	return snapshot.Members
}

// start returns the comparison of an object, given as KIND/NAME, that has not been read yet.
func (r *rig) start(members []*fleet.Member, object string) *compare.Comparison {
	r.t.Helper()
	kindName, name, _ := strings.Cut(object, "/")
	kind, err := inspect.ResolveKind(members, kindName)
	Check(r.t, err)
	return compare.New(members, kind.Ref(string(r.Space), name))
}

func (r *rig) compareOn(members []*fleet.Member, object string) *compare.Result {
	r.t.Helper()
	comparison := r.start(members, object)
	comparison.Read(r.t.Context(), len(members))
	return comparison.Get()
}

func (r *rig) compare(object string) string {
	r.t.Helper()
	return describe(r.compareOn(r.members(), object))
}

// describe puts all that a result says of the members on one line.
func describe(result *compare.Result) string {
	var parts []string
	for _, variant := range result.Variants {
		text := fmt.Sprint(variant.Names)
		for _, field := range variant.Fields {
			text += fmt.Sprintf(" %s: %s > %s", field.Path, field.From, field.To)
		}
		parts = append(parts, text)
	}
	if len(result.Missing.Names) > 0 {
		parts = append(parts, fmt.Sprint("missing ", result.Missing.Names))
	}
	for _, note := range slices.Concat(result.Unread, result.OtherVersions) {
		parts = append(parts, fmt.Sprint(note.Names, " ", note.Text))
	}
	for _, omission := range result.NotCompared {
		parts = append(parts, fmt.Sprint(omission.Names, " without ", omission.Field))
	}
	return strings.Join(parts, "; ")
}

const allAlike = "[eu old us]"

func service(name, spec string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: Service\nmetadata: {name: %s}\nspec: {selector: {app: web}, %s}\n", name, spec)
}

func TestOneManifestIsOneVariantWhateverEachClusterFillsIn(t *testing.T) {
	r := newRig(t)
	manifests, err := os.ReadFile("testdata/filled.yaml")
	Check(t, err)
	r.applyToAll(strings.ReplaceAll(string(manifests), "SPACE", string(r.Space)))
	r.eu.Await(r.Core("persistentvolumeclaims", "data"), "status.phase", "Bound")
	r.eu.Await(r.Core("pods", "lone"), "status.phase", "Running")
	r.eu.Await("/apis/rbac.authorization.k8s.io/v1/clusterroles/"+string(r.Space), "rules[0].verbs", "[get]")
	r.eu.Await(r.Deployment("web"), "status.observedGeneration", "1")
	for _, cluster := range []Cluster{r.eu, r.old, r.us} {
		uid := cluster.Field(r.Deployment("web"), "metadata.uid")
		owner := fmt.Sprintf("ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, uid: %q}]", uid)
		cluster.Apply("test", r.In(WithMetadata(ConfigMap("owned", "1"), owner)))
	}
	// What a restart and a run of fleetdeck leave on one cluster.
	r.us.Edit("kubectl-rollout", r.Deployment("web"), `{"metadata":{"labels":{"fleetdeck/bundle":"shop"}},
		"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":"2026-01-01T00:00:00Z"}}}}}`)

	members := r.members()
	for _, object := range []string{
		"deploy/web", "sts/db", "job/once", "cj/nightly", "po/lone", "svc/web", "sa/web", "secret/token", "pvc/data", "hpa/web",
		"cm/owned", "ns/SPACE", "pv/SPACE", "csidriver/SPACE",
	} {
		if got := describe(r.compareOn(members, strings.Replace(object, "SPACE", string(r.Space), 1))); got != allAlike {
			t.Errorf("%s: %s", object, got)
		}
	}
	Check(t, Equal(describe(r.compareOn(members, "clusterrole/"+string(r.Space))), allAlike+"; "+allAlike+" without rules"))
}

func TestWhatPeopleAndAutoscalersChangeIsAVariant(t *testing.T) {
	r := newRig(t)
	r.applyToAll(r.In(Deployment("web", "web:1")))
	r.eu.Edit("kubectl-set", r.Deployment("web"),
		`{"spec":{"template":{"spec":{"containers":[{"name":"web","image":"web:2"}]}}}}`)
	Check(t, Equal(r.compare("deploy/web"), `[old us]; [eu] `+Image+`: "web:1" > "web:2"`))

	scale := r.Deployment("web") + "/scale"
	Check(t, r.us.Patch(t.Context(), "kube-controller-manager", scale, types.MergePatchType, `{"spec":{"replicas":7}}`))
	Check(t, Equal(r.compare("deploy/web"), `[old]; [eu] `+Image+`: "web:1" > "web:2"; [us] spec.replicas: 2 > 7`))
}

// A webhook changes an object after its managers have been recorded, so that its fields have none either.
func TestAFieldWithoutAManagerIsCompared(t *testing.T) {
	r := newRig(t)
	r.applyToAll(r.In(Deployment("web", "web:1")))
	r.us.Edit("test", r.Deployment("web"), `{"spec":{"template":{"spec":{"priorityClassName":"high"}}}}`)
	Check(t, r.us.Patch(t.Context(), "test", r.Deployment("web"), types.MergePatchType, `{"metadata":{"managedFields":[{}]}}`))
	r.us.Expect(r.Deployment("web"), "metadata.managedFields", Missing)
	Check(t, Equal(r.compare("deploy/web"), `[eu old]; [us] spec.template.spec.priorityClassName:  > "high"`))
}

func TestNodePortsAreComparedWhereSomeoneChoseThem(t *testing.T) {
	r := newRig(t)
	const ports = "type: NodePort, ports: [{port: 80, nodePort: %s}]"
	r.applyToAll(r.In(service("chosen", fmt.Sprintf(ports, "30011"))))
	t.Cleanup(func() {
		for _, cluster := range []Cluster{r.eu, r.old, r.us} {
			cluster.Delete(r.Core("services", "chosen"))
		}
	})
	r.us.Apply("test", r.In(service("chosen", fmt.Sprintf(ports, "30012"))))
	Check(t, Equal(r.compare("svc/chosen"), "[eu old]; [us] spec.ports[port=80].nodePort: 30011 > 30012"))
}

func TestAnAddressThatTheManifestLeftBlankIsNotedAndMakesNoVariant(t *testing.T) {
	r := newRig(t)
	r.applyToAll(r.In(service("blank", `clusterIP: "", ports: [{port: 80}]`)))
	r.contexts = append(r.contexts, sandbox.Context{Name: "eu-again", Address: r.eu.Address})
	const all = "[eu eu-again old us]"
	Check(t, Equal(r.compare("svc/blank"), all+"; "+all+" without spec.clusterIP"))
}

func TestAnInjectedCAIsLeftOutAndOneThatWasSetIsNot(t *testing.T) {
	r := newRig(t)
	path := "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/" + string(r.Space)
	r.applyToAll(fmt.Sprintf(`apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- {name: a.b.example, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: %[1]s, name: a}}}
`, r.Space))
	const patch = `{"webhooks":[{"name":"a.b.example","clientConfig":{"caBundle":%q}}]}`
	r.eu.Edit("cainjector", path, fmt.Sprintf(patch, "b25l"))
	r.us.Edit("cainjector", path, fmt.Sprintf(patch, "b25l"))
	object := "validatingwebhookconfiguration/" + string(r.Space)
	const field = "webhooks[name=a.b.example].clientConfig.caBundle"
	Check(t, Equal(r.compare(object), `[eu us]; [old] `+field+`: "(injected)" > `))
	r.old.Edit("cainjector", path, fmt.Sprintf(patch, "b25l"))
	Check(t, Equal(r.compare(object), allAlike))
	r.us.Edit("cainjector", path, fmt.Sprintf(patch, "dHdv"))
	Check(t, Equal(r.compare(object), allAlike+"; "+allAlike+" without caBundle"))
	r.us.Edit("kubectl-edit", path, fmt.Sprintf(patch, "c2l4"))
	Check(t, Equal(r.compare(object), `[eu old]; [us] `+field+`: "(injected)" > "c2l4"`))
}

func TestRulesThatAnOldServerDropsAreNotedAndMakeNoVariant(t *testing.T) {
	NeedsOldest(t)
	r := newRig(t)
	group := Unique() + ".example"
	withRule := func(rule string) string {
		validated := fmt.Sprintf("type: object, x-kubernetes-validations: [{rule: %q}],", rule)
		return strings.Replace(CRD(group), "type: object,", validated, 1)
	}
	r.applyToAll(withRule("true"))
	const note = "; [old] without x-kubernetes-validations"
	Check(t, Equal(r.compare("crd/widgets."+group), allAlike+note))
	r.us.Apply("test", withRule("1 == 1"))
	Check(t, Contains(r.compare("crd/widgets."+group), "[eu old]; [us] ", `rule: "true" > "1 == 1"`, note))

	r.us.Apply("test", withRule("true"))
	r.old.Apply("test", Annotated(withRule("true"), "by", "hand"))
	Check(t, Equal(r.compare("crd/widgets."+group), `[eu us]; [old] metadata.annotations.by:  > "hand"`+note))
}

func TestMembersThatServeOtherVersionsOrNone(t *testing.T) {
	r := newRig(t)
	group := Unique() + ".example"
	r.eu.Apply("test", CRD(group)+r.In(Widget(group+"/v1", "w", 1)))
	r.old.Apply("test", strings.Replace(CRD(group), "v2, served: true", "v2, served: false", 1)+r.In(Widget(group+"/v1", "w", 1)))
	Eventually(t, func() error { return Equal(r.compare("widgets."+group+"/w"), "[eu old]; missing [us]") })

	onlyV3 := strings.NewReplacer("name: v1", "name: v3", "v2, served: true", "v2, served: false").Replace(CRD(group))
	r.us.Apply("test", onlyV3+r.In(Widget(group+"/v3", "w", 1)))
	Eventually(t, func() error { return Equal(r.compare("widgets."+group+"/w"), allAlike+"; [us] "+group+"/v3") })
}

func TestSensitiveValuesAreComparedAndNeverShown(t *testing.T) {
	r := newRig(t)
	r.applyToAll(r.In(Secret("s", "password: marker-one, same: marker-all")))
	r.us.Apply("test", r.In(Secret("s", "password: marker-two, same: marker-all")))
	// Only old says that the value was decrypted. On us it has also been copied to another field.
	r.eu.Apply("test", r.In(ConfigMap("c", "marker-one")))
	r.old.Apply("test", r.In(Annotated(ConfigMap("c", "marker-one"), "fleetdeck/sensitive", "data/value")))
	r.us.Apply("test", r.In(Annotated(ConfigMap("c", "marker-two"), "copy", "marker-one")))
	const ofHelm = "labels: {owner: helm}"
	r.applyToAll(r.In(WithMetadata(strings.Replace(ConfigMap("record", "marker-one"), "value", "release", 1), ofHelm)))
	r.us.Edit("test", r.Core("configmaps", "record"), `{"data":{"release":"marker-two"}}`)

	members := r.members()
	for object, want := range map[string]string{
		"cm/record": `[eu old]; [us] data.release: "(hidden)" > "(hidden, changed)"`,
		"secret/s":  `[eu old]; [us] data.password: "(hidden)" > "(hidden, changed)"`,
		"cm/c":      `[eu old]; [us] data.value: "(hidden)" > "(hidden, changed)" metadata.annotations.copy:  > "(hidden)"`,
	} {
		result := r.compareOn(members, object)
		Check(t, Equal(describe(result), want))
		Check(t, Contains(result.YAML, "(hidden)"))
		Check(t, Lacks(fmt.Sprint(result.YAML, result.Variants), "marker-", "bWFya2Vy"))
	}
	page, err := inspect.YAML(t.Context(), members[0], r.start(members, "cm/record").Get().Ref)
	Check(t, err)
	Check(t, Contains(page, "release: (hidden)"))
}

func TestAnAnnotationThatQuotesASecretIsMasked(t *testing.T) {
	r := newRig(t)
	r.applyToAll(r.In(Secret("s", "password: marker-one")))
	r.us.Edit("test", r.Core("secrets", "s"), `{"metadata":{"annotations":{
		"kubernetes.io/change-cause":"kubectl patch marker-earlier","note":"it is marker-one here","team":"shop"}}}`)
	members := r.members()
	result := r.compareOn(members, "secret/s")
	page, err := inspect.YAML(t.Context(), members[2], result.Ref)
	Check(t, err)
	for _, shown := range []string{describe(result), page} {
		Check(t, Contains(shown, "change-cause", "note", "shop"))
		Check(t, Lacks(shown, "marker-"))
	}
}

func TestAMemberThatCannotBeReadIsNeverMissing(t *testing.T) {
	r := newRig(t)
	r.eu.Apply("test", r.In(Deployment("web", "web:1")))
	answering := func(name, pathPart string, status int) sandbox.Context {
		through := r.eu.Through(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
			RefuseAggregatedDiscovery(request)
			if strings.Contains(request.URL.Path, pathPart) {
				w.WriteHeader(status)
				return
			}
			server.ServeHTTP(w, request)
		})
		through.Name = name
		return through
	}
	r.contexts = []sandbox.Context{
		r.eu.Context(),
		r.us.Context(),
		{Name: "down", Address: sandbox.FreeAddress()},
		{Name: "no-rights", Address: r.eu.Address, User: "tenant"},
		answering("no-group", "/apis/apps/v1", http.StatusForbidden),
		answering("proxy", "/deployments/", http.StatusNotFound),
	}
	Check(t, Contains(r.compare("deploy/web"), "[eu]; missing [us]; ", "[down] unreachable",
		`[no-rights] deployments.apps "web" is forbidden`,
		"[no-group] whether it serves Deployment.apps is unknown", "[proxy] the server answered 404"))
}

func TestASlowMemberDoesNotHoldBackTheOthers(t *testing.T) {
	r := newRig(t)
	r.applyToAll(r.In(ConfigMap("c", "1")))
	release := make(chan struct{})
	r.contexts[0] = r.eu.Through(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if strings.Contains(request.URL.Path, "/configmaps/") {
			select {
			case <-release:
			case <-t.Context().Done():
			}
		}
		server.ServeHTTP(w, request)
	})
	comparison := r.start(r.members(), "cm/c")
	go comparison.Read(t.Context(), 2)
	Eventually(t, func() error { return Contains(comparison.Get().Headline(), ": the same on 2, waiting for 1") })
	close(release)
	Eventually(t, func() error { return Contains(comparison.Get().Headline(), ": the same on all") })
}

func TestAPairLeadsFromTheFirstMemberToTheSecond(t *testing.T) {
	r := newRig(t)
	r.eu.Apply("test", r.In(ConfigMap("c", "1")))
	r.us.Apply("test", r.In(ConfigMap("c", "2")))
	members := r.members()
	ref := r.start(members, "cm/c").Get().Ref
	result, err := compare.Pair(t.Context(), members[2], members[0], ref)
	Check(t, err)
	Check(t, Equal(describe(result), `[us]; [eu] data.value: "2" > "1"`))
	_, err = compare.Pair(t.Context(), members[0], members[1], ref)
	Check(t, Equal(err, "old: "+ref.String()+" does not exist there"))
}
