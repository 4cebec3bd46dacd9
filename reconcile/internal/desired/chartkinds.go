package desired

import (
	"maps"
	"regexp"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/kube"
)

// This file finds the kinds that a chart may ask for with .Capabilities.APIVersions.Has.
// An API group that is unknown does not tell its kinds, and Helm does not tell what a chart has asked.

// kindAfterSlash matches the end of "metrics.k8s.io/v1beta1/PodMetrics", and of a format such as "%s/PodMetrics".
var kindAfterSlash = regexp.MustCompile(`(?:v\d+(?:(?:alpha|beta)\d+)?|%[sv]|["'])/([A-Z][A-Za-z0-9]*)`)

// kindsNamedIn searches a chart, its subcharts and its values.
func kindsNamedIn(chart *helm.Chart) []string {
	kinds := map[string]bool{}
	search := func(text []byte) {
		for _, match := range kindAfterSlash.FindAllSubmatch(text, -1) {
			kinds[string(match[1])] = true
		}
	}
	search(kube.JSON(chart.Values))
	chart.Files.Walk(func(defaults map[string]any, files []*common.File) {
		search(kube.JSON(defaults))
		for _, file := range files {
			search(file.Data)
		}
	})
	return slices.Sorted(maps.Keys(kinds))
}

// assumedAPIs names some groups with each of some kinds, as a chart's Capabilities would.
func assumedAPIs(groups []schema.GroupVersion, kinds []string) []string {
	var assumed []string
	for _, group := range groups {
		assumed = append(assumed, group.String())
		for _, kind := range kinds {
			assumed = append(assumed, discovery.Name(group.WithKind(kind)))
		}
	}
	return assumed
}

// apiVersions lists some kinds as a chart's Capabilities has them.
func apiVersions(kinds []discovery.Kind) []string {
	var names []string
	for _, kind := range kinds {
		names = append(names, kind.GroupVersion().String(), discovery.Name(kind.GroupVersionKind))
	}
	slices.Sort(names)
	return slices.Compact(names)
}
