package kube

import (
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
