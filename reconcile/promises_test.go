package reconcile_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile"
)

const allowAll = reconcile.AllowAdopt | reconcile.AllowReplace | reconcile.AllowCascade

// subject is one of the objects that the random manifests describe.
type subject struct {
	kind, collection, name string
	manifest               func() string
}

func (s subject) path() string { return s.collection + "/" + s.name }

// mixedMember is a namespace in which several tools and people have been at work.
type mixedMember struct {
	*rig
	manifests randomManifests
	subjects  []subject
	// collections has, by kind, all in which nothing may go unnamed.
	collections map[string]string
}

func newMixedMember(t *testing.T, seed uint64) *mixedMember {
	m := &mixedMember{rig: newRigWithControllers(t, "eu").named(), manifests: randomManifests{rand.New(rand.NewPCG(seed, 12))}}
	m.options.Allow = allowAll
	apps := "/apis/apps/v1/namespaces/" + string(m.Space)
	m.subjects = []subject{
		{"Deployment", apps + "/deployments", "web", m.manifests.deployment},
		{"StatefulSet", apps + "/statefulsets", "db", m.manifests.statefulSet},
		{"Service", m.Core("services", ""), "web", m.manifests.service},
		{"ConfigMap", m.Core("configmaps", ""), "settings", m.manifests.configMap},
		{"Secret", m.Core("secrets", ""), "key", m.manifests.secret},
	}
	m.collections = map[string]string{
		"ReplicaSet":            apps + "/replicasets",
		"PersistentVolumeClaim": m.Core("persistentvolumeclaims", ""),
	}
	for _, s := range m.subjects {
		m.collections[s.kind] = s.collection
	}
	return m
}

// populate makes each object in one of the ways that objects are made, or leaves it out, and then edits some by hand.
func (m *mixedMember) populate() {
	byMaker := map[string]string{}
	for _, s := range m.subjects {
		maker := m.manifests.one("apply", "create", "argocd-controller", "terraform", "helm", "fleetdeck", "fleetdeck", "nobody")
		manifest := s.manifest()
		byMaker[maker] += manifest
		m.t.Logf("made by %s:\n%s", maker, manifest)
	}
	for maker, manifests := range byMaker {
		switch maker {
		case "apply", "create":
			m.kubectl(manifests, maker, "-f", "-")
		case "argocd-controller", "terraform":
			m.kubectl(manifests, "apply", "--server-side", "--field-manager", maker, "-f", "-")
		case "helm":
			m.helmInstall(manifests)
		}
	}
	m.save(keep, byMaker["fleetdeck"]).plan().apply()
	for _, s := range m.subjects {
		live := m.first.Object(s.path())
		if live == nil {
			continue
		}
		for range m.manifests.random.IntN(3) {
			edit := m.manifests.handEdit(s.kind)
			m.t.Log("kubectl", edit)
			m.kubectl("", edit...)
		}
		if m.manifests.random.IntN(3) == 0 {
			m.first.Apply("operator", ownedBy(m.In(ConfigMap("of-"+strings.ToLower(s.kind), "1")), live))
		}
	}
}

func ownedBy(manifest string, owner *unstructured.Unstructured) string {
	return WithMetadata(manifest, fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s}]",
		owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID()))
}

func (m *mixedMember) helmInstall(manifests string) {
	chart := m.t.TempDir()
	Write(m.t, filepath.Join(chart, "Chart.yaml"), "{apiVersion: v2, name: shop, version: 1.0.0}")
	Write(m.t, filepath.Join(chart, "templates", "all.yaml"), manifests)
	install := exec.Command("env", "PATH="+HelmPath(m.t), "helm", "install", "shop", chart,
		"--namespace", string(m.Space), "--kubeconfig", Kubeconfig(m.t, m.first.Context()))
	install.Env = append(os.Environ(), "HOME="+m.t.TempDir())
	if output, err := install.CombinedOutput(); err != nil {
		m.t.Fatalf("helm install: %v\n%s", err, output)
	}
}

// awaitControllers waits until they have acted on each workload as it is now.
func (m *mixedMember) awaitControllers() {
	for _, s := range m.subjects[:2] {
		if live := m.first.Object(s.path()); live != nil {
			m.first.Await(s.path(), "status.observedGeneration", fmt.Sprint(live.GetGeneration()))
		}
	}
}

// snapshot has objects by "Kind name".
type snapshot map[string]*unstructured.Unstructured

func (m *mixedMember) snapshot() snapshot {
	m.awaitControllers()
	objects := snapshot{}
	for kind, collection := range m.collections {
		for _, name := range m.first.Names(collection) {
			if live := m.first.Object(collection + "/" + name); live != nil && live.GetLabels()["fleetdeck/state"] == "" {
				objects[kind+" "+name] = live
			}
		}
	}
	return objects
}

// contentOf leaves out what the server and its controllers choose. It is nil for a missing object.
func contentOf(live *unstructured.Unstructured) map[string]any {
	if live == nil {
		return nil
	}
	content := fields.Content(live.Object)
	chosen := []string{
		`metadata.annotations["deployment.kubernetes.io/revision"]`, `metadata.finalizers`,
		`spec.clusterIPs`, `spec.ports[*].nodePort`,
	}
	if address, _ := fields.Named("spec", "clusterIP").Get(content); address != "None" {
		chosen = append(chosen, "spec.clusterIP")
	}
	for _, text := range chosen {
		pattern, _ := fields.Parse(text)
		content = fields.WithoutAll(content, pattern.Expand(content))
	}
	return fields.Content(content)
}

