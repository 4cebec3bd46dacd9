package reconcile_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/fleet"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
	"fleetdeck/reconcile/manifest"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

// maxBundles is how many bundles a rig has room for. The slice must never move, since tests keep pointers into it.
const maxBundles = 4

// rig is an operator with one bundle, in a namespace of its own on each cluster.
// A test changes its fields, and the next plan is made with them.
type rig struct {
	Space
	t        *testing.T
	clusters map[string]Cluster // by name
	first    Cluster            // the one that was named first

	contexts     []sandbox.Context
	fleetOptions fleet.Options
	options      reconcile.Options
	spec         reconcile.Spec
	bundle       *reconcile.Bundle // the first of spec
	kubeconfig   string            // the path of the one that the last engine read
}

// newRig makes the test parallel, and gives it API servers on which nothing acts.
func newRig(t *testing.T, names ...string) *rig {
	t.Helper()
	return newRigOn(t, Get, names)
}

// newRigWithControllers makes the test parallel, and gives it clusters with controllers and a node.
func newRigWithControllers(t *testing.T, names ...string) *rig {
	t.Helper()
	return newRigOn(t, WithControllers, names)
}

func newRigOn(t *testing.T, get func(testing.TB, string) Cluster, names []string) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{t: t, clusters: map[string]Cluster{}}
	for _, name := range names {
		r.clusters[name] = get(t, name)
		r.contexts = append(r.contexts, r.clusters[name].Context())
	}
	r.first = r.clusters[names[0]]
	r.Space = NewSpace(slices.Collect(maps.Values(r.clusters))...)
	r.spec.Bundles = make([]reconcile.Bundle, 0, maxBundles)
	r.bundle = r.addBundle()
	return r
}

func (r *rig) addBundle() *reconcile.Bundle {
	source := manifest.Source{Paths: []string{r.t.TempDir()}}
	r.spec.Bundles = append(r.spec.Bundles, reconcile.Bundle{Namespace: string(r.Space), Manifests: source})
	return &r.spec.Bundles[len(r.spec.Bundles)-1]
}

// named gives the bundle a name of its own, and its state the rig's namespace.
func (r *rig) named() *rig {
	r.bundle.Name = Unique()
	r.bundle.StateNamespace = string(r.Space)
	return r
}

// secondBundle adds another named bundle.
func (r *rig) secondBundle() *reconcile.Bundle {
	second := r.addBundle()
	second.Name = r.bundle.Name + "-2"
	second.StateNamespace = string(r.Space)
	return second
}

// inWaves makes the first cluster the canary, and the others production, half of them at a time.
func (r *rig) inWaves(canary reconcile.Wave) *rig {
	canary.Name = "canary"
	canary.Target = match(r.t, r.contexts[0].Name)
	r.spec.Waves = []reconcile.Wave{canary, {Name: "production", Batch: 50, Percent: true, Timeout: time.Hour}}
	return r
}

// intercept sends the requests for the first cluster through an interceptor.
func (r *rig) intercept(interceptor sandbox.Interceptor) {
	r.t.Helper()
	r.contexts[0] = r.first.Through(interceptor)
}

// save makes manifests all that the first bundle has.
func (r *rig) save(manifests ...string) *rig { return r.saveTo(r.bundle, manifests...) }

func (r *rig) saveTo(bundle *reconcile.Bundle, manifests ...string) *rig {
	r.t.Helper()
	Write(r.t, filepath.Join(bundle.Manifests.Paths[0], "all.yaml"), strings.Join(manifests, ""))
	return r
}

func (r *rig) inventoryPath() string { return r.ConfigMap("fleetdeck-" + r.bundle.Name) }

// withBundleLabel puts a manifest in the rig's namespace, labelled as if the bundle had applied it.
func (r *rig) withBundleLabel(text string) string {
	return WithMetadata(r.In(text), "labels: {app: shop, fleetdeck/bundle: "+r.bundle.Name+"}")
}

// engine connects to the members anew each time, as a command does.
func (r *rig) engine() *reconcile.Engine {
	r.t.Helper()
	r.kubeconfig = Kubeconfig(r.t, r.contexts...)
	r.fleetOptions.Kubeconfigs = []string{r.kubeconfig}
	members, err := fleet.Open(r.t.Context(), r.fleetOptions)
	Check(r.t, err)
	r.t.Cleanup(members.Close)
	return reconcile.New(members, r.options)
}

func (r *rig) plan() shownPlan {
	r.t.Helper()
	engine := r.engine()
	plan, err := engine.Plan(r.t.Context(), r.spec)
	Check(r.t, err)
	return shownPlan{Plan: plan, t: r.t, engine: engine}
}

// undo plans the undoing of a run.
func (r *rig) undo(run *reconcile.Progress) shownPlan {
	r.t.Helper()
	engine := r.engine()
	plan, err := engine.Undo(r.t.Context(), run.Run, nil)
	Check(r.t, err)
	return shownPlan{Plan: plan, t: r.t, engine: engine}
}

