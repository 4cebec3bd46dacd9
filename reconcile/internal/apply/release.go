package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"fleetdeck/discovery"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

// releaseRun carries out the task of one Helm release in one attempt: begin comes before
// the writes of its objects, and finish after them. Its methods are for one goroutine at a time.
type releaseRun struct {
	current *attempt
	task    *Task
	// objects are the other tasks of its bundle.
	objects []*Task
	records *releaseRecords
}

func newReleaseRun(current *attempt, task *Task) *releaseRun {
	client := current.ledgers[locationOf(task)].client
	isPart := func(other *Task) bool { return isObject(other) && !other.RemovesHandEdits }
	return &releaseRun{
		current: current,
		task:    task,
		objects: filter(plannedWith(task.Planned, current.tasks), isPart),
		records: &releaseRecords{storage: helm.Storage{Client: client, Release: task.Release.ID}, run: current.options.Run.ID},
	}
}

// begin stores that the release is under way, and runs the hooks that come first.
func (r *releaseRun) begin() {
	release := r.task.Release
	err := r.open(r.current.ctx)
	if err == nil && !r.task.ranFirstHooks { // on a retry they might undo the writes that have followed them
		err = r.runHooks(release.Pre)
		r.task.ranFirstHooks = err == nil
	}
	if err == nil && release.Intent == object.Uninstall {
		r.task.begun = true
		err = r.records.markUninstalling(r.current.ctx)
	}
	if err != nil {
		r.fail(err)
	}
}

func (r *releaseRun) open(ctx context.Context) error {
	release := r.task.Release
	if release.Intent == object.LetGo {
		r.task.begun = true
		return nil
	}
	err := r.records.list(ctx, release.History)
	if release.Intent.DeletesRecords() && errors.Is(err, errOvertaken) && r.task.begun && len(r.records.heads) == 0 {
		return nil // an earlier attempt has deleted them
	}
	if err != nil || release.Intent.DeletesRecords() {
		return err
	}
	if release.History.IsLastWrittenByHelm() {
		err = r.records.takeOverFromHelm(ctx, release.MarksToAdd)
	}
	if err == nil && release.Intent.AddsRevision() {
		err = r.records.begin(ctx, release)
		r.task.changed = r.task.changed || r.records.mayHaveStored
	}
	// A rewritten record counts as a run's, so the inventory must keep that Helm has installed the release.
	// It does so only for a task that has begun.
	r.task.begun = r.task.begun || err == nil || r.records.mayHaveStored
	return err
}

// finish runs the hooks that come last, and stores how the release has ended.
func (r *releaseRun) finish() {
	release := r.task.Release
	err := r.checkObjects()
	if err == nil && len(release.Post) > 0 {
		err = r.awaitObjects()
	}
	if err == nil {
		err = r.runLastHooks()
	}
	if err == nil {
		err = r.close()
	}
	if err != nil {
		r.fail(err)
		return
	}
	r.task.changed = true
	message := ""
	if release.Intent.AddsRevision() {
		message = fmt.Sprintf("is at revision %d", release.Record.Revision)
	}
	r.task.End(object.Done, message)
}

// runLastHooks deletes the records of an uninstall even if a hook fails, as Helm does. Nobody could mend a hook in a record.
func (r *releaseRun) runLastHooks() error {
	err := r.runHooks(r.task.Release.Post)
	if err != nil && r.task.isDelete() && r.current.ctx.Err() == nil && r.close() == nil {
		return fmt.Errorf("%w; it is uninstalled all the same", err)
	}
	return err
}

// checkObjects passes over the deletes that come after the release: that of a Namespace, and the pruning of one that stays.
func (r *releaseRun) checkObjects() error {
	unfinished := filter(r.objects, func(task *Task) bool {
		comesLater := task.isDelete() && !r.task.isDelete() || deletesNamespace(task)
		return task.isNotDone() && !comesLater
	})
	if len(unfinished) == 0 {
		return nil
	}
	return fmt.Errorf("%s of its objects did not go through", printable.Count(len(unfinished), "change"))
}

// awaitObjects waits until the objects of an uninstall have gone. For any other release it waits, if asked to, for their health.
func (r *releaseRun) awaitObjects() error {
	if !r.task.isDelete() {
		return r.awaitHealth()
	}
	var watched []Watched
	for _, task := range r.objects {
		if task.isDelete() && task.written != nil {
			watched = append(watched, task.Watched())
		}
	}
	if verdict := pollUntilGone(r.current, watched); verdict.Health != discovery.Healthy {
		return errors.New("its last hooks wait for its objects to go: " + verdict.Reason)
	}
	return nil
}

