package reconcile_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/config"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile"
	"fleetdeck/reconcile/manifest"
)

// repository is a folder with a fleetdeck.yaml, which is rendered without any server.
type repository struct {
	t    testing.TB
	root string
}

func newRepository(t testing.TB, settings string, files map[string]string) repository {
	t.Helper()
	r := repository{t: t, root: t.TempDir()}
	Write(t, filepath.Join(r.root, "fleetdeck.yaml"), settings)
	for name, text := range files {
		Write(t, filepath.Join(r.root, name), text)
	}
	return r
}

func (r repository) render(members ...*fleet.Member) ([][]*unstructured.Unstructured, error) {
	settings, err := config.Load(filepath.Join(r.root, "fleetdeck.yaml"))
	if err != nil {
		return nil, err
	}
	objects, _, err := reconcile.Render(r.t.Context(), settings.Bundles, members)
	return objects, err
}

// shown gives each object of a member as "namespace/name content", or the error, with paths relative to the folder.
func (r repository) shown(member *fleet.Member) string {
	objects, err := r.render(member)
	if err != nil {
		return strings.ReplaceAll(err.Error(), r.root+string(filepath.Separator), "")
	}
	var lines []string
	for _, object := range objects[0] {
		content := object.Object["data"]
		if content == nil {
			content = object.Object["spec"]
		}
		lines = append(lines, fmt.Sprintf("%s/%s %s", object.GetNamespace(), object.GetName(), kube.JSON(content)))
	}
	return strings.Join(lines, "\n")
}

// member takes labels as "name=value".
func member(name string, labels ...string) *fleet.Member {
	m := &fleet.Member{Name: name, Labels: map[string]string{}, State: fleet.Ready, Version: "v1.34.0"}
	for _, label := range labels {
		key, value, _ := strings.Cut(label, "=")
		m.Labels[key] = value
	}
	return m
}

func TestWithoutTheSettingsNothingIsSubstituted(t *testing.T) {
	r := newRepository(t, "bundles: [{name: a, path: 'odd-${cluster}'}]", map[string]string{
		"odd-${cluster}/a.yaml": ConfigMap("a", "${cluster} $${cluster} ${missing}"),
		"odd-eu/a.yaml":         ConfigMap("wrong", ""),
	})
	Check(t, Equal(r.shown(member("eu")), `/a {"value":"${cluster} $${cluster} ${missing}"}`))
}

func TestVariablesReachManifestsPatchesAndTheNamespace(t *testing.T) {
	r := newRepository(t, `bundles:
- name: a
  path: m
  namespace: shop-${env}
  substitute: true
  overrides:
  - {match: eu, vars: {size: 3, env: test}, patches: ["${cluster}.yaml"]}
`, map[string]string{
		"m/a.yaml": ConfigMap("'site-${cluster}'", "${size:=1}") + ConfigMap("plain", "$${cluster}") +
			Annotated(ConfigMap("script", "${HOME}"), "fleetdeck/substitute", "false") +
			"---\n{apiVersion: x.io/v1, kind: Widget, metadata: {name: w}, spec: {size: '${size:=1}'}}\n",
		"eu.yaml": "target: {kind: Widget}\npatch: |\n  - {op: add, path: /spec/from, value: '${note}'}\n",
	})
	Check(t, Equal(r.shown(member("us", "env=prod")), `shop-prod/site-us {"value":"1"}
shop-prod/plain {"value":"${cluster}"}
shop-prod/script {"value":"${HOME}"}
shop-prod/w {"size":1}`))
	Check(t, Contains(r.shown(member("eu", "env=prod", "note=a'}, {op: remove")),
		`shop-test/site-eu {"value":"3"}`, `shop-test/w {"from":"a'}, {op: remove","size":3}`))
	Check(t, Contains(r.shown(member("eu")), "eu: eu.yaml:", "variable ${note} is not set"))
	Check(t, Contains(r.shown(member("us")), "us: fleetdeck.yaml:4: variable ${env} is not set"))
	Check(t, Contains(r.shown(member("us", "env=A_B")), `fleetdeck.yaml:4: the bundle's namespace "shop-A_B" must be`))
	Check(t, Contains(r.shown(nil), "depends on the cluster"))
}

