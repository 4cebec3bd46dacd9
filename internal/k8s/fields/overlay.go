package fields

import "maps"

// Overlay returns base with the fields of extra that it lacks. It changes neither.
func Overlay(base, extra map[string]any) map[string]any {
	sum := make(map[string]any, len(base))
	maps.Copy(sum, base)
	for name, value := range extra {
		sum[name] = overlayValue(sum[name], value)
	}
	return sum
}

func overlayValue(base, extra any) any {
	switch base := base.(type) {
	case nil:
		return extra
	case map[string]any:
		more, _ := extra.(map[string]any)
		return Overlay(base, more)
	case []any:
		more, _ := extra.([]any)
		return mergeLists(base, more, overlayValue)
	}
	return base
}
