package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/printable"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// Options are what a Runner needs to know of the run that it is part of.
type Options struct {
	Fleet *fleet.Fleet
	// Run and Members, which are all of the run's, go into the records.
	Run     store.Run
	Members []string
	// Diff is for planning an object again after a conflict.
	Diff diff.Options
	// GoneTimeout is how long the deletes of an operator wait for its custom resources to go.
	GoneTimeout time.Duration
	// HealthTimeout is how long a bundle waits for the health of its dependencies, and then for what they provide.
	// Each hook may take as long.
	HealthTimeout time.Duration
	// Registry and PlannedRules judge that health, as in a HealthCheck.
	Registry, PlannedRules *discovery.Registry
	// AwaitsHealthBeforeHooks has the hooks after a release's writes wait for that health too, as with Helm's --wait.
	AwaitsHealthBeforeHooks bool
	// FailedHooks is shared by the members of the run.
	FailedHooks *FailedHooks
	// OnWait is told what the member waits for, and "" when the wait is over.
	OnWait func(text string)
	// OnUnhealthy is told of an object whose health was waited for in vain.
	OnUnhealthy func(object.Address)
	// OnError is told of a fault that is no single task's.
	OnError func(message string)
}

// Runner carries out the tasks of one member.
type Runner struct {
	options Options
	tasks   []*Task
	// ledgers outlast an attempt, so that a retry completes the same revisions.
	ledgers map[store.Location]*ledger
	// checked has the results that have passed their stepCheck. After that, the run's own writes change what they have read.
	checked map[*diff.Result]bool
}

// NewRunner takes all the tasks of one member, which has at least one. Some may have ended already.
func NewRunner(tasks []*Task, options Options) *Runner {
	return &Runner{options: options, tasks: tasks, ledgers: map[store.Location]*ledger{}, checked: map[*diff.Result]bool{}}
}

// Part says which of a member's pending tasks an attempt is for.
type Part int

// The parts. No lock is held between the two around a health gate, which may take hours.
const (
	// Whole is all of them.
	Whole Part = iota
	// BeforeGate leaves the deletes pending, unless it is known by then that they must not go.
	BeforeGate
	// AfterGate is the deletes that BeforeGate has left.
	AfterGate
)

func (p Part) includes(task *Task) bool { return p != BeforeGate || !task.isDelete() }

// Run makes one attempt at a part of the pending tasks, and leaves each of those with an outcome. Ending ctx stops new writes.
func (r *Runner) Run(ctx context.Context, part Part) {
	defer r.options.OnWait("")
	current := newAttempt(ctx, r.tasks, r.ledgers, r.options)
	defer current.giveUp(nil)
	for _, step := range orderSteps(r.tasks) {
		if current.ctx.Err() != nil {
			break
		}
		if slices.ContainsFunc(step.RestsOn, (*Task).isNotDone) {
			SkipPending(step.Tasks, step.WhySkipped)
		} else if slices.ContainsFunc(step.Tasks, part.includes) {
			r.runStep(current, step, part)
		}
	}
	abandonReleases(current)
	if part != BeforeGate || current.ctx.Err() != nil {
		SkipPending(r.tasks, current.whyStopped())
	}
	r.closeLedgers(current)
}

func (r *Runner) runStep(current *attempt, step memberStep, part Part) {
	switch step.Kind {
	case stepRecord:
		r.openLedger(current, step.Tasks, part)
	case stepWrite, stepDelete:
		skipUnmet(step)
		if !step.SharesSurvey || current.survey == nil {
			current.survey = diff.NewSurvey(current.client, step.Tasks[0].Member().Catalog)
		}
		reader := newClient(r.options.Fleet, step.Tasks[0].Member())
		awaited := awaitedBundles(r.tasks)
		async.Each(step.Tasks, object.AtOnce, func(task *Task) {
			task.isGated = part == BeforeGate || awaited[bundleOf(task)] || isAwaitedHook(task, r.tasks) || r.awaitsHealthOf(task)
			current.perform(task)
			task.watchIfJob(current.runCtx, reader)
		})
		for _, task := range step.Tasks {
			r.endDisplacedBy(task)
		}
	case stepAwaitGone:
		awaitGone(current, step)
	case stepAwaitDependencies:
		awaitDependencies(current, step)
	case stepAwaitKinds:
		awaitKinds(current, step)
	case stepCheck:
		if planned := step.Tasks[0].Planned; !r.checked[planned] {
			r.checked[planned] = checkChart(current, step.Tasks)
		}
	case stepBeginRelease:
		beginReleases(current, step)
	case stepFinishRelease:
		finishReleases(current, step)
	}
}

// awaitsHealthOf reports whether the hooks after a release's writes wait for the object of a task.
func (r *Runner) awaitsHealthOf(task *Task) bool {
	release := task.Planned.Release
	return r.options.AwaitsHealthBeforeHooks && release != nil && len(release.Post) > 0
}