func TestAnUnknownVariableIsNamedWithFileLineAndMember(t *testing.T) {
	const script = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  run: |\n    echo\n    echo ${HOME}\n"
	for _, files := range []map[string]string{
		{"m/a.yaml": script},
		{"m/a.yaml": script, "m/kustomization.yaml": "resources: [a.yaml]"},
	} {
		r := newRepository(t, "bundles: [{name: a, path: m, substitute: true}]", files)
		Check(t, Contains(r.shown(member("eu")), "eu: ", "m/a.yaml:7: variable ${HOME} is not set"))
	}
}

func TestAVariableIsNeededOnlyWhereItsObjectGoes(t *testing.T) {
	r := newRepository(t, "bundles: [{name: a, path: m, substitute: true}]", map[string]string{
		"m/a.yaml": CRD("x.io") + "# ${none}\n" + Annotated(ConfigMap("gpu", "${driver}"), "fleetdeck/clusters", "gpu-*"),
	})
	Check(t, Lacks(r.shown(member("eu")), "driver", "gpu"))
	Check(t, Contains(r.shown(member("gpu-1")), "variable ${driver} is not set"))
}

func TestAMemberGetsTheFirstPathThatExists(t *testing.T) {
	const paths = `path: ["clusters/${cluster}", "envs/${env}"], exclude: [fleet.yaml, "old/**"]`
	files := map[string]string{
		"clusters/eu/a.yaml":       ConfigMap("own", ""),
		"clusters/eu/x/fleet.yaml": "defaultNamespace: x",
		"clusters/eu/old/b.yaml":   "broken: [",
		"envs/prod/a.yaml":         ConfigMap("shared", ""),
		"next/a.yaml":              ConfigMap("next", ""),
		"secret/a.yaml":            ConfigMap("outside", ""),
	}
	r := newRepository(t, "bundles:\n- {name: a, "+paths+", overrides: [{match: canary, path: next}]}", files)
	Check(t, Contains(r.shown(member("eu")), "/own "))
	Check(t, Contains(r.shown(member("us", "env=prod")), "/shared "))
	Check(t, Contains(r.shown(member("canary")), "/next "))
	Check(t, Contains(r.shown(member("ap", "env=test")), "ap: fleetdeck.yaml:2: none of", "clusters/ap, envs/test"))
	Check(t, Contains(r.shown(member("../secret")), "must name something below its folder"))
	Check(t, os.Symlink("nowhere", filepath.Join(r.root, "clusters/linked")))
	Check(t, Contains(r.shown(member("linked", "env=prod")), "clusters/linked: "))

	optional := newRepository(t, "bundles:\n- {name: a, optional: true, "+paths+"}", files)
	Check(t, Equal(optional.shown(member("ap", "env=test")), ""))
}

func TestAPathThatIsBrokenOrPartlyMissingIsAnError(t *testing.T) {
	files := map[string]string{"all/shop/a.yaml": ConfigMap("a", "")}
	r := newRepository(t, `bundles: [{name: a, optional: true, path: ["${cluster}/shop", all/shop]}]`, files)
	Check(t, os.Symlink("nowhere", filepath.Join(r.root, "eu")))
	Check(t, Contains(r.shown(member("eu")), "eu: eu/shop: "))
	r = newRepository(t, `bundles: [{name: a, optional: true, path: [all, misspelt]}]`, files)
	Check(t, Contains(r.shown(member("eu")), "eu: misspelt: "))
}

