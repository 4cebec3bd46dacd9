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

	"fleetdeck/internal/base/filewatch"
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

func TestTheErrorsOfARelativeFolderHaveRelativePaths(t *testing.T) {
	root := folder(t, map[string]string{
		"app/kustomization.yaml": "resources: [../shared/a.yaml]",
		"shared/a.yaml":          ConfigMap("a", "1"),
	})
	t.Chdir(root)
	got := kustomized(t, "app", manifest.Kustomize{}, manifest.Options{})
	Check(t, Contains(got, "error: app: kustomize: shared/a.yaml is outside the folder"))
	t.Chdir("app")
	got = kustomized(t, ".", manifest.Kustomize{}, manifest.Options{})
	Check(t, Contains(got, "error: .: kustomize: ../shared/a.yaml is outside the folder"))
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

func TestAnEnvFileIsCheckedWhereverItsGeneratorIsWritten(t *testing.T) {
	const generator = "{apiVersion: builtin, kind: SecretGenerator, metadata: {name: s}, envs: [s.env]}"
	root := folder(t, map[string]string{
		"shared/linked.yaml":        "secretGenerator: [{name: s, envs: [s.env]}]",
		"shared/generator.yaml":     generator,
		"file/kustomization.yaml":   "generators: [../shared/generator.yaml]",
		"inline/kustomization.yaml": "generators: ['" + generator + "']",
		"twice/kustomization.yaml":  "namePrefix: a\nnamePrefix: b\nsecretGenerator: [{name: s, envs: [s.env]}]",
		"link/s.env":                "",
	})
	Check(t, os.Symlink("../shared/linked.yaml", filepath.Join(root, "link/kustomization.yaml")))
	for _, app := range []string{"file", "inline", "twice", "link"} {
		Write(t, filepath.Join(root, app, "s.env"), "A=b\nmarker")
		got := kustomized(t, filepath.Join(root, app), manifest.Kustomize{Root: root}, manifest.Options{})
		Check(t, Contains(got, app+"/s.env:2: secretGenerator: each line must be KEY=value"))
		Check(t, Lacks(got, "marker"))
	}
	Check(t, Contains(kustomized(t, filepath.Join(root, "link"), manifest.Kustomize{}, manifest.Options{}),
		"linked.yaml is outside the folder of its kustomization", "`kustomize: {root: …}`"))
}

func TestALinkThatComesToLeadElsewhereIsNoticed(t *testing.T) {
	useHelm(t)
	for link, target := range map[string]string{
		"app/base":                      "base",
		"app/charts/c":                  "c",
		"app/charts/d/templates/a.yaml": "base/a.yaml",
	} {
		files := map[string]string{
			"app/kustomization.yaml":         "resources: [base]\nhelmCharts: [{name: c, skipHooks: true}, {name: d}]",
			"app/charts/d/Chart.yaml":        "{apiVersion: v2, name: d, version: 1.0.0}",
			"app/charts/d/templates/_no.tpl": "",
		}
		for _, version := range []string{"v1", "v2"} {
			files = withChart(version, files)
			files[version+"/base/kustomization.yaml"] = "resources: [a.yaml]\nnamePrefix: base-"
			files[version+"/base/a.yaml"] = ConfigMap("a", version)
		}
		root := folder(t, files)
		Check(t, os.Symlink(filepath.Join(root, "v1/base"), filepath.Join(root, "app/base")))
		Check(t, os.Symlink(filepath.Join(root, "v1/c"), filepath.Join(root, "app/charts/c")))
		Check(t, os.Symlink(filepath.Join(root, "v1/base/a.yaml"), filepath.Join(root, "app/charts/d/templates/a.yaml")))
		stamps := filewatch.Stamps{}
		settings := manifest.Kustomize{Root: root, Helm: true}
		Check(t, Contains(kustomized(t, filepath.Join(root, "app"), settings, manifest.Options{OnRead: stamps.Add}), "base-a"))
		Check(t, os.Remove(filepath.Join(root, link)))
		Check(t, os.Symlink(filepath.Join(root, "v2", target), filepath.Join(root, link)))
		if !stamps.Changed() {
			t.Errorf("%s leads elsewhere, and no file that was reported has changed", link)
		}
	}
}
