package reconcile

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"fleetdeck/internal/base/async"
	"fleetdeck/reconcile/internal/apply"
	"fleetdeck/reconcile/internal/object"
)

// decisionPoll is how often a paused or halted run looks whether a person has decided.
const decisionPoll = 50 * time.Millisecond

// Run carries out an approval. Its methods are safe from many goroutines.
type Run struct {
	env       *environment
	ctx       context.Context
	abort     context.CancelFunc
	journal   *journal
	published *async.Latest[*Progress]
	ended     chan struct{}
	// failedHooks keeps a bundle from further members, also outside waves.
	failedHooks apply.FailedHooks

	// reporting keeps the journal's results in order, and calls of onResult apart.
	reporting sync.Mutex
	onResult  func(Result)

	mu    sync.Mutex
	tasks []listedTask
	// stops are shared with the rollout, which changes them through setPhase.
	stops     []*Stop
	errors    []Problem
	waits     map[string]string
	unhealthy map[string]Ref
	notes     map[string][]string
	halted    string
	paused    bool
	retrying  bool
	finished  bool
}

// listedTask is a task with its result, less the outcome. That is made once, since each snapshot holds every result.
type listedTask struct {
	task    *apply.Task
	pending Result
}

// startRun calls work in a goroutine of its own. The run has finished when that returns.
func startRun(ctx context.Context, env *environment, onResult func(Result), work func(*Run)) (*Run, error) {
	if env.options.ReadOnly {
		return nil, ErrReadOnly
	}
	r := &Run{
		env:       env,
		journal:   newJournal(env.options.Journal),
		ended:     make(chan struct{}),
		onResult:  onResult,
		waits:     map[string]string{},
		unhealthy: map[string]Ref{},
		notes:     map[string][]string{},
	}
	r.ctx, r.abort = context.WithCancel(ctx)
	r.published = async.NewLatest(r.buildProgress)
	go async.Guard(func() {
		defer close(r.ended)
		defer r.abort()
		work(r)
		r.addErrors(problemsOf("", r.journal.recordEnd(*r.Progress(), r.isAborted()))...)
		r.update(func() {
			r.finished = true
			r.paused = false
		})
	})
	return r, nil
}

// Progress returns the run as it is now.
func (r *Run) Progress() *Progress { return r.published.Get() }

// Next blocks until there is progress newer than revision.
func (r *Run) Next(ctx context.Context, revision uint64) (*Progress, error) {
	return r.published.Next(ctx, revision)
}

// Wait blocks until the run has finished.
func (r *Run) Wait() *Progress {
	<-r.ended
	return r.Progress()
}

// Pause holds back the members that the run has not started on.
func (r *Run) Pause() {
	r.update(func() { r.paused = !r.finished })
}

// Resume ends a pause. On a run that has halted, it goes on past the trouble.
func (r *Run) Resume() { r.update(r.proceed) }

// Retry has a run that has halted try its batch again.
func (r *Run) Retry() {
	r.update(func() {
		// A second call, before the run has woken, finds it no longer halted. That must not cancel the retry.
		if r.halted != "" {
			r.retrying = true
		}
		r.proceed()
	})
}

// Abort stops new writes. Those in flight end as Unknown, the rest as Skipped.
func (r *Run) Abort() { r.abort() }

func (r *Run) isAborted() bool { return r.ctx.Err() != nil }

// proceed ends a pause and a halt; call it under the lock. A run that has ended keeps the reason for which it halted.
func (r *Run) proceed() {
	r.paused = false
	if !r.isAborted() {
		r.halted = ""
	}
}

// awaitDecision blocks until the run is aborted or decided, which is called under the lock, returns true.
func (r *Run) awaitDecision(decided func() bool) {
	for !r.isAborted() {
		r.mu.Lock()
		done := decided()
		r.mu.Unlock()
		if done {
			return
		}
		async.Sleep(r.ctx, decisionPoll)
	}
}

func (r *Run) awaitUnpaused() {
	r.awaitDecision(func() bool { return !r.paused })
}