func TestAFolderThatHasGoneSelectsNothingMoreToPrune(t *testing.T) {
	r := newRig(t, "eu").named()
	r.bundle.Optional = true
	r.bundle.PruneSelector = "app=" + r.bundle.Name
	r.options.Allow = reconcile.AllowEmpty
	r.converge(ConfigMap("own", ""))
	r.first.Apply("test", WithMetadata(ConfigMap(r.bundle.Name, ""), "namespace: default, labels: {app: "+r.bundle.Name+"}"))
	Check(t, os.RemoveAll(r.bundle.Manifests.Paths[0]))
	r.plan().is("delete ConfigMap own [eu]")
}

func TestAMisspeltPlacementIsPointedOutInAMembersOwnFolder(t *testing.T) {
	r := newRig(t, "eu").named()
	root := t.TempDir()
	r.bundle.Manifests.Paths = []string{filepath.Join(root, "${cluster}")}
	Write(t, filepath.Join(root, "eu", "a.yaml"), keep)
	Write(t, filepath.Join(root, "eu", "b.yaml"), WithMetadata(ConfigMap("b", ""), "annotations: {fleetdeck/clusters: ue}"))
	r.plan().is("create ConfigMap keep [eu]").says(`"ue" matches no cluster`)
}

func TestANumberIsTextWhereKubernetesTakesNothingElse(t *testing.T) {
	const settings = "bundles: [{name: a, path: m, substitute: true, overrides: [{match: eu, vars: {v: 1.10}, patches: p}]}]"
	r := newRepository(t, settings,
		map[string]string{
			"m/a.yaml": Deployment("web", "web:1", "env: []") + "      tolerations: [{key: a, value: '${v}'}]\n",
			"p": "target: {kind: Deployment}\npatch:\n- {op: add, path: /spec/size, value: '${v}'}\n" +
				"- {op: add, path: /spec/template/spec/containers/0/env/-, value: {name: V, value: '${v}'}}\n",
		})
	Check(t, Contains(r.shown(member("eu")), `"size":1.1`, `{"name":"V","value":"1.10"}`, `{"key":"a","value":"1.10"}`))
}

func TestSettingsWithoutEffectAreRefused(t *testing.T) {
	for settings, want := range map[string]string{
		"path: m, overrides: [{match: a, version: '1'}]":              "has a version, but the bundle is no chart",
		"path: m, overrides: [{match: a, set: {a: b}}]":               "has set, but the bundle is no chart",
		"helm: {chart: ./c}, overrides: [{match: a, version: 1.0.0}]": "the chart is a local one",
		"path: m, exclude: ['[a']":                                    `"[a" is no glob`,
	} {
		r := newRepository(t, "bundles:\n- {name: a, "+settings+"}", nil)
		Check(t, Contains(r.shown(member("eu")), "fleetdeck.yaml:2: ", want))
	}
}

func TestAChartGetsItsValuesInOrder(t *testing.T) {
	r := newRepository(t, `bundles:
- name: a
  substitute: true
  helm:
    chart: ./chart
    release: a-${env}
    values: [values.yaml, {path: "values/${cluster}.yaml", optional: true}]
    set: {spec: {class: "nginx-${env}", list: [set], count: "${count:=2}"}}
  overrides:
  - {match: eu, set: {spec: {gone: null, word: "yes"}}, vars: {count: 5}}
`, map[string]string{
		"chart/Chart.yaml":  "{apiVersion: v2, name: c, version: 1.0.0}",
		"chart/values.yaml": "spec: {gone: default}",
		"chart/templates/a.yaml": "{apiVersion: x.io/v1, kind: Widget, metadata: {name: {{ .Release.Name }} }, " +
			"spec: {{ toJson .Values.spec }} }",
		"values.yaml":    "spec: {class: file, list: [a, b], host: '${cluster}.example', zone: all}",
		"values/eu.yaml": `spec: {zone: "\twest\n"}`,
	})
	Check(t, Equal(r.shown(member("us", "env=prod")),
		`/a-prod {"class":"nginx-prod","count":2,"gone":"default","host":"us.example","list":["set"],"zone":"all"}`))
	Check(t, Equal(r.shown(member("eu", "env=prod")),
		`/a-prod {"class":"nginx-prod","count":5,"host":"eu.example","list":["set"],"word":"yes","zone":"\twest\n"}`))
}

