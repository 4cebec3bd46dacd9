package review_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/review"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile"
	"fleetdeck/reconcile/manifest"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

// randomFleet is a bundle with variables on members that are edited at random.
type randomFleet struct {
	Space
	t        *testing.T
	random   *rand.Rand
	clusters map[string]Cluster
	members  *fleet.Fleet
	engine   *reconcile.Engine
	spec     reconcile.Spec
	// file has the manifests.
	file string
}

// The values are such that variables turn up where they do not belong: in longer words, in each other, and as plain text.
var (
	memberNames = []string{"eu", "eu-1", "eu-10", "us-1", "us-2", "ap-1", "ap-2", "queue"}
	texts       = []string{
		"plain", "eu", "${cluster}", "${region}", "queue.${region}.example", "${region}-${cluster}", "x${shard}", "eu-1",
		"$${region}", "${shard}", "${tier}.eu", `first\nhost ${cluster}\nlast\n`, `first\nhost eu\nlast\n`,
	}
	keys = []string{"a", "b", "${region}", "${cluster}.conf"}
)

func pick[T any](random *rand.Rand, items ...T) T { return items[random.IntN(len(items))] }

func newRandomFleet(t *testing.T, seed uint64) *randomFleet {
	f := &randomFleet{t: t, random: rand.New(rand.NewPCG(seed, 0)), clusters: map[string]Cluster{}}
	var contexts []sandbox.Context
	var rules []fleet.Rule
	for _, name := range memberNames {
		f.clusters[name] = Get(t, "eu").Partition(name)
		contexts = append(contexts, f.clusters[name].Context())
		rules = append(rules, fleet.Rule{
			Select: f.selector(name),
			Labels: map[string]string{"region": pick(f.random, "eu", "us", "ap")},
			Vars:   map[string]fleet.Variable{"shard": {Text: pick(f.random, "1", "2", "3"), Typed: true}, "tier": {Text: "web"}},
		})
	}
	f.Space = NewSpace(slices.Collect(maps.Values(f.clusters))...)
	var err error
	f.members, err = fleet.Open(t.Context(), fleet.Options{Kubeconfigs: []string{Kubeconfig(t, contexts...)}, Rules: rules})
	Check(t, err)
	t.Cleanup(f.members.Close)
	f.engine = reconcile.New(f.members, reconcile.Options{})
	f.file = filepath.Join(t.TempDir(), "all.yaml")
	f.spec.Bundles = []reconcile.Bundle{{
		Namespace: string(f.Space),
		Manifests: manifest.Source{Paths: []string{f.file}, Substitute: true},
		Overrides: []reconcile.Override{{Target: f.selector("us-*"), Vars: map[string]fleet.Variable{"tier": {Text: "db"}}}},
	}}
	return f
}

func (f *randomFleet) selector(glob string) fleet.Selector {
	selector, err := fleet.NewSelector([]string{glob}, "")
	Check(f.t, err)
	return selector
}

func (f *randomFleet) saveManifests() {
	var entries, env []string
	for _, key := range keys {
		if f.random.IntN(4) > 0 {
			entries = append(entries, fmt.Sprintf(`"%s": "%s"`, key, pick(f.random, texts...)))
		}
	}
	for _, name := range []string{"A", "B"}[:1+f.random.IntN(2)] {
		env = append(env, fmt.Sprintf(`{name: %s, value: "%s"}`, name, pick(f.random, texts...)))
	}
	configMap := "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: site}, data: {" + strings.Join(entries, ", ") + "}}\n"
	deployment := Deployment("web", pick(f.random, "web:1", "web:2", "${region}/web:1"), "env: ["+strings.Join(env, ", ")+"]")
	deployment = strings.Replace(deployment, "replicas: 2", "replicas: "+pick(f.random, "2", `"${shard}"`), 1)
	Write(f.t, f.file, configMap+deployment)
}

func (f *randomFleet) editByHand() {
	cluster := f.clusters[pick(f.random, memberNames...)]
	path := pick(f.random, f.ConfigMap("site"), f.Deployment("web"))
	switch {
	case cluster.Object(path) == nil:
	case f.random.IntN(3) == 0:
		cluster.Delete(path)
	case path == f.ConfigMap("site"):
		cluster.Edit("person", path, `{"data":{"a":"`+pick(f.random, "hotfix", "eu", "us")+`"}}`)
	default:
		cluster.Edit("person", path, `{"spec":{"replicas":`+pick(f.random, "1", "3", "9")+`}}`)
	}
}

func (f *randomFleet) object(member string, group *review.Group) *unstructured.Unstructured {
	if group.Kind == "ConfigMap" {
		return f.clusters[member].Object(f.ConfigMap(group.Name))
	}
	return f.clusters[member].Object(f.Deployment(group.Name))
}

func TestAGroupExpandsToEachMembersDiffAndApprovingItWritesJustThat(t *testing.T) {
	var withVariables, withVariants int
	for seed := range Rounds(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f := newRandomFleet(t, uint64(seed))
			var grouped *review.Review
			for range 6 {
				f.saveManifests()
				f.editByHand()
				f.editByHand()
				plan, err := f.engine.Plan(t.Context(), f.spec)
				Check(t, err)
				Check(t, Equal(plan.Errors, "[]"))
				grouped = review.New(plan, f.members.Snapshot(), grouped)
				for _, group := range grouped.Groups {
					requireExact(t, group)
					withVariables += len(review.Wording(listed).Legend(group))
					withVariants += group.VariantCount() - 1
					f.approveSome(grouped, group)
				}
			}
		})
	}
	if withVariables == 0 || withVariants == 0 {
		t.Errorf("the plans had %d variables and %d further variants, so they tested little", withVariables, withVariants)
	}
}

