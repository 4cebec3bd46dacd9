package reconcile_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
)

// editedMember is a namespace in which objects are edited at random, beside an empty one that shows what a create would make.
type editedMember struct {
	*rig
	manifests randomManifests
	subjects  []subject
	empty     Space
	// edits counts those that the server has accepted.
	edits int
}

func newEditedMember(t *testing.T, server string, seed uint64) *editedMember {
	m := &editedMember{rig: newRig(t, server).named(), manifests: randomManifests{rand.New(rand.NewPCG(seed, 13))}}
	m.options.Allow = allowAll
	m.empty = NewSpace(m.first)
	m.first.Apply("test", typedCRD(m.rig, widgetProperties))
	m.first.Await(CRDPath(m.group()), "status.conditions[type=Established].status", "True")
	in := func(groupVersion, resource string) string {
		return fmt.Sprintf("/apis/%s/namespaces/%s/%s", groupVersion, m.Space, resource)
	}
	g := m.manifests
	// To replace one that deletes its claims takes a garbage collector.
	retainingStatefulSet := func() string { return strings.Replace(g.statefulSet(), "Delete}", "Retain}", 1) }
	m.subjects = []subject{
		{"Deployment", in("apps/v1", "deployments"), "web", g.deployment},
		{"StatefulSet", in("apps/v1", "statefulsets"), "db", retainingStatefulSet},
		{"DaemonSet", in("apps/v1", "daemonsets"), "web", g.daemonSet},
		{"Job", in("batch/v1", "jobs"), "web", g.job},
		{"CronJob", in("batch/v1", "cronjobs"), "web", g.cronJob},
		{"Service", m.Core("services", ""), "web", g.anyService},
		{"ConfigMap", m.Core("configmaps", ""), "settings", g.configMap},
		{"Secret", m.Core("secrets", ""), "key", g.secret},
		{"NetworkPolicy", in("networking.k8s.io/v1", "networkpolicies"), "web", g.networkPolicy},
		{"Ingress", in("networking.k8s.io/v1", "ingresses"), "web", g.ingress},
		{"PodDisruptionBudget", in("policy/v1", "poddisruptionbudgets"), "web", g.disruptionBudget},
		{"RoleBinding", in("rbac.authorization.k8s.io/v1", "rolebindings"), "web", g.roleBinding},
		{"Widget", in(m.group()+"/v1", "widgets"), "web", func() string { return g.widget(m.group()) }},
	}
	if server != "old" { // 1.24 answers the dry-run of an autoscaler with fields that the write removes
		autoscalers := in("autoscaling/v2", "horizontalpodautoscalers")
		m.subjects = append(m.subjects, subject{"HorizontalPodAutoscaler", autoscalers, "web", g.autoscaler})
	}
	return m
}

func (m *editedMember) randomManifests() []string {
	var manifests []string
	for _, s := range m.subjects {
		manifests = append(manifests, s.manifest())
	}
	m.t.Log(manifests)
	return manifests
}

func (m *editedMember) parse(manifest string) map[string]any {
	var content map[string]any
	Check(m.t, yaml.Unmarshal([]byte(manifest), &content))
	return content
}

// fresh returns what the server makes of a manifest where there is no such object yet.
func (m *editedMember) fresh(s subject, manifest string) map[string]any {
	labelled := fields.Named("metadata", "labels", "fleetdeck/bundle").With(m.parse(manifest), m.bundle.Name)
	response, err := m.first.Client.Do(m.t.Context(), kube.Request{
		Method:      http.MethodPost,
		Path:        strings.Replace(s.collection, "namespaces/"+string(m.Space), "namespaces/"+string(m.empty), 1),
		Query:       url.Values{"dryRun": {"All"}},
		ContentType: "application/json",
		Body:        kube.JSON(labelled),
	})
	Check(m.t, err)
	created, err := kube.Decode(response.Body)
	Check(m.t, err)
	return likeAnyOther(created)
}

// likeAnyOther leaves out what sets an object apart from any other of the same manifest.
func likeAnyOther(live *unstructured.Unstructured) map[string]any {
	content := fields.WithoutJobUID(contentOf(live))
	content = fields.WithoutAll(content, fields.Find(content, func(value any) bool { return reflect.DeepEqual(value, []any{}) }))
	return fields.Content(fields.WithoutAll(content, []fields.Path{
		fields.Named("metadata", "namespace"),
		fields.Named("metadata", "annotations"), // no manifest has any
		fields.Named("spec", "healthCheckNodePort"),
	}))
}

