package manifest

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"fleetdeck/internal/k8s/secret"
)

// chartGeneratorKind is kustomize's name for what inflates helmCharts.
const chartGeneratorKind = "HelmChartInflationGenerator"

// chartEntry is one of the helmCharts of a kustomization.
type chartEntry struct {
	types.HelmChart
	// home is helmGlobals.chartHome.
	home  string
	owner *kustomization
	// boundary holds for its values files, and for the chart if that is not pulled.
	boundary boundary
}

// pullKey tells pulled charts apart.
type pullKey struct {
	repository, name, version string
	devel                     bool
}

// String names the chart for messages.
func (c chartEntry) String() string { return "chart " + secret.WithoutCredentials(c.Name) }

func (c chartEntry) check() error {
	switch {
	case c.Name == "":
		return errors.New("it needs a name")
	case strings.Contains(c.Name, "://"):
		return errors.New("name must not be an address; give that as repo")
	case strings.HasPrefix(c.Name, "-"), strings.HasPrefix(c.ReleaseName, "-"):
		return errors.New("name and releaseName must not start with -")
	case !slices.Contains([]string{"", "override", "merge", "replace"}, c.ValuesMerge):
		return errors.New("valuesMerge must be override, merge or replace")
	}
	return nil
}

// resolve makes a path of the entry absolute.
func (c chartEntry) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.owner.folder, path)
}

// localFolder is where kustomize looks for the chart before it pulls it.
func (c chartEntry) localFolder() string {
	home := c.resolve(cmp.Or(c.home, types.HelmDefaultHome))
	if c.Version != "" && c.Repo != "" {
		home = filepath.Join(home, c.Name+"-"+c.Version)
	}
	return filepath.Join(home, c.Name)
}

func (c chartEntry) pullKey() pullKey {
	return pullKey{repository: c.Repo, name: c.Name, version: c.Version, devel: c.Devel}
}

func (c chartEntry) pullArguments(folder string) []string {
	args := []string{"pull", "--untar", "--untardir=" + folder, "--version=" + c.Version}
	if c.Devel {
		args = append(args, "--devel")
	}
	if strings.HasPrefix(c.Repo, "oci://") {
		return append(args, "--", strings.TrimSuffix(c.Repo, "/")+"/"+c.Name)
	}
	return append(args, "--repo="+c.Repo, "--", c.Name)
}

// templateArguments always name a namespace, since helm would take that of the user's current context.
func (c chartEntry) templateArguments(folder string) []string {
	args := []string{"template", "--values=-", "--namespace=" + cmp.Or(c.Namespace, c.owner.namespace, "default")}
	for _, version := range c.ApiVersions {
		args = append(args, "--api-versions="+version)
	}
	for _, flag := range []struct {
		text  string
		isSet bool
	}{
		{"--kube-version=" + c.KubeVersion, c.KubeVersion != ""},
		{"--name-template=" + c.NameTemplate, c.NameTemplate != ""},
		{"--include-crds", c.IncludeCRDs},
		{"--skip-tests", c.SkipTests},
		{"--no-hooks", c.SkipHooks},
	} {
		if flag.isSet {
			args = append(args, flag.text)
		}
	}
	if c.ReleaseName == "" {
		return append(args, "--generate-name", "--", folder)
	}
	return append(args, "--", c.ReleaseName, folder)
}

// scrub returns an error of helm or of a parser without the chart's values and credentials. folder may be empty.
func (c chartEntry) scrub(err error, folder string, values ...map[string]any) error {
	chart := &Chart{Path: folder, Name: c.Name, Repository: c.Repo, Version: c.Version, Release: c.ReleaseName}
	return errors.New(hideParserQuotes(sensitiveValuesOf(chart, values).Scrub(err.Error())))
}