func TestANameAddsNoStructureThroughAChart(t *testing.T) {
	chartWith := func(value string) repository {
		return newRepository(t, "bundles: [{name: a, helm: {chart: ./c, set: {host: '${cluster}'}}}]", map[string]string{
			"c/Chart.yaml":       "{apiVersion: v2, name: c, version: 1.0.0}",
			"c/templates/a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  host: " + value + "\n",
		})
	}
	hostile := member("eu\n  added: key")
	unquoted := chartWith("{{ .Values.host }}")
	Check(t, Contains(unquoted.shown(hostile), "changes the structure of its objects"))
	for _, name := range []string{"a #b", "&a b", "!!str b"} {
		Check(t, Contains(unquoted.shown(member(name)), "of which YAML drops a part"))
		Check(t, Lacks(chartWith("{{ quote .Values.host }}").shown(member(name)), "YAML drops"))
	}
	Check(t, Equal(unquoted.shown(member("my cluster")), `/a {"host":"my cluster"}`))
	Check(t, Equal(chartWith("{{ quote .Values.host }}").shown(hostile), `/a {"host":"eu\n  added: key"}`))
	Check(t, Contains(chartWith("{{ tpl .Values.host . }}").shown(member("{{ .Values }}")), "could run as a template"))
}

// largeFleet has 100 Deployments, of which some use variables, and members whose variables all differ.
func largeFleet(t testing.TB, members, withVariables int) ([]reconcile.Bundle, []*fleet.Member) {
	t.Helper()
	var text strings.Builder
	for i := range 100 {
		image := "web:1"
		if i < withVariables {
			image = "${region}.example/web:${cluster}"
		}
		text.WriteString(Deployment(fmt.Sprint("web-", i), image))
	}
	path := Write(t, filepath.Join(t.TempDir(), "all.yaml"), text.String())
	source := manifest.Source{Paths: []string{path}, Substitute: true}
	bundle := reconcile.Bundle{Name: "shop", Namespace: "shop", Manifests: source}
	var all []*fleet.Member
	for i := range members {
		all = append(all, member(fmt.Sprint("c", i), fmt.Sprint("region=r", i)))
	}
	return []reconcile.Bundle{bundle}, all
}

func TestMembersShareWhatTheirVariablesDoNotChange(t *testing.T) {
	bundles, members := largeFleet(t, 2, 1)
	twin := member("c0", "region=r0", "unused=1")
	objects, _, err := reconcile.Render(t.Context(), bundles, append(members, twin))
	Check(t, err)
	isShared := func(member, object int) bool {
		return reflect.ValueOf(objects[0][object].Object).Pointer() == reflect.ValueOf(objects[member][object].Object).Pointer()
	}
	Check(t, Equal([]bool{isShared(1, 0), isShared(1, 1), isShared(2, 0)}, "[false true true]"))
}

func BenchmarkRenderForAThousandMembers(b *testing.B) {
	for name, withVariables := range map[string]int{"equal": 0, "own variables": 5} {
		b.Run(name, func(b *testing.B) {
			bundles, members := largeFleet(b, 1000, withVariables)
			var objects [][]*unstructured.Unstructured
			for b.Loop() {
				var err error
				objects, _, err = reconcile.Render(b.Context(), bundles, members)
				Check(b, err)
			}
			runtime.GC()
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			runtime.KeepAlive(objects)
			b.ReportMetric(float64(memory.HeapAlloc)/1e6, "heap-MB")
		})
	}
}

func TestAVariableThatYAMLNeedsInQuotesIsPointedOut(t *testing.T) {
	r := newRepository(t, "bundles:\n- {name: a, path: clusters/${cluster}}", nil)
	Check(t, Contains(r.shown(member("eu")), "fleetdeck.yaml:", "put a value with ${name} in quotes"))
}
