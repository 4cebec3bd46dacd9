package diff

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile/internal/desired"
)

// extra is a part of a live object that its manifest lacks, and that an update leaves alone unless the server refuses it.
type extra struct {
	path fields.Path
	// origin says how it got there.
	origin string
}

func (e extra) note() string {
	return "takes back " + e.path.String() + ", " + e.origin + ", which cannot stand beside the manifest"
}

// extrasByOrigin returns the extras of a state that was worked out from live, in the order in which they give way:
// those of people, those of other programs, and those that the server has filled in. No group is empty.
// Of the metadata only people's labels and annotations give way, and nothing does that Kubernetes' own controllers have set.
func extrasByOrigin(wanted *desired.Object, content, state map[string]any, live *unstructured.Unstructured) [][]extra {
	managers := fields.Managers(live.Object)
	var byHand, byPrograms, byServer []extra
	for _, path := range fields.Beyond(withoutGenerated(wanted, state), content, fields.UnionOf(managers)) {
		holders := slices.DeleteFunc(slices.Clone(managers), func(manager fields.Manager) bool {
			return !manager.Set.Holds(state, path)
		})
		person := slices.IndexFunc(holders, isHandTool)
		inMetadata := path[0].Name == "metadata"
		isLabelOrAnnotation := path.Overlaps(fields.Named("metadata", "labels")) ||
			path.Overlaps(fields.Named("metadata", "annotations"))
		isNoHandMark := person < 0 || !isLabelOrAnnotation
		switch {
		case isIgnored(wanted, live, path), inMetadata && isNoHandMark:
		case person >= 0:
			byHand = append(byHand, extra{path: path, origin: "set by hand with " + holders[person].Name})
		case len(holders) == 0:
			byServer = append(byServer, extra{path: path, origin: "filled in by the server"})
		case !slices.ContainsFunc(holders, isKubernetes):
			byPrograms = append(byPrograms, extra{path: path, origin: "set by " + otherManagersOf(holders, state, path)})
		}
	}
	return slices.DeleteFunc([][]extra{byHand, byPrograms, byServer}, func(group []extra) bool { return len(group) == 0 })
}

func withoutExtras(state map[string]any, extras []extra) map[string]any {
	paths := make([]fields.Path, len(extras))
	for i, one := range extras {
		paths[i] = one.path
	}
	return fields.WithoutAll(state, paths)
}
