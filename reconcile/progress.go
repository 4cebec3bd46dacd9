package reconcile

import (
	"fmt"
	"slices"

	"fleetdeck/internal/base/printable"
	"fleetdeck/reconcile/internal/apply"
	"fleetdeck/reconcile/internal/object"
)

// Outcome is how an operation ended: "done", "stale", "failed", "skipped" or "unknown". It is empty until then.
type Outcome string

// The outcomes.
const (
	// Done means written, or found to be as planned already.
	Done Outcome = Outcome(object.Done)
	// Stale means that the object was no longer as shown, and nothing was written to it.
	Stale Outcome = Outcome(object.Stale)
	// Failed means that the server refused.
	Failed Outcome = Outcome(object.Failed)
	// Skipped means that the write was never sent.
	Skipped Outcome = Outcome(object.Skipped)
	// Unknown means that the write was sent, and no answer came.
	Unknown Outcome = Outcome(object.Unknown)
)

// Result is the outcome of one change on one member.
type Result struct {
	Member string `json:"cluster"`
	Action Action `json:"action"`
	Ref
	Outcome Outcome `json:"outcome"`
	Message string  `json:"message"`
}

// String gives "done     eu: update Deployment shop/web", and the message if there is one.
func (r Result) String() string {
	heading := fmt.Sprintf("%-7s  %s: %s %s", r.Outcome, r.Member, r.Action, r.Ref)
	return printable.Line(printable.Join(": ", heading, r.Message))
}

func (r Result) withEnding(ending apply.Ending) Result {
	r.Outcome = Outcome(ending.Outcome)
	r.Message = ending.Message
	return r
}

func pendingResultOf(task *apply.Task) Result {
	result := Result{Member: task.Member().Name, Action: Action(task.Action), Ref: refOf(task.Shown())}
	if task.Refused {
		result.Action = Blocked
	}
	return result
}

// Phase is where a member is in a run.
type Phase string

// The phases. A member whose health is not waited for ends as Written.
const (
	Queued    Phase = "queued"
	Writing   Phase = "writing"
	Written   Phase = "written"
	Checking  Phase = "checking"
	Soaking   Phase = "soaking"
	Healthy   Phase = "healthy"
	Troubled  Phase = "failed"
	Untouched Phase = "untouched"
)

// Stop is a member's place in a run.
type Stop struct {
	// Wave is empty for a member in none.
	Wave   string
	Member string
	Phase  Phase
}

// Progress is a run at one moment. It must not be changed.
type Progress struct {
	// Revision counts the snapshots of one run.
	Revision uint64
	Run      string
	// Results has an entry for each operation, by member.
	Results []Result
	Errors  []Problem
	// Notices are about objects that the health gate passed although they are not fully ready, such as a
	// PersistentVolumeClaim that no pod uses yet.
	Notices []Problem
	// Waits says, by member, what it is waiting for.
	Waits map[string]string
	// Unhealthy has, by member, the object that the health gate is waiting for, or gave up on.
	Unhealthy map[string]Ref
	// Stops are the members in the order in which the run reaches them.
	Stops  []Stop
	Paused bool
	// Halted says why the run has halted. It is empty while it has not.
	Halted   string
	Finished bool
}

// Succeeded reports whether the run has finished with every operation done and no error.
func (p *Progress) Succeeded() bool {
	allDone := !slices.ContainsFunc(p.Results, func(result Result) bool { return result.Outcome != Done })
	return p.Finished && len(p.Errors) == 0 && allDone
}
