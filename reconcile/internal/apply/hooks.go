package apply

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/helm"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
	"fleetdeck/reconcile/internal/write"
)

// This file runs the hooks of one event of a release, as Helm does.

// hookRun is one hook that is being run.
type hookRun struct {
	*desired.Hook
	current *attempt
	// task is the release's.
	task   *Task
	sender *write.Sender
	// live is nil until its object has been created.
	live *unstructured.Unstructured
}

// runHooks runs one hook at a time, and stops at the first that fails. It tells onEnd of each.
// Its error holds no sensitive value.
func runHooks(
	current *attempt, task *Task, hooks []*desired.Hook, onEnd func(hook *helm.Hook, started time.Time, succeeded bool),
) error {
	defer current.options.OnWait("")
	sender := &write.Sender{Client: current.ledgers[locationOf(task)].client, OnWait: current.options.OnWait}
	var succeeded []*hookRun
	for _, hook := range hooks {
		run := &hookRun{Hook: hook, current: current, task: task, sender: sender}
		started := time.Now()
		err := run.run()
		onEnd(hook.Stored, started, err == nil)
		if current.ctx.Err() != nil { // it may still be running, so nothing is taken from under it
			return current.ctx.Err()
		}
		if err != nil {
			current.options.FailedHooks.add(task, "its "+hook.String())
			run.cleanUp(helm.AfterFailure)
			cleanUpHooks(succeeded)
			return fmt.Errorf("its %s %w", hook, err)
		}
		succeeded = append(succeeded, run)
	}
	cleanUpHooks(succeeded)
	return nil
}

func cleanUpHooks(succeeded []*hookRun) {
	for _, run := range slices.Backward(succeeded) {
		run.cleanUp(helm.AfterSuccess)
	}
}

// run returns an error that goes on from the hook's name.
func (h *hookRun) run() error {
	if err := h.makeRoom(); err != nil {
		return errors.New("cannot take the place of the object that has its name: " + h.scrub(err))
	}
	h.task.begun = true
	err := store.UntilQuotaAllows(h.current.ctx, func() (err error) { // a quota may still count what makeRoom has deleted
		h.live, err = write.Hook{Object: h.Object}.Send(h.current.ctx, h.sender, write.Guard{})
		return err
	})
	switch {
	case err != nil:
		return errors.New("cannot be created: " + h.scrub(err))
	case h.GroupKind() == object.CRDKind:
		if err := h.current.awaitEstablished(h.Address, h.live); err != nil {
			return errors.New("was " + h.scrub(err))
		}
	case object.RunsToAnEnd(h.GroupKind()):
		_, err = awaitHook(h.current, h.task, h.Object, h.String(), h.live)
	}
	return err
}

// makeRoom deletes what an earlier run of the hook has left, or the object that the plan has found under its name.
func (h *hookRun) makeRoom() error {
	if h.Name == "" {
		return nil
	}
	old, err := h.sender.Client.Get(h.current.ctx, h.Path())
	if old == nil || err != nil {
		return err
	}
	isOfThisRun := slices.ContainsFunc(h.current.tasks, func(task *Task) bool { return task.Key == h.Key && task.written != nil })
	if !diff.IsHook(old) && old.GetUID() != h.task.HookUIDs[h.Key] && !isOfThisRun {
		return errors.New("someone has created that since the plan was made; plan again")
	}
	if !h.ReplacesObject() {
		return nil
	}
	h.task.begun = true
	return write.Hook{Object: h.Object}.Remove(h.current.ctx, h.sender, old)
}

// cleanUp deletes the hook's object if it has a policy. A hook that stays behind fails no release.
func (h *hookRun) cleanUp(policy helm.DeletePolicy) {
	if h.live == nil || !helm.IsDeleted(h.Stored, policy) {
		return
	}
	if err := (write.Hook{Object: h.Object}).Remove(h.current.ctx, h.sender, h.live); err != nil && h.current.ctx.Err() == nil {
		h.current.options.OnError(fmt.Sprintf("%s cannot be deleted, as its policy %s asks: %s", h.Hook, policy, h.scrub(err)))
	}
}

func (h *hookRun) scrub(err error) string {
	return diff.HookSecrets(h.task.Planned).Scrub(err.Error(), h.Content)
}
