package apply

import (
	"slices"

	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/store"
)

// forgetUninstalled drops the entries of objects that a finalizer still holds up, once all of an uninstall is done.
// A Namespace or a claim never goes at once, and would keep the inventory in the cluster. While anything else is left
// the entries stay, so that the next uninstall again waits for those objects before it deletes their operator.
func forgetUninstalled(inventory *store.Inventory, planned *diff.Result, tasks []*Task) {
	isWhole := planned.Target.Uninstall != "" && len(tasks) == len(planned.Operations)
	if !isWhole || slices.ContainsFunc(tasks, (*Task).isNotDone) {
		return
	}
	for _, task := range tasks {
		if inventory.Entries.Get(task.Key).UID == task.Guard.UID && task.isDelete() {
			inventory.Entries.Delete(task.Key)
		}
	}
}
