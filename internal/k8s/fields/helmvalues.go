package fields

import "maps"

// MergeValues joins layers of Helm values as Helm joins files: mappings are merged, and anything
// else, a list or a null too, takes the place of what an earlier layer has. No layer is changed.
func MergeValues(layers ...map[string]any) map[string]any {
	merged := map[string]any{}
	for _, layer := range layers {
		earlier := maps.Clone(merged)
		maps.Copy(merged, layer)
		for key, value := range layer {
			below, wasMapping := earlier[key].(map[string]any)
			if above, isMapping := value.(map[string]any); isMapping && wasMapping {
				merged[key] = MergeValues(below, above)
			}
		}
	}
	return merged
}
