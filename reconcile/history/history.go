// Package history is the journal: a file for each run, written before the run writes anything.
// docs/stored.md gives its format.
package history

import (
	"encoding/json"
	"time"
)

// Run is the record of one run.
type Run struct {
	ID      string    `json:"run"`
	Started time.Time `json:"started"`
	User    string    `json:"user"`
	Bundles []string  `json:"bundles"`
	Members []string  `json:"clusters"`
	// Outcome is done, failed, halted or aborted; unknown for a run that is under way or was killed.
	Outcome string `json:"outcome"`
	// Commit is the manifests' git commit, with "-dirty" if they differed from it.
	Commit string `json:"commit,omitempty"`
	// Undoes names the run that this one reversed.
	Undoes string `json:"undoes,omitempty"`
	// Namespaces are where its bundles keep their revisions.
	Namespaces []string `json:"stateNamespaces,omitempty"`
	// Workload is set if the run was a restart or a scale.
	Workload *Workload `json:"workload,omitempty"`

	// Changes, Results and Errors are left out of a list of runs.
	Changes []Change `json:"changes,omitempty"`
	Results []Result `json:"results,omitempty"`
	Errors  []string `json:"errors,omitempty"`
}

// Object identifies a Kubernetes object.
type Object struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
}

// The values of Workload.Verb.
const (
	Restart = "restart"
	Scale   = "scale"
)

// Workload says what a run did to which workload.
type Workload struct {
	// Verb is Restart or Scale.
	Verb string `json:"verb"`
	Object
}

// Scaled is what the undo of a scale needs to know of one member, beside the diff.
type Scaled struct {
	Member string `json:"cluster"`
	// UID is the workload's.
	UID string `json:"uid"`
	// Protected is true if the member was protected at the time of the run. The undo then needs the same consent.
	Protected bool `json:"protected,omitempty"`
}

// Change is a row of the approved plan, masked as it was shown.
type Change struct {
	Action string `json:"action"`
	Bundle string `json:"bundle"`
	Object
	Members []string `json:"clusters"`
	Fields  []Field  `json:"fields,omitempty"`
	// Manifest is the YAML of a create.
	Manifest string `json:"manifest,omitempty"`
	Reason   string `json:"reason,omitempty"`
	// Scaled has an entry for each of Members, if the change is a scale.
	Scaled []Scaled `json:"scaled,omitempty"`
}

// Field is one field that a change alters.
type Field struct {
	Path  string          `json:"path"`
	From  json.RawMessage `json:"from"`
	To    json.RawMessage `json:"to"`
	Owner string          `json:"owner,omitempty"`
}

// Result is how one change ended on one member.
type Result struct {
	Member string `json:"cluster"`
	Action string `json:"action"`
	Object
	Outcome string `json:"outcome"`
	Message string `json:"message"`
}