func (r *releaseRun) awaitHealth() error {
	options := r.current.options
	if !options.AwaitsHealthBeforeHooks {
		return nil
	}
	defer options.OnWait("")
	state := newReadiness(r.current.ctx, options, r.task.Member(), nil, filter(r.objects, isWrite))
	deadline := time.Now().Add(options.HealthTimeout)
	for polls := 1; ; polls++ {
		state.poll(r.current.ctx)
		switch {
		case state.isReady():
			return nil
		case state.isDecided() || time.Now().After(deadline):
			options.OnUnhealthy(state.verdict.Object)
			return errors.New("its last hooks wait for its objects to be healthy: " + state.verdict.Reason)
		}
		options.OnWait(state.verdict.Reason)
		if !async.Sleep(r.current.ctx, kube.Backoff(polls, 100*time.Millisecond, 500*time.Millisecond)) {
			return r.current.ctx.Err()
		}
	}
}

// close stores the end of a release whose writes are all done, even just after an abort.
func (r *releaseRun) close() error {
	ctx, cancel := withGrace(r.current.ctx)
	defer cancel()
	release := r.task.Release
	switch {
	case release.Intent.DeletesRecords():
		r.task.begun = true
		r.task.changed = true
		return r.records.deleteAll(ctx)
	case release.Intent == object.Adopt:
		return r.records.storeNote(ctx, release.Note)
	case !release.Intent.AddsRevision():
		return nil
	}
	if err := r.records.end(ctx, helm.Deployed, r.describeSuccess()); err != nil {
		return err
	}
	if err := r.records.supersedeAndTrim(ctx); err != nil {
		const untidy = "release %s is deployed, but its older records are not in order, which its next revision mends: %v"
		r.current.options.OnError(fmt.Sprintf(untidy, release.ID, err))
	}
	return nil
}

// describeSuccess gives what `helm history` shows.
func (r *releaseRun) describeSuccess() string {
	switch release := r.task.Release; release.Intent {
	case object.Install:
		return "Install complete"
	case object.Upgrade:
		return "Upgrade complete"
	default:
		return fmt.Sprintf("Rollback to %d", release.Record.Info.RollbackRevision)
	}
}

func (r *releaseRun) runHooks(hooks []*desired.Hook) error {
	if len(hooks) == 0 {
		return nil
	}
	return runHooks(r.current, r.task, hooks, r.records.noteHookRun)
}

// fail ends the release and the pending tasks of its objects, and marks a revision that is under way as failed.
func (r *releaseRun) fail(cause error) {
	ending := Ending{Outcome: object.Failed, Message: cause.Error()}
	switch {
	case errors.Is(cause, errOvertaken) && !r.task.begun:
		ending.Outcome = object.Stale
	case r.current.ctx.Err() != nil && !r.task.begun:
		ending = Ending{Outcome: object.Skipped, Message: r.current.whyStopped()}
	case r.current.ctx.Err() != nil:
		ending.Message = "was stopped before its end"
	}
	if r.records.isUnderWay() {
		ctx, cancel := withGrace(r.current.ctx)
		defer cancel()
		state := "is marked as failed"
		if err := r.records.end(ctx, helm.Failed, "Failed in fleetdeck's run "+r.records.run); err != nil {
			state = "may still be pending, which the next plan offers to repair"
		}
		ending.Message += fmt.Sprintf("; revision %d %s", r.task.Release.Record.Revision, state)
	}
	r.task.changed = r.task.begun
	r.task.End(ending.Outcome, ending.Message)
	if r.task.Release.Intent != object.Retire {
		SkipPending(r.objects, fmt.Sprintf("not sent, since release %s did not go through", r.task.Release.ID))
	}
}

// beginReleases carries out a stepBeginRelease.
func beginReleases(current *attempt, step memberStep) {
	SkipIncomplete(filter(current.tasks, func(task *Task) bool {
		return slices.ContainsFunc(step.Tasks, func(release *Task) bool { return release.Planned == task.Planned })
	}))
	var runs []*releaseRun
	for _, task := range filter(step.Tasks, (*Task).isPending) {
		runs = append(runs, newReleaseRun(current, task))
	}
	current.releases = append(current.releases, runs...)
	async.Each(runs, object.AtOnce, (*releaseRun).begin)
}

// finishReleases carries out a stepFinishRelease.
func finishReleases(current *attempt, step memberStep) {
	async.Each(current.releases, object.AtOnce, func(run *releaseRun) {
		if slices.Contains(step.Tasks, run.task) && run.task.isPending() {
			run.finish()
		}
	})
}

// abandonReleases ends those that an attempt has begun and, since it was stopped, not finished.
func abandonReleases(current *attempt) {
	async.Each(current.releases, object.AtOnce, func(run *releaseRun) {
		if run.task.isPending() {
			run.fail(context.Canceled)
		}
	})
}
