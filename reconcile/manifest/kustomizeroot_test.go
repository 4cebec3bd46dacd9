package manifest_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"fleetdeck/internal/base/realpath"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/manifest"
)

// kustomized gives the objects of a kustomization as JSON, one a line and sorted, or else its errors.
func kustomized(t *testing.T, path string, settings manifest.Kustomize, options manifest.Options) string {
	t.Helper()
	source := manifest.Source{Kustomizations: []string{path}, Kustomize: settings}
	return objectsOrErrors(manifest.Read(t.Context(), source, options))
}

func objectsOrErrors(bundle *manifest.Bundle, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	var lines []string
	for _, object := range bundle.Objects {
		lines = append(lines, string(kube.JSON(object.Object)))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// byKustomizeAlone is kustomized by `kustomize build --enable-helm --load-restrictor LoadRestrictionsNone`.
// It writes the charts that it pulls beside the kustomization.
func byKustomizeAlone(t *testing.T, path string) string {
	t.Helper()
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone
	options.PluginConfig.HelmConfig = types.HelmConfig{Enabled: true, Command: "helm"}
	resources, err := krusty.MakeKustomizer(options).Run(filesys.MakeFsOnDisk(), path)
	Check(t, err)
	text, err := resources.AsYaml()
	Check(t, err)
	bundle, err := manifest.Read(t.Context(), manifest.Source{Text: text}, manifest.Options{})
	Check(t, err)
	return objectsOrErrors(bundle, nil)
}

func TestAKustomizationReadsAnywhereUnderItsRoot(t *testing.T) {
	root := realpath.Of(folder(t, map[string]string{
		"clusters/eu/kustomization.yaml": "resources: [../../shared/web.yaml, ../../base]\n" +
			"patches: [{path: ../../shared/patch.yaml}]\nsecretGenerator: [{name: s, envs: [../../shared/s.env]}]\n" +
			"configMapGenerator: [{name: source, files: [kustomization.yaml, base=../../base/kustomization.yaml]}]",
		"base/kustomization.yaml": "# as it was written\nresources: [../shared/a.yaml]",
		"shared/web.yaml":         Deployment("web", "web:1"),
		"shared/a.yaml":           ConfigMap("a", "1"),
		"shared/patch.yaml":       "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 7}}",
		"shared/s.env":            "A=b",
	}))
	eu := filepath.Join(root, "clusters/eu")
	var reported []string
	got := kustomized(t, eu, manifest.Kustomize{Root: root}, manifest.Options{
		OnRead: func(path string) { reported = append(reported, path) },
	})
	Check(t, Equal(got, byKustomizeAlone(t, eu)))
	Check(t, Contains(got, `"replicas":7`, "as it was written"))
	Check(t, Contains(reported, filepath.Join(root, "shared/patch.yaml"), filepath.Join(root, "shared/s.env")))
	Check(t, Lacks(reported, ".fleetdeck"))

	Check(t, Contains(kustomized(t, eu, manifest.Kustomize{}, manifest.Options{}),
		filepath.Join(root, "shared/web.yaml")+" is outside the folder of its kustomization", "`kustomize: {root: …}`"))
}

func TestAKustomizationReadsNothingOutsideItsRoot(t *testing.T) {
	top := realpath.Of(folder(t, map[string]string{
		"repo-private/a.yaml":             ConfigMap("a", "marker"),
		"repo-private/kustomization.yaml": "resources: [a.yaml]",
	}))
	private := filepath.Join(top, "repo-private")
	app := filepath.Join(top, "repo/app")
	settings := manifest.Kustomize{Root: filepath.Join(top, "repo")}
	Check(t, os.MkdirAll(app, 0o700))
	Check(t, os.Symlink(filepath.Join(private, "a.yaml"), filepath.Join(app, "file.yaml")))
	Check(t, os.Symlink(private, filepath.Join(app, "folder")))
	for _, text := range []string{
		"resources: [../../repo-private/a.yaml]",
		"resources: [../../repo-private]",
		"resources: [file.yaml]",
		"resources: [folder]",
		"patches: [{path: folder/a.yaml}]",
		"configMapGenerator: [{name: c, files: ['" + filepath.Join(private, "a.yaml") + "']}]",
	} {
		path := Write(t, filepath.Join(app, "kustomization.yaml"), text)
		got := kustomized(t, app, settings, manifest.Options{})
		Check(t, Contains(got, "error: "+path+": kustomize: "+private, "is outside "+settings.Root+", which the bundle names"))
		Check(t, Lacks(got, "marker"))
	}
	Check(t, Contains(kustomized(t, private, settings, manifest.Options{}), private+" is outside "+settings.Root))
}

func TestAnEnvFileIsCheckedBehindALink(t *testing.T) {
	root := folder(t, map[string]string{
		"app/kustomization.yaml": "secretGenerator: [{name: s, envs: [link.env]}]",
		"shared/s.env":           "A=b\nmarker",
	})
	Check(t, os.Symlink("../shared/s.env", filepath.Join(root, "app/link.env")))
	got := kustomized(t, filepath.Join(root, "app"), manifest.Kustomize{Root: root}, manifest.Options{})
	Check(t, Contains(got, "s.env:2: secretGenerator: each line must be KEY=value"))
	Check(t, Lacks(got, "marker"))
}