// loadPlan opens the content of a saved plan.
func (r *rig) loadPlan(content []byte) shownPlan {
	r.t.Helper()
	saved, err := reconcile.ReadPlan(content)
	Check(r.t, err)
	engine := r.engine()
	plan, err := engine.Resume(r.t.Context(), saved)
	Check(r.t, err)
	return shownPlan{Plan: plan, t: r.t, engine: engine}
}

// watch starts a live plan.
func (r *rig) watch() *reconcile.Live {
	r.fleetOptions.Live = true
	live := r.engine().Watch(r.t.Context(), r.spec)
	r.t.Cleanup(live.Close)
	return live
}

// converge saves manifests, applies them, and requires the next plan to be empty.
func (r *rig) converge(manifests ...string) *reconcile.Progress {
	r.t.Helper()
	progress := r.save(manifests...).plan().apply()
	r.plan().is()
	return progress
}

// kubectl acts on the first cluster, in the rig's namespace.
func (r *rig) kubectl(stdin string, args ...string) {
	r.t.Helper()
	binary, err := sandbox.Kubectl(r.t.Context(), os.Stderr)
	Check(r.t, err)
	flags := []string{"--kubeconfig", Kubeconfig(r.t, r.first.Context()), "-n", string(r.Space), "--cache-dir", r.t.TempDir()}
	cmd := exec.Command(binary, append(args, flags...)...)
	cmd.Stdin = strings.NewReader(stdin)
	if output, err := cmd.CombinedOutput(); err != nil {
		r.t.Fatalf("kubectl %v: %v\n%s", args, err, output)
	}
}

// match selects members by name.
func match(t *testing.T, globs ...string) fleet.Selector {
	t.Helper()
	selector, err := fleet.NewSelector(globs, "")
	Check(t, err)
	return selector
}

func (r *rig) leasePath() string {
	return "/apis/coordination.k8s.io/v1/namespaces/" + string(r.Space) + "/leases/fleetdeck-" + r.bundle.Name
}

// jsonPatch changes an object on the first cluster. value is JSON.
func (r *rig) jsonPatch(manager, object, op, path, value string) {
	r.t.Helper()
	patch := fmt.Sprintf(`[{"op": %q, "path": %q, "value": %s}]`, op, path, value)
	Check(r.t, r.first.Patch(r.t.Context(), manager, object, types.JSONPatchType, patch))
}

func (r *rig) group() string { return string(r.Space) + ".example.com" }

// setStatus writes the status of a custom resource on the first cluster, once that exists.
func (r *rig) setStatus(path, status string) {
	r.t.Helper()
	Eventually(r.t, func() error {
		return r.first.Patch(r.t.Context(), "controller", path, types.MergePatchType, `{"status":`+status+`}`)
	})
}

// addPolicy has the first cluster deny an operation on a core resource in the rig's namespace, unless a validation holds.
func (r *rig) addPolicy(operation, resource, validation string) {
	r.t.Helper()
	r.first.Apply("test", fmt.Sprintf(`---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [%[2]s], resources: [%[3]s]}]
  validations: [{%[4]s}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`, r.Space, operation, resource, validation))
}

// withChart has the first bundle apply a chart, under the name shop, without a release.
func (r *rig) withChart(templates string) *rig {
	chart := &manifest.Chart{Path: SaveChart(r.t, shopValues, templates), Release: "shop"}
	r.named().bundle.Manifests = manifest.Source{Chart: chart}
	return r
}

// withRelease has it keep that chart as a release.
func (r *rig) withRelease(templates string) *rig {
	r.withChart(templates).chart().AsRelease = true
	return r
}

func (r *rig) chart() *manifest.Chart { return r.bundle.Manifests.Chart }

// set takes keys and values, which are all that the chart then gets.
func (r *rig) set(pairs ...string) *rig {
	values := map[string]any{}
	for i := 0; i < len(pairs); i += 2 {
		values[pairs[i]] = pairs[i+1]
	}
	r.chart().Set = values
	return r
}

// adopting gives that consent to the rig's later plans.
func (r *rig) adopting() *rig {
	r.options.Allow |= reconcile.AllowAdopt
	return r
}

// helm acts on the first cluster.
func (r *rig) helm(major int) Helm { return NewHelm(r.t, major, r.first.Context(), r.Space) }

func (r *rig) password() string { return r.first.Field(r.Core("secrets", "db"), "data.password") }

func (r *rig) firstRecordPath() string { return r.Core("secrets", "sh.helm.release.v1.shop.v1") }

// logWrites follows those of fleetdeck on the first cluster.
func (r *rig) logWrites() *writeLog {
	log := &writeLog{}
	r.intercept(log.intercept)
	return log
}

// priorityClass has a description, whose edit raises no generation.
func (r *rig) priorityClass() string {
	const text = "---\napiVersion: scheduling.k8s.io/v1\nkind: PriorityClass\nmetadata: {name: %s}\nvalue: 1\ndescription: ours\n"
	return fmt.Sprintf(text, r.Space)
}

func (r *rig) priorityClassPath() string {
	return "/apis/scheduling.k8s.io/v1/priorityclasses/" + string(r.Space)
}

func (r *rig) widgetPath(name string) string {
	return "/apis/" + r.group() + "/v1/namespaces/" + string(r.Space) + "/widgets/" + name
}