// approveSome approves a variant, some members, or all, and compares what each member then holds with its change.
func (f *randomFleet) approveSome(grouped *review.Review, group *review.Group) {
	chosen := pick(f.random, group.Members, group.Members, pick(f.random, group.Variants()...).Members, group.Members[:1])
	part := group.Only(func(member string) bool { return slices.Contains(chosen, member) })
	requireExact(f.t, part)
	before := map[string]*unstructured.Unstructured{}
	for _, member := range memberNames {
		before[member] = f.object(member, group)
	}
	run, err := f.engine.Apply(f.t.Context(), grouped.Plan.Propose(part.Changes, false).Approval)
	Check(f.t, err)
	Check(f.t, Equal(run.Wait().Succeeded(), "true"))
	for _, member := range memberNames {
		after := f.object(member, group)
		switch {
		case !slices.Contains(chosen, member):
			Check(f.t, Equal(string(kube.JSON(after)), string(kube.JSON(before[member]))))
		case before[member] == nil:
			shown, _ := fields.Decode(review.NewManifest(group.ChangeOn(member))).(map[string]any)
			for _, difference := range fields.Compare(shown, after.Object) {
				Check(f.t, Equal(difference.From, "<nil>")) // the server only adds its defaults
			}
		default:
			var written []fields.Shown
			for _, difference := range fields.Compare(fields.Content(before[member].Object), fields.Content(after.Object)) {
				written = append(written, difference.Show(secret.Cover{}))
			}
			Check(f.t, Equal(textsOf(written), fmt.Sprint(textsOf(fieldsOf(group.ChangeOn(member))))))
		}
	}
}

// requireExact checks, for each member, that its variant and the lines on screen give its exact change.
func requireExact(t *testing.T, group *review.Group) {
	t.Helper()
	var covered []string
	for _, variant := range group.Variants() {
		covered = append(covered, variant.Members...)
		for _, member := range variant.Members {
			change := group.ChangeOn(member)
			values := review.VariablesOn(group, member)
			var expanded []fields.Shown
			for _, field := range variant.Fields {
				expanded = append(expanded, fields.Shown{
					Path: expandText(field.Path, values),
					From: expand(field.Path, field.From, values),
					To:   expand(field.Path, field.To, values),
				})
			}
			Check(t, Equal(textsOf(expanded), fmt.Sprint(textsOf(fieldsOf(change)))))
			Check(t, Equal(string(expand("", variant.Manifest, values)), string(review.NewManifest(change))))
			if len(variant.Manifest) == 0 {
				exact := changedLines(fields.Diff(fieldsOf(change)), nil)
				Check(t, Equal(changedLines(linesOn(member, review.Wording(listed).Diff(group)), values), fmt.Sprint(exact)))
			}
		}
	}
	slices.Sort(covered)
	Check(t, Equal(covered, fmt.Sprint(group.Members)))
}

func fieldsOf(change *reconcile.Change) []fields.Shown {
	var shown []fields.Shown
	for _, field := range change.Fields {
		shown = append(shown, fields.Shown{Path: field.Path, From: field.From, To: field.To})
	}
	return shown
}

func textsOf(shown []fields.Shown) []string {
	var all []string
	for _, field := range shown {
		all = append(all, fmt.Sprintf("%s: %s to %s", field.Path, field.From, field.To))
	}
	slices.Sort(all)
	return all
}

func expandText(text string, values map[string]fleet.Variable) string {
	return regexp.MustCompile(`\$\{\w+\}`).ReplaceAllStringFunc(text, func(reference string) string {
		if value, isVariable := values[reference[2:len(reference)-1]]; isVariable {
			return value.Text
		}
		return reference
	})
}

// expand puts variables into the JSON at a path. In the replicas, which are the only number, a variable loses its quotes.
func expand(path string, encoded []byte, values map[string]fleet.Variable) []byte {
	if len(encoded) == 0 {
		return nil
	}
	text := strings.ReplaceAll(string(encoded), `"replicas":"${shard}"`, `"replicas":${shard}`)
	if path == "spec.replicas" {
		text = strings.Trim(text, `"`)
	}
	return kube.JSON(fields.Decode([]byte(expandText(text, values))))
}

// listed words members so that linesOn can read them back.
func listed(members []string) string { return "<" + strings.Join(members, "><") + ">" }

// linesOn reads a diff as a person would who wants to know what happens on one member.
func linesOn(member string, diff []fields.Line) []fields.Line {
	isNamedIn := func(text string) bool { return strings.Contains(text, "<"+member+">") }
	var lines []fields.Line
	inSection := true
	namedAt := map[string]bool{}
	for _, line := range diff {
		switch {
		case line.Mark == 0:
			inSection = !strings.Contains(line.Text, "<") || isNamedIn(line.Text)
		case !inSection:
		case isNamedIn(line.Comment):
			namedAt[line.Path] = true
			lines = append(lines, line)
		case strings.HasPrefix(line.Comment, "the other") && namedAt[line.Path], strings.Contains(line.Comment, "<"):
		default:
			lines = append(lines, line)
		}
	}
	return lines
}

// changedLines returns the lines that come or go, each after its path, without what depends on their place or on quoting.
func changedLines(diff []fields.Line, values map[string]fleet.Variable) []string {
	var lines []string
	for _, line := range diff {
		if line.Mark == '+' || line.Mark == '-' {
			text := expandText(fmt.Sprintf("%s %c %s", line.Path, line.Mark, strings.TrimSpace(line.Text)), values)
			lines = append(lines, strings.ReplaceAll(text, `"`, ""))
		}
	}
	slices.Sort(lines)
	return lines
}
