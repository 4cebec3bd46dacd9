package kube

import (
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Condition returns one of an object's conditions, or the zero value.
func Condition(object *unstructured.Unstructured, name string) (found metav1.Condition) {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "conditions") // none yet is no fault
	conditions, _ := value.([]any)
	for _, entry := range conditions {
		if condition, _ := entry.(map[string]any); condition["type"] == name {
			status, _ := condition["status"].(string)
			found.Status = metav1.ConditionStatus(status)
			found.Reason, _ = condition["reason"].(string)
			found.Message, _ = condition["message"].(string)
			found.ObservedGeneration, _ = condition["observedGeneration"].(int64)
		}
	}
	return found
}

// OutdatedStatus is the reason to wait for an object whose status describes an older generation.
const OutdatedStatus = "its controller has not seen the newest generation"

// ObservedGeneration returns status.observedGeneration, which some controllers write as text.
func ObservedGeneration(object *unstructured.Unstructured) (generation int64, found bool) {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "observedGeneration") // none yet is no fault
	if text, isText := value.(string); isText {
		generation, err := strconv.ParseInt(text, 10, 64)
		return generation, err == nil
	}
	generation, found = value.(int64)
	return generation, found
}

// HasOutdatedStatus reports whether an object's status, or else its Ready condition, names an older generation.
func HasOutdatedStatus(object *unstructured.Unstructured) bool {
	observed, found := ObservedGeneration(object)
	if !found {
		observed = Condition(object, "Ready").ObservedGeneration
		found = observed != 0
	}
	return found && observed < object.GetGeneration()
}

// LastSeen returns when an event last happened, from whichever of its several times is set.
func LastSeen(event corev1.Event) time.Time {
	switch {
	case event.Series != nil:
		return event.Series.LastObservedTime.Time
	case !event.LastTimestamp.IsZero():
		return event.LastTimestamp.Time
	}
	return event.CreationTimestamp.Time
}
