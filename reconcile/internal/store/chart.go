package store

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"

	"fleetdeck/internal/k8s/helm"
	"fleetdeck/reconcile/internal/object"
)

// ChartSummary is what a chart's render needs to know of its bundle's inventory.
type ChartSummary struct {
	State object.ChartState
	// WasApplied is true if the bundle's objects have been installed, other than by a release of its own.
	WasApplied bool
}

// chartSummaryOf passes over any damage, which ReadInventory reports. body is nil if there is no inventory.
func chartSummaryOf(body []byte) ChartSummary {
	var head corev1.ConfigMap
	var summary ChartSummary
	_ = json.Unmarshal(body, &head)
	_ = decodeKey(head, "chart", &summary.State)
	hasOnlyObjects := summary.State == object.ChartState{} && head.Data["release"] == "" && head.Data["count"] != ""
	summary.WasApplied = summary.State.IsUpgrade || summary.State.Digest != "" || hasOnlyObjects
	return summary
}

// ReleaseChange is what a revision keeps of a run's change to a Helm release.
type ReleaseChange struct {
	helm.ID
	Intent object.Intent `json:"intent"`
	// From is Helm's revision that was running before, or 0.
	From int `json:"from,omitempty"`
	// Adopted is true if the release was not the bundle's.
	Adopted bool `json:"adopted,omitempty"`
	// Record is one that the run deletes, as Helm stores it.
	Record []byte `json:"record,omitempty"`
	// Ignore has the bundle's rules, which a rollback keeps to.
	Ignore []object.Ignore `json:"ignore,omitempty"`
}