// endDisplacedBy ends the deletes that a replace has carried out ahead of their step.
func (r *Runner) endDisplacedBy(replace *Task) {
	for _, key := range replace.displaced {
		for _, task := range r.tasks {
			if task.Key == key && task.isDelete() && task.isPending() {
				task.changed = true
				task.End(object.Done, "deleted to make room for "+replace.String())
			}
		}
	}
}

// skipUnmet ends each task of a step that needs one which is not done. A replace that has deleted its object goes on.
func skipUnmet(step memberStep) {
	for _, task := range step.Tasks {
		needs := step.Needs[task]
		if i := slices.IndexFunc(needs, (*Task).isNotDone); i >= 0 && task.isPending() && !task.begun {
			task.End(object.Skipped, fmt.Sprintf("not sent, since it needs %s, whose change did not go through", needs[i].Key))
		}
	}
}

func (r *Runner) openLedger(current *attempt, tasks []*Task, part Part) {
	if !slices.ContainsFunc(tasks, (*Task).awaitsRecord) {
		return
	}
	location := locationOf(tasks[0])
	records, reopened := r.ledgers[location]
	if !reopened {
		records = newLedger(tasks, r.options)
		r.ledgers[location] = records
	}
	err := untilRecordsAreAdmitted(current, tasks[0], func() error {
		return records.acquire(current.ctx, current.client, current.giveUp)
	})
	mayBeOvertaken := reopened || part == AfterGate
	if err == nil && mayBeOvertaken {
		err = endOvertakenDeletes(current.ctx, records, tasks)
	}
	if err == nil && slices.ContainsFunc(tasks, (*Task).awaitsRecord) {
		sending := filter(tasks, part.includes)
		err = untilRecordsAreAdmitted(current, tasks[0], func() error { return records.open(current.ctx, sending) })
	}
	if err != nil && current.ctx.Err() == nil {
		r.options.OnError(explainRecordFault(current.ctx, current.client, tasks[0].Member(), err))
		SkipPending(tasks, "not sent: the bundle's lock or records could not be written")
	}
}

// endOvertakenDeletes makes the pending deletes stale if another run has applied the bundle while this one had no lock.
// That run may want their objects, and has left no mark on them if they were as it wanted.
func endOvertakenDeletes(ctx context.Context, records *ledger, tasks []*Task) error {
	deletes := filter(tasks, func(task *Task) bool { return task.isDelete() && task.isPending() })
	if len(deletes) == 0 {
		return nil
	}
	run, overtaken, err := records.otherRun(ctx)
	if !overtaken {
		return err
	}
	for _, task := range deletes {
		task.End(object.Stale, printable.Join(" ", "another run", run, "has applied the bundle meanwhile; plan again"))
	}
	return nil
}

// closeLedgers leaves the records in order even after an abort, if that does not take long.
func (r *Runner) closeLedgers(current *attempt) {
	ctx, cancel := withGrace(current.ctx)
	defer cancel()
	var closing async.Group
	for _, records := range r.ledgers {
		closing.Go(func() {
			err := records.close(ctx)
			if err == nil {
				return
			}
			cause := strings.Join(slices.Compact(strings.Split(err.Error(), "\n")), "; ") // several requests may have failed
			if ctx.Err() != nil {
				cause = "bundle " + records.location.Bundle + ": the cluster has not answered in time to complete its records"
			}
			r.options.OnError(cause + "; nothing is lost, and the next apply completes the record")
		})
	}
	closing.Wait()
}

// RecordJobs enters in the inventories how the self-cleaning Jobs have ended that a gate has waited for.
// It sends nothing if there is nothing new. Like closeLedgers, it goes on for a moment after ctx has ended.
func (r *Runner) RecordJobs(runCtx context.Context) {
	ctx, cancel := withGrace(runCtx)
	defer cancel()
	for _, records := range r.ledgers {
		client := newClient(r.options.Fleet, records.tasks[0].Member())
		client.Writable = true
		if err := records.recordJobs(ctx, client); err != nil {
			r.options.OnError(jobsNotRecorded + err.Error())
		}
	}
}

const jobsNotRecorded = "how its Jobs ended could not be recorded, so a plan may offer them again: "

// RecordEarlierJobs is RecordJobs for the Jobs that an earlier run left unfinished, and that a check has seen complete.
func RecordEarlierJobs(runCtx context.Context, check *HealthCheck, options Options) {
	if len(check.earlierJobs) == 0 {
		return
	}
	ctx, cancel := withGrace(runCtx)
	defer cancel()
	client := check.client
	client.Writable = true
	for planned, states := range check.takeEarlierJobs() {
		records := &ledger{options: options, location: diff.LocationOf(planned.Target.Bundle), inventory: planned.Inventory}
		if err := records.storeJobStates(ctx, client, states); err != nil {
			options.OnError(jobsNotRecorded + err.Error())
		}
	}
}

// withGrace returns a context that outlasts its parent by the margin of a lease.
func withGrace(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stopTimer := context.AfterFunc(parent, func() { time.AfterFunc(store.LeaseMargin, cancel) })
	return ctx, func() {
		stopTimer()
		cancel()
	}
}
