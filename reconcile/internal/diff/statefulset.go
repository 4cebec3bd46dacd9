package diff

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/reconcile/internal/object"
)

// This file knows which claims the controller of a StatefulSet deletes.

// retentionOf returns what a StatefulSet does with its claims "whenDeleted" or "whenScaled". It is "" for any other kind.
func retentionOf(key object.Key, state map[string]any, event string) string {
	if key.Kind != "StatefulSet" {
		return ""
	}
	return object.StringAt(state, "spec", "persistentVolumeClaimRetentionPolicy", event)
}

// claimOrdinal knows the claims of a StatefulSet by their names, as its controller does.
func claimOrdinal(statefulSet *unstructured.Unstructured, key object.Key) (ordinal int64, isItsClaim bool) {
	if key.GroupKind() != object.ClaimKind {
		return 0, false
	}
	value, _, _ := unstructured.NestedFieldNoCopy(statefulSet.Object, "spec", "volumeClaimTemplates")
	templates, _ := value.([]any)
	for _, entry := range templates {
		template, _ := entry.(map[string]any)
		prefix := object.StringAt(template, "metadata", "name") + "-" + statefulSet.GetName() + "-"
		digits, hasPrefix := strings.CutPrefix(key.Name, prefix)
		if ordinal, err := strconv.ParseInt(digits, 10, 64); hasPrefix && err == nil {
			return ordinal, true
		}
	}
	return 0, false
}

// ordinals are those of a StatefulSet's pods, from start up to, but without, end.
type ordinals struct{ start, end int64 }

func ordinalsOf(statefulSet map[string]any) ordinals {
	start, _, _ := unstructured.NestedInt64(statefulSet, "spec", "ordinals", "start")
	replicas, _, _ := unstructured.NestedInt64(statefulSet, "spec", "replicas")
	return ordinals{start: start, end: start + replicas}
}

func (o ordinals) has(ordinal int64) bool { return o.start <= ordinal && ordinal < o.end }

func (o ordinals) hasAll(other ordinals) bool {
	isWithin := o.start <= other.start && other.end <= o.end
	return other.start == other.end || isWithin
}

// claimsLostByScaling describes an update that has Kubernetes delete claims, or returns nil.
func claimsLostByScaling(key object.Key, live *unstructured.Unstructured, after map[string]any) *deletion {
	if retentionOf(key, after, "whenScaled") != "Delete" || ordinalsOf(after).hasAll(ordinalsOf(live.Object)) {
		return nil
	}
	return &deletion{live: live, staying: ordinalsOf(after)}
}