// halt aborts the run, unless someone is there to decide. It reports whether they chose to retry.
func (r *Run) halt(trouble string, attended bool) (retry bool) {
	r.update(func() {
		r.halted = trouble
		r.retrying = false
	})
	if !attended {
		r.Abort()
	}
	r.awaitDecision(func() bool {
		retry = r.retrying
		return r.halted == ""
	})
	if r.isAborted() {
		r.addErrors(Problem{Message: "halted at " + trouble})
		return false
	}
	if !retry {
		r.addErrors(Problem{Message: "went on past " + trouble})
	}
	return retry
}

// whyNotSent is the message of the tasks that an aborted run never reached.
func (r *Run) whyNotSent() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.halted != "" {
		return "not sent: the run was halted"
	}
	return apply.NotSentAfterStop
}

// update makes a change under the lock, and publishes it.
func (r *Run) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	r.published.Touch()
}

func (r *Run) buildProgress(revision uint64) *Progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	progress := &Progress{
		Revision:  revision,
		Run:       r.journal.runID,
		Results:   make([]Result, len(r.tasks)),
		Errors:    sortProblems(r.errors),
		Waits:     maps.Clone(r.waits),
		Unhealthy: maps.Clone(r.unhealthy),
		Paused:    r.paused,
		Halted:    r.halted,
		Finished:  r.finished,
	}
	for i, listed := range r.tasks {
		progress.Results[i] = listed.pending.withEnding(listed.task.Ending())
	}
	for _, stop := range r.stops {
		progress.Stops = append(progress.Stops, *stop)
	}
	for _, member := range slices.Sorted(maps.Keys(r.notes)) {
		for _, note := range r.notes[member] {
			progress.Notices = append(progress.Notices, Problem{Member: member, Message: note})
		}
	}
	return progress
}

func (r *Run) addTasks(tasks []*apply.Task) {
	r.update(func() {
		for _, task := range tasks {
			r.tasks = append(r.tasks, listedTask{task: task, pending: pendingResultOf(task)})
		}
		slices.SortStableFunc(r.tasks, func(a, b listedTask) int {
			return cmp.Or(strings.Compare(a.pending.Member, b.pending.Member), object.CompareKeys(a.task.Key, b.task.Key))
		})
	})
}

// addStops also keeps their members in the fleet's focus until the run ends, so that one which freezes is soon noticed.
func (r *Run) addStops(stops []*Stop) {
	names := make([]string, len(stops))
	for i, stop := range stops {
		names[i] = stop.Member
	}
	context.AfterFunc(r.ctx, r.env.fleet.Focus(names))
	r.update(func() { r.stops = append(r.stops, stops...) })
}

func (r *Run) setPhase(stop *Stop, phase Phase) {
	r.update(func() { stop.Phase = phase })
}

func (r *Run) addErrors(problems ...Problem) {
	r.update(func() { r.errors = append(r.errors, problems...) })
}

func (r *Run) dropErrors(member string) {
	r.update(func() {
		r.errors = slices.DeleteFunc(r.errors, func(problem Problem) bool { return problem.Member == member })
		delete(r.unhealthy, member)
	})
}

// reopen makes the tasks that did not go through pending again.
func (r *Run) reopen(tasks []*apply.Task) {
	r.update(func() {
		for _, task := range tasks {
			task.Reopen()
		}
	})
}

// setWait says what a member waits for or, with no text, that it no longer waits.
func (r *Run) setWait(member, text string) {
	r.update(func() {
		if text == "" {
			delete(r.waits, member)
		} else {
			r.waits[member] = text
		}
	})
}

// setUnhealthy names the object that holds a member up or, with the zero value, says that none does.
func (r *Run) setUnhealthy(member string, address object.Address) {
	r.update(func() {
		if address.Name == "" {
			delete(r.unhealthy, member)
		} else {
			r.unhealthy[member] = refOf(address)
		}
	})
}

// setNotes replaces what the gate has to say of a member's healthy objects.
func (r *Run) setNotes(member string, notes []string) {
	r.update(func() { r.notes[member] = notes })
}

// taskEnded publishes and journals an outcome. A run whose journal cannot be kept is aborted.
func (r *Run) taskEnded(task *apply.Task) {
	result := pendingResultOf(task).withEnding(task.Ending())
	r.published.Touch()
	r.reporting.Lock()
	defer r.reporting.Unlock()
	if err := r.journal.recordResult(result); err != nil {
		r.addErrors(Problem{Message: err.Error()})
		r.Abort()
	}
	if r.onResult != nil {
		r.onResult(result)
	}
}
