package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"fleetdeck/internal/base/yamldoc"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
)

// objectsOf gives the documents of text as sorted lines of JSON, so that layout and order do not count.
func objectsOf(text string) string {
	var objects []string
	for document := range yamldoc.Parse("", []byte(text)) {
		objects = append(objects, string(kube.JSON(document.Value)))
	}
	slices.Sort(objects)
	return strings.Join(objects, "\n")
}

func TestAKustomizationIsBuiltAsKubectlBuildsIt(t *testing.T) {
	o := newOperator(t, "eu")
	o.save("base/kustomization.yaml", "resources: [web.yaml]\nconfigMapGenerator: [{name: conf, files: [app.conf]}]\n")
	o.save("base/app.conf", "a=1\r\n")
	o.save("base/web.yaml", Deployment("web", "web:1", "envFrom: [{configMapRef: {name: conf}}]"))
	o.save("prod/kustomization.yaml", "resources: [../base]\nnamespace: ", string(o.Space), "\n",
		"commonLabels: {env: prod}\nimages: [{name: web, newTag: '2'}]\n")
	kubectl, err := sandbox.Kubectl(t.Context(), os.Stderr)
	Check(t, err)
	want, err := exec.Command(kubectl, "kustomize", filepath.Join(o.home, "prod")).Output()
	Check(t, err)
	Check(t, Equal(objectsOf(o.run(0, "render", "-k", "prod").prints("image: web:2").stdout), objectsOf(string(want))))
	o.run(0, "apply", "-f", "prod", "--all", "--yes")
	o.run(2, "plan", "-k", ".kube").complains("kustomization")

	deck := o.dashboard("-k", "prod").Press("3").WaitFor("No changes")
	o.save("base/app.conf", "a=2\n")
	deck.WaitFor("Changes 2]", "a=2")
	Check(t, Lacks(deck.Raw(), "deprecated"))
}

func TestAChartPicksEachMembersAPIVersion(t *testing.T) {
	o := newOperator(t, "eu", "old")
	o.env = []string{"PATH=" + HelmPath(t)}
	o.save("eu.yaml", "queues: 32")
	o.save("fleetdeck.yaml", fmt.Sprintf(`bundles:
- {name: %[1]s, stateNamespace: %[1]s, helm: {chart: %[2]s/examples/chart}, overrides: [{match: eu, values: [eu.yaml]}]}
`, o.Space, checkout))
	renderedForOld := o.run(0, "render", "--context", "old").prints("queues: 16").stdout
	o.run(0, "render", "--context", "eu").prints("flowcontrol.apiserver.k8s.io/v1\n", "queues: 32")
	o.run(2, "render").complains("choose one cluster with --context")
	o.run(0, "apply", "--all", "--yes").prints("2 done")
	o.run(0, "plan")
	usedKinds := o.run(0, "kinds", "--used").prints("PriorityLevelConfiguration").stdout
	Check(t, Lacks(usedKinds, "Pod"))
	o.dashboard().WaitFor("in sync").Press("2", "u").WaitFor("KIND (used)", "PriorityLevelConfiguration")

	t.Run("1.24", func(t *testing.T) {
		NeedsOldest(t)
		Check(t, Contains(renderedForOld, "flowcontrol.apiserver.k8s.io/v1beta2\n"))
		Check(t, Contains(usedKinds, "v1beta2  PriorityLevelConfiguration  other-version  served"))
	})
}

func TestOverridesAndRenderNeedNoCluster(t *testing.T) {
	o := newOperator(t)
	o.Space = "shop"
	o.save("m/a.yaml", Deployment("web", "web:1"), Secret("s", "password: marker"))
	Check(t, Lacks(o.run(0, "render", "-f", "m").prints("password: (hidden)").stdout, "marker", "bWFya2Vy"))
	o.run(0, "render", "-f", "m", "--show-secrets").prints("password: bWFya2Vy")

	o.setContexts(sandbox.Context{Name: "prod", Address: sandbox.FreeAddress()},
		sandbox.Context{Name: "test", Address: sandbox.FreeAddress()})
	o.save("big.yaml", "{kind: Deployment, metadata: {name: web}, spec: {replicas: 9}}")
	o.save("fleetdeck.yaml", "clusters: [{match: prod, labels: {env: prod}}]\nbundles:\n",
		o.bundleEntry("m", "overrides: [{selector: env=prod, patches: big.yaml}]"))
	o.run(0, "render", "--context", "prod").prints("replicas: 9", "fleetdeck/bundle: m")
	o.run(0, "render", "--context", "test").prints("replicas: 2")
	o.save("big.yaml", "{kind: Deployment, metadata: {name: api}}").save("m/b.yaml", "a: [")
	o.run(2, "render", "--context", "test").complains("m/b.yaml:1:")
	Check(t, os.Remove(filepath.Join(o.home, "m", "b.yaml")))
	o.run(2, "render", "--context", "test").complains("big.yaml:1: the patch matches nothing")
}

func TestFilesAsPowerShellSavesThem(t *testing.T) {
	o := newOperator(t, "eu")
	o.save("m/a.YML", ConfigMap("a", "grüße")).save("fleetdeck.yaml", "bundles:\n", o.bundleEntry("m", "match: eu"))
	want := o.run(1, "plan").prints("grüße").stdout
	for _, name := range []string{"m/a.YML", "fleetdeck.yaml", ".kube/config"} {
		text, err := os.ReadFile(filepath.Join(o.home, name))
		Check(t, err)
		var wide []byte
		for _, unit := range utf16.Encode([]rune("\uFEFF" + strings.ReplaceAll(string(text), "\n", "\r\n"))) {
			wide = append(wide, byte(unit), byte(unit>>8))
		}
		Write(t, filepath.Join(o.home, name), string(wide))
	}
	Check(t, Equal(o.run(1, "plan").stdout, want))
}