// contentsBetween watches an object from one state to a later one, and returns each new content that it had.
func (m *mixedMember) contentsBetween(s subject, since string, before, after *unstructured.Unstructured) []string {
	if before == nil && after == nil ||
		before != nil && after != nil && before.GetResourceVersion() == after.GetResourceVersion() {
		return nil
	}
	if before != nil {
		since = before.GetResourceVersion()
	}
	query := url.Values{"watch": {"true"}, "resourceVersion": {since}, "fieldSelector": {"metadata.name=" + s.name}}
	request, err := http.NewRequestWithContext(m.t.Context(), http.MethodGet, s.collection+"?"+query.Encode(), nil)
	Check(m.t, err)
	stream, err := m.first.Client.Transport.RoundTrip(request)
	Check(m.t, err)
	defer func() { _ = stream.Body.Close() }()
	events := json.NewDecoder(stream.Body)
	contents := []string{string(kube.JSON(contentOf(before)))}
	for {
		var event struct {
			Type   string
			Object *unstructured.Unstructured
		}
		Check(m.t, events.Decode(&event))
		Check(m.t, Lacks(event.Type, "ERROR"))
		contents = append(contents, string(kube.JSON(contentOf(event.Object))))
		isLast := after == nil && event.Type == "DELETED" ||
			after != nil && event.Object.GetResourceVersion() == after.GetResourceVersion()
		if isLast {
			return slices.Compact(contents)[1:]
		}
	}
}

// observedDiff gives two states of an object in the form of diffOf, without owners.
func observedDiff(kind string, before, after *unstructured.Unstructured) string {
	lastApplied := fields.Named("metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
	var change reconcile.Change
	from := fields.Content(lastApplied.Without(contentOf(before)))
	to := fields.Content(lastApplied.Without(contentOf(after)))
	for _, difference := range fields.Compare(from, to) {
		change.Fields = append(change.Fields, reconcile.Field(difference.Show(secret.Cover{IsSecret: kind == "Secret"})))
	}
	return diffOf(&change)
}

func shownDiff(change *reconcile.Change) string {
	var withoutOwners reconcile.Change
	for _, field := range change.Fields {
		field.Owner = ""
		withoutOwners.Fields = append(withoutOwners.Fields, field)
	}
	return diffOf(&withoutOwners)
}

// applyAndCompare approves what a plan can write, and requires exactly that to happen.
func (m *mixedMember) applyAndCompare(before snapshot, plan shownPlan) (*reconcile.Progress, snapshot) {
	m.t.Helper()
	m.t.Log(details(plan.Plan))
	Check(m.t, Equal(plan.Errors, "[]"))
	writable := slices.DeleteFunc(slices.Clone(plan.Changes), func(c *reconcile.Change) bool {
		return c.Action == reconcile.Blocked
	})
	progress := plan.runOnly(writable...)
	for _, result := range progress.Results {
		Check(m.t, Equal(fmt.Sprint(result.Ref, " ", result.Outcome, " ", result.Message), fmt.Sprint(result.Ref, " done ")))
	}
	changes := map[string]*reconcile.Change{}
	named := map[string]bool{}
	for _, change := range writable {
		changes[change.Kind+" "+change.Name] = change
		named[change.Kind+" "+change.Name] = change.Action == reconcile.Delete || change.Action == reconcile.Replace
		for _, taken := range change.Takes {
			named[taken.Kind+" "+taken.Name] = true
			m.awaitGone(taken, before[taken.Kind+" "+taken.Name])
		}
	}
	after := m.snapshot()
	for key, was := range before {
		stays := after[key] != nil && after[key].GetUID() == was.GetUID() && after[key].GetDeletionTimestamp() == nil
		if stays == named[key] {
			m.t.Fatalf("%s: the plan names it as going: %t; it stays: %t", key, named[key], stays)
		}
	}
	for _, s := range m.subjects {
		key := s.kind + " " + s.name
		contents := m.contentsBetween(s, before["ConfigMap keep"].GetResourceVersion(), before[key], after[key])
		change := changes[key]
		switch {
		case len(contents) > 1, change == nil && len(contents) > 0:
			m.t.Fatalf("%s had these contents in turn:\n%s", key, strings.Join(contents, "\n"))
		case change == nil:
		case change.Action == reconcile.Update || change.Action == reconcile.Replace:
			Check(m.t, Equal(observedDiff(s.kind, before[key], after[key]), shownDiff(change)))
		default:
			Check(m.t, Equal(after[key] != nil, fmt.Sprint(change.Action == reconcile.Create)))
		}
	}
	return progress, after
}

func (m *mixedMember) awaitGone(taken reconcile.Ref, was *unstructured.Unstructured) {
	if was == nil {
		return
	}
	Eventually(m.t, func() error {
		return Lacks(m.first.Field(m.collections[taken.Kind]+"/"+taken.Name, "metadata.uid"), string(was.GetUID()))
	})
}

func TestWhatHappensIsWhatWasShownAndUndoTakesItBack(t *testing.T) {
	t.Parallel()
	for seed := range uint64(Rounds(8)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := newMixedMember(t, seed)
			m.populate()
			manifests := []string{ConfigMap("keep", "2")}
			for _, s := range m.subjects {
				manifests = append(manifests, m.manifests.rarely(s.manifest(), ""))
			}
			t.Log(manifests)
			before := m.snapshot()
			run, after := m.applyAndCompare(before, m.save(manifests...).plan())
			for _, change := range m.plan().Changes {
				Check(t, Equal(fmt.Sprint(change.Ref, " ", change.Action, diffOf(change)), fmt.Sprint(change.Ref, " blocked")))
			}

			_, restored := m.applyAndCompare(after, m.undo(run))
			for _, s := range m.subjects {
				key := s.kind + " " + s.name
				Check(t, Equal(string(kube.JSON(contentOf(restored[key]))), string(kube.JSON(contentOf(before[key])))))
			}
		})
	}
}
