package desired

import (
	"cmp"
	"fmt"
	"slices"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/manifest"
)

// snapshot has the content of a chart's objects and hooks, under names that are the same in another render.
type snapshot map[string]map[string]any

// pathsByName has fields of the objects in a snapshot.
type pathsByName map[string][]fields.Path

func snapshotName(source manifest.Object, defaultNamespace string) string {
	kind := source.GroupVersionKind().GroupKind()
	return fmt.Sprintf("%s %s/%s", kind, cmp.Or(source.GetNamespace(), defaultNamespace), source.GetName())
}

// snapshotOf knows a hook by its file and its place there, since its name is often random.
func snapshotOf(objects []manifest.Object, hooks []*helm.Hook, defaultNamespace string) snapshot {
	return snapshotByPlace(objects, hooks, defaultNamespace, func(string) bool { return true })
}

// snapshotByPlace does the same for each object whose name is not stable, as one that has the revision in it.
func snapshotByPlace(
	objects []manifest.Object, hooks []*helm.Hook, defaultNamespace string, isStable func(string) bool,
) snapshot {
	taken := snapshot{}
	seen := map[string]int{}
	nextIn := func(place string) string {
		seen[place]++
		return fmt.Sprintf("%s, number %d", place, seen[place])
	}
	for _, source := range objects {
		name := snapshotName(source, defaultNamespace)
		if !isStable(name) {
			name = nextIn(source.GetKind() + " in " + source.File)
		}
		taken[name] = source.Object
	}
	for _, hook := range hooks {
		taken[nextIn("hook "+hook.Kind+" in "+hook.Path)] = manifestOfHook(hook).Object
	}
	return taken
}

// differencesFrom lists the fields that another snapshot has otherwise. Of an object that it lacks, that is all of them.
func (s snapshot) differencesFrom(other snapshot) pathsByName {
	differing := pathsByName{}
	for name, content := range s {
		for _, difference := range fields.Compare(content, other[name]) {
			differing[name] = append(differing[name], difference.Path)
		}
	}
	return differing
}

// isExplainedBy reports whether a recorded snapshot could have come from the same chart as two renders, one as an
// install and one as an upgrade. It passes over all in which those two differ, and over the generated fields.
func (s snapshot) isExplainedBy(install, upgrade snapshot, generated pathsByName) bool {
	for name := range s {
		if install[name] == nil && upgrade[name] == nil {
			return false
		}
	}
	varying := upgrade.differencesFrom(install)
	for name, content := range upgrade {
		if install[name] == nil {
			continue
		}
		if s[name] == nil {
			return false
		}
		open := slices.Concat(varying[name], generated[name])
		for _, difference := range fields.Compare(withoutMarks(s[name]), withoutMarks(content)) {
			if !slices.ContainsFunc(open, difference.Path.Overlaps) {
				return false
			}
		}
	}
	return true
}

// withoutHiddenValues leaves a Secret's data out whole, so that it counts the same whether it is generated or looked up.
func withoutHiddenValues(content map[string]any) map[string]any {
	if secret.Is(content) {
		content = fields.WithoutAll(content, []fields.Path{fields.Named("data"), fields.Named("stringData")})
	}
	return secret.Mask(content)
}

func withoutMarks(content map[string]any) map[string]any {
	return fields.Content(secret.WithoutMarks(content))
}

// digestWithout is a digest of all but some fields. show may hide more of each object.
func (s snapshot) digestWithout(generated pathsByName, show func(map[string]any) map[string]any) object.Digest {
	rest := map[string]map[string]any{}
	for name, content := range s {
		if stable := fields.WithoutAll(show(content), generated[name]); stable["kind"] != nil { // else its name is generated
			rest[name] = stable
		}
	}
	return object.DigestOf(rest)
}
