package apply

import (
	"slices"

	"fleetdeck/internal/k8s/helm"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// This file decides what a bundle's inventory and its revision say of its chart. tasks are those of one ledger.

// enterPendingChart comes before the writes. After a crash, the next render then knows whether it is an install.
func enterPendingChart(inventory *store.Inventory, planned *diff.Result, tasks []*Task) {
	isFirstInstall := planned.Target.ChartState.Revision == 1 && !planned.Target.ChartState.IsUpgrade
	if isFirstInstall && inventory.Chart == (object.ChartState{}) {
		inventory.Chart = object.ChartState{Revision: 1}
	}
	task := releaseAmong(tasks)
	if task == nil || !task.isPending() || !task.Release.StaysInInventory() {
		return
	}
	inventory.Release = task.Release.ID
	if task.Release.Intent == object.Upgrade && task.Release.History.Running == nil {
		inventory.Chart = object.ChartState{Revision: max(inventory.Chart.Revision, 1), IsUpgrade: true}
	}
	// What only a former revision names could not be pruned once the new one is deployed.
	for _, other := range tasks {
		if other.isDelete() && other.isPending() && inventory.Entries.Get(other.Key).IsZero() {
			inventory.Entries.Set(other.Key, store.Entry{UID: other.Guard.UID})
		}
	}
}

// enterChartOutcome comes after the writes. before is the inventory that enterPendingChart has found.
func enterChartOutcome(inventory, before *store.Inventory, planned *diff.Result, tasks []*Task) {
	if state := planned.Target.ChartState; state.Digest != "" && hasRunItsHooks(planned, tasks) {
		inventory.Chart = state
	}
	task := releaseAmong(tasks)
	switch {
	case task == nil || task.recorded || before == nil || inventory.Release != task.Release.ID:
	case task.isNotDone() && !task.mayHaveWritten():
		inventory.Release = before.Release
		inventory.Chart = before.Chart
		forgetUnclaimed(inventory, before, tasks)
	case task.isNotDone():
	case task.Release.StaysInInventory():
		inventory.Chart = object.ChartState{}
	default:
		inventory.Release = helm.ID{}
	}
}

// forgetUnclaimed takes back what enterPendingChart has entered for a release that has not begun.
func forgetUnclaimed(inventory, before *store.Inventory, tasks []*Task) {
	for _, task := range tasks {
		if task.isDelete() && before.Entry(task.Key).IsZero() && inventory.Entries.Get(task.Key).UID == task.Guard.UID {
			inventory.Entries.Delete(task.Key)
		}
	}
}

// hasRunItsHooks reports whether something of a chart has been applied, and each of its hooks.
func hasRunItsHooks(planned *diff.Result, tasks []*Task) bool {
	done := map[object.Key]bool{}
	for _, task := range tasks {
		if task.Outcome() == object.Done && !task.RemovesHandEdits {
			done[task.Key] = true
		}
	}
	isOpenHook := func(op *diff.Operation) bool { return op.Hook != nil && !done[op.Key] }
	return len(done) > 0 && !slices.ContainsFunc(planned.Operations, isOpenHook)
}

func releaseAmong(tasks []*Task) *Task {
	if i := slices.IndexFunc(tasks, isRelease); i >= 0 {
		return tasks[i]
	}
	return nil
}

// releaseChangeOf returns what a revision keeps of a release's task, and nil for any other.
func releaseChangeOf(task *Task) *store.ReleaseChange {
	release := task.Release
	if release == nil {
		return nil
	}
	history := release.History
	change := &store.ReleaseChange{
		ID:      release.ID,
		Intent:  release.Intent,
		From:    history.Current().Revision,
		Adopted: history.IsInstalled() && task.Planned.Inventory.Release != release.ID,
		Ignore:  task.Planned.Target.Bundle.Ignore,
	}
	if change.From == 0 && change.Adopted && release.Intent == object.Upgrade { // Helm's only revisions have failed
		change.From = history.Last().Revision
	}
	if release.Intent.DeletesRecords() {
		change.Record = release.Record.Encode()
	}
	return change
}
