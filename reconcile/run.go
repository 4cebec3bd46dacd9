package reconcile

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/printable"
	"fleetdeck/reconcile/history"
)

// Outcome is how an operation ended. It is empty until then.
type Outcome string

// The outcomes.
const (
	Done Outcome = "done"
	// Stale: the object was no longer as shown, and nothing was written to it.
	Stale  Outcome = "stale"
	Failed Outcome = "failed"
	// Skipped: it was never sent.
	Skipped Outcome = "skipped"
	// Unknown: it was sent, and no answer came.
	Unknown Outcome = "unknown"
)

// Result is the fate of one change on one member.
type Result struct {
	Member string `json:"cluster"`
	Action Action `json:"action"`
	Ref
	Outcome Outcome `json:"outcome"`
	Message string  `json:"message"`
}

// String gives "done     eu: update Deployment shop/web", and the message if there is one.
func (r Result) String() string {
	return printable.Line(sentence(": ", fmt.Sprintf("%-7s  %s: %s %s", r.Outcome, r.Member, r.Action, r.Ref), r.Message))
}

// Progress is a run at one moment. It must not be changed.
type Progress struct {
	Revision uint64
	Run      string
	// Results has an entry for each operation, by member.
	Results []Result
	Errors  []Problem
	// Waits says, by member, what it is waiting for.
	Waits map[string]string
	// Stops are the members in the order in which the run reaches them.
	Stops  []Stop
	Paused bool
	// Halted says what the run has stopped for.
	Halted   string
	Finished bool
}

// Succeeded reports whether the run has finished with every operation done and no error.
func (p *Progress) Succeeded() bool {
	return p.Finished && len(p.Errors) == 0 && !slices.ContainsFunc(p.Results, func(r Result) bool { return r.Outcome != Done })
}

// Run carries out an approval. Its methods are safe from many goroutines.
type Run struct {
	engine    *Engine
	id        string
	ctx       context.Context
	abort     context.CancelFunc
	published *async.Latest[*Progress]
	ended     chan struct{}

	// head and ledgers belong to the run's own goroutines.
	head         history.Run
	ledgers      sync.Map // by *unit
	unjournalled atomic.Bool

	telling  sync.Mutex
	onResult func(Result)

	mu                         sync.Mutex
	tasks                      []*task
	errors                     []Problem
	waits                      map[string]string
	stops                      []*stop
	halted                     string
	paused, retrying, finished bool
}

// task is a step within a run. Its result is under the run's lock.
type task struct {
	step
	result Result
	// written is the object as the task left it, if it is still there.
	written *written
	// touched is true once a part of the task has been carried out.
	touched bool
	// refused is true if it is blocked, or lacks consent.
	refused bool
}

type written struct {
	entry   entry
	content digest
}

func (e *Engine) launch(ctx context.Context, approval Approval, work func(*Run)) (*Run, error) {
	if e.options.ReadOnly {
		return nil, ErrReadOnly
	}
	r := &Run{
		engine: e, id: time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:4]),
		onResult: approval.OnResult, waits: map[string]string{}, ended: make(chan struct{}),
	}
	r.head = history.Run{ID: r.id, Started: time.Now().UTC(), User: operatorName(), Outcome: string(Unknown)}
	r.ctx, r.abort = context.WithCancel(ctx)
	r.published = async.NewLatest(r.progress)
	go async.Guard(func() {
		defer close(r.ended)
		defer r.abort()
		work(r)
		r.recordEnd()
		r.edit(func() { r.finished, r.paused = true, false })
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

func (r *Run) edit(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	r.published.Touch()
}

func (r *Run) progress(revision uint64) *Progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := &Progress{Revision: revision, Run: r.id, Errors: sortProblems(slices.Clone(r.errors)), Waits: maps.Clone(r.waits), Finished: r.finished}
	p.Paused, p.Halted = r.paused, r.halted
	for _, s := range r.stops {
		p.Stops = append(p.Stops, s.Stop)
	}
	p.Results = make([]Result, len(r.tasks))
	for i, t := range r.tasks {
		p.Results[i] = t.result
	}
	return p
}

func (r *Run) report(problems ...Problem) {
	r.edit(func() { r.errors = append(r.errors, problems...) })
}

// waiting says what a member waits for, or with no text that it no longer does.
func (r *Run) waiting(member, text string) {
	r.edit(func() {
		if r.waits[member] = text; text == "" {
			delete(r.waits, member)
		}
	})
}

func (r *Run) outcome(t *task) Outcome {
	r.mu.Lock()
	defer r.mu.Unlock()
	return t.result.Outcome
}

func (r *Run) settle(t *task, outcome Outcome, message string) {
	var result Result
	r.edit(func() {
		t.result.Outcome, t.result.Message = outcome, message
		result = t.result
	})
	r.telling.Lock()
	defer r.telling.Unlock()
	if r.recordResult(result); r.onResult != nil {
		r.onResult(result)
	}
}

// skipRest settles each of tasks that has no outcome yet.
func (r *Run) skipRest(tasks []*task, why string) {
	for _, t := range tasks {
		if r.outcome(t) == "" {
			r.settle(t, Skipped, why)
		}
	}
}

// admit lists an approval's steps in the run, settles those that may not be
// written, and returns all of them by member.
func (r *Run) admit(approval Approval) map[string][]*task {
	var tasks []*task
	listed := map[*operation]bool{}
	for _, c := range approval.Changes {
		for _, s := range c.steps {
			if !listed[s.operation] {
				listed[s.operation] = true
				tasks = append(tasks, &task{step: s, result: Result{Member: s.unit.member.Name, Action: s.action, Ref: s.ref()}})
			}
		}
	}
	r.edit(func() {
		r.tasks = append(r.tasks, tasks...)
		slices.SortStableFunc(r.tasks, func(a, b *task) int {
			return cmp.Or(strings.Compare(a.result.Member, b.result.Member), compareKeys(a.key, b.key))
		})
	})
	byMember, members := map[string][]*task{}, r.engine.fleet.Snapshot()
	for _, t := range tasks {
		byMember[t.unit.member.Name] = append(byMember[t.unit.member.Name], t)
		needs := t.needs
		if now := members.Member(t.unit.member.Name); t.unit.protected() || now != nil && now.Protected {
			needs |= AllowProtected
		}
		missing := needs &^ (approval.Allow | approval.Plan.allowed | r.engine.options.Allow)
		switch t.refused = t.action == Blocked || missing != 0; {
		case t.action == Blocked:
			r.settle(t, Skipped, t.reason)
		case missing != 0:
			r.edit(func() { t.result.Action = Blocked })
			r.settle(t, Skipped, t.explain(t.contents, missing))
		case t.outdated != "":
			r.settle(t, Stale, t.outdated)
		case approval.withdrawn[t.operation]:
			r.settle(t, Stale, "the plan has changed since it was shown")
		}
	}
	return byMember
}
