package keymap

import "strings"

// Scope is a set of screens.
type Scope uint

// The screens. Clusters, Kinds, Changes, Workloads, History and Releases are the views, and the others open on top of a view.
const (
	Clusters Scope = 1 << iota
	Kinds
	Changes
	Workloads
	History
	Members
	Summary
	Run
	Objects
	Object
	Choice
	Page
	// Deprecations lists what blocks an upgrade of Kubernetes.
	Deprecations
	// Comparison groups the members by the content of one object.
	Comparison
	// Diff is the diff of a change on the whole screen.
	Diff
	// Releases is the view of Helm releases.
	Releases
	// Pods lists the pods of one workload on all members.
	Pods
	// Logs shows the merged logs of a pod or a workload.
	Logs
)

// The sets of screens that many bindings share.
const (
	everywhere = ^Scope(0)
	// A summary waits for a yes or a no, and lets nothing else happen meanwhile.
	exceptSummary = everywhere &^ Summary
	everyList     = exceptSummary &^ (Page | Object | Diff | Logs)
)

// screenNames has the name of each screen, in the order of their bits.
var screenNames = []string{
	"Clusters",
	"Kinds",
	"Changes",
	"Workloads",
	"History",
	"a change's clusters",
	"the summary",
	"a run",
	"a list of objects",
	"an object",
	"a list to choose from",
	"a page of text",
	"deprecations",
	"a comparison",
	"a diff",
	"Releases",
	"pods",
	"logs",
}

// String names the screens.
func (s Scope) String() string {
	switch {
	case s.includes(exceptSummary):
		return "everywhere"
	case s.includes(everyList):
		return "every list"
	}
	var names []string
	for bit, name := range screenNames {
		if s.includes(1 << bit) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

func (s Scope) includes(other Scope) bool { return s&other == other }

func (s Scope) overlaps(other Scope) bool { return s&other != 0 }