// edit gives an object some of the values of another valid manifest, or applies all of that. The server may refuse.
func (m *editedMember) edit(s subject, manager string) {
	other := s.manifest()
	var err error
	if manager == "applier" || manager == "kubectl" {
		err = m.first.Server.Apply(m.t.Context(), manager, m.In(other))
	} else {
		live := m.first.Object(s.path())
		edited := live.Object
		for _, difference := range fields.Compare(likeAnyOther(live), m.fresh(s, other)) {
			switch {
			case m.manifests.random.IntN(3) == 0:
			case difference.To == nil:
				edited = difference.Path.Without(edited)
			default:
				edited = difference.Path.With(edited, difference.To)
			}
		}
		other = string(kube.JSON(fields.MergePatch(live.Object, edited)))
		err = m.first.Patch(m.t.Context(), manager, s.path(), types.MergePatchType, other)
	}
	if err == nil {
		m.t.Logf("%s edits the %s: %s", manager, s.kind, other)
		m.edits++
	}
}

// requireManifestsFields allows an object to differ from a new one only in what its manifest leaves open.
func (m *editedMember) requireManifestsFields(s subject, manifest string) {
	stated := m.parse(manifest)
	if values, isSecret := stated["stringData"]; isSecret {
		stated["data"] = values
	}
	fresh := m.fresh(s, manifest)
	live := likeAnyOther(m.first.Object(s.path()))
	if !agreeOn(stated, fresh, live) {
		m.t.Errorf("the %s is\n%s\nand a new one\n%s", s.kind, kube.JSON(live), kube.JSON(fresh))
	}
}

// agreeOn reports whether a live value is as a fresh one wherever a manifest states something. A list may have further mappings.
func agreeOn(stated, fresh, live any) bool {
	switch stated := stated.(type) {
	case nil:
		return true
	case map[string]any:
		inFresh, _ := fresh.(map[string]any)
		inLive, _ := live.(map[string]any)
		for name, value := range stated {
			if !agreeOn(value, inFresh[name], inLive[name]) {
				return false
			}
		}
		return true
	case []any:
		inFresh, _ := fresh.([]any)
		inLive, _ := live.([]any)
		for i, item := range stated {
			if _, isMapping := item.(map[string]any); !isMapping {
				return reflect.DeepEqual(fresh, live)
			}
			if !slices.ContainsFunc(inLive, func(liveItem any) bool { return agreeOn(item, inFresh[i], liveItem) }) {
				return false
			}
		}
		return true
	}
	return reflect.DeepEqual(fresh, live)
}

var cannotBeRemoved = regexp.MustCompile(`cannot be removed in place .*(immutable|may not change)`)

// removeHandEdits approves the removal of those that a plan lists. An object on which they cannot change is created anew.
func (m *editedMember) removeHandEdits(plan shownPlan) {
	for _, edit := range plan.HandEdits {
		if cannotBeRemoved.MatchString(edit.Reason) {
			i := slices.IndexFunc(m.subjects, func(s subject) bool { return s.kind == edit.Kind })
			m.first.Delete(m.subjects[i].path())
			m.plan().apply()
			plan = m.plan().is()
		}
	}
	if len(plan.HandEdits) > 0 {
		for _, result := range plan.runOnly(plan.HandEdits...).Results {
			Check(m.t, Equal(fmt.Sprint(result.Ref, " ", result.Outcome, result.Message), fmt.Sprint(result.Ref, " done")))
		}
	}
	for _, edit := range m.plan().is().HandEdits {
		m.t.Errorf("%s is still edited: %s", edit.Ref, diffOf(edit))
	}
}

// requireLikeNew allows the objects no difference from new ones but an emptied mapping.
func (m *editedMember) requireLikeNew(manifests []string) {
	for i, s := range m.subjects {
		for _, difference := range fields.Compare(m.fresh(s, manifests[i]), likeAnyOther(m.first.Object(s.path()))) {
			if difference.From != nil || !reflect.DeepEqual(difference.To, map[string]any{}) {
				m.t.Errorf("%s: %s is %v, and in a new object %v", s.kind, difference.Path, difference.To, difference.From)
			}
		}
	}
}

func TestAnUpdateReachesWhatAFreshCreateWouldMake(t *testing.T) {
	t.Parallel()
	people := []string{"kubectl-edit", "kubectl-patch", "kubectl"}
	for seed := range uint64(Rounds(8)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := newEditedMember(t, []string{"eu", "us", "old"}[seed%3], seed)
			onlyPeople := seed%2 == 0
			managers := people
			if !onlyPeople {
				managers = append(slices.Clip(people), "operator", "applier")
			}
			m.save(m.randomManifests()...).plan().apply()
			for _, s := range m.subjects {
				for range m.manifests.random.IntN(4) {
					m.edit(s, m.manifests.one(managers...))
				}
			}
			if m.edits == 0 {
				t.Fatal("the server has accepted no edit")
			}

			manifests := m.randomManifests()
			plan := m.save(manifests...).plan()
			t.Log(details(plan.Plan))
			Check(t, Lacks(rows(plan.Plan), "blocked", "error"))
			plan.apply()
			plan = m.plan().is()
			for i, s := range m.subjects {
				m.requireManifestsFields(s, manifests[i])
			}
			if onlyPeople { // then the listed hand edits are all that sets the objects apart from new ones
				m.removeHandEdits(plan)
				m.requireLikeNew(manifests)
			}
		})
	}
}
