package reconcile

import (
	"time"

	"fleetdeck/internal/base/async"
)

// Pause holds back the members that the run has not started on.
func (r *Run) Pause() { r.edit(func() { r.paused = !r.finished }) }

// Resume ends a pause. On a run that has halted, it goes on past the trouble.
func (r *Run) Resume() {
	r.edit(func() { r.paused, r.halted = false, r.settledHalt() })
}

// Retry has a run that has halted try its batch again.
func (r *Run) Retry() {
	// A second call, before the run has woken, must not turn the retry into going on.
	r.edit(func() { r.paused, r.retrying, r.halted = false, r.retrying || r.halted != "", r.settledHalt() })
}

// Abort stops new writes. Those in flight end as Unknown, the rest as Skipped.
func (r *Run) Abort() { r.abort() }

// settledHalt keeps the reason of a run that has ended for it.
func (r *Run) settledHalt() string {
	if r.ctx.Err() != nil {
		return r.halted
	}
	return ""
}

// await blocks until done, which is called under the lock, is true or the run is aborted.
func (r *Run) await(done func() bool) {
	for r.ctx.Err() == nil {
		r.mu.Lock()
		over := done()
		r.mu.Unlock()
		if over {
			return
		}
		async.Sleep(r.ctx, 50*time.Millisecond) // a person is deciding
	}
}

func (r *Run) awaitTurn() { r.await(func() bool { return !r.paused }) }

// halt ends the run, unless someone is there to decide. It reports whether they chose to retry.
func (r *Run) halt(trouble string, attended bool) (retry bool) {
	r.edit(func() { r.halted, r.retrying = trouble, false })
	if !attended {
		r.Abort()
	}
	r.await(func() bool {
		retry = r.retrying
		return r.halted == ""
	})
	switch {
	case r.ctx.Err() != nil:
		r.report(Problem{Message: "halted at " + trouble})
		return false
	case !retry:
		r.report(Problem{Message: "went on past " + trouble})
	}
	return retry
}

func (r *Run) whyStopped() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.halted != "" {
		return "not sent: the run was halted"
	}
	return "not sent: the run was stopped"
}
