package apply

import (
	"fmt"
	"slices"

	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
)

// This file keeps a release from being written in part, and a chart from being written without its hooks. It sends no request.

// Incomplete takes the tasks of an approval. For each pending one that
// must not go without a change that is left out or has not gone through, it says why.
func Incomplete(tasks []*Task) map[*Task]string {
	byResult := map[*diff.Result][]*Task{}
	for _, task := range tasks {
		if !task.RemovesHandEdits {
			byResult[task.Planned] = append(byResult[task.Planned], task)
		}
	}
	reasons := map[*Task]string{}
	for result, own := range byResult {
		if !slices.ContainsFunc(result.Operations, func(op *diff.Operation) bool { return op.Release != nil || op.Hook != nil }) {
			continue
		}
		missing := missingOperations(result, own)
		for _, task := range filter(own, (*Task).isPending) {
			if why := whyIncomplete(task, missing); why != "" && !task.Refused {
				reasons[task] = why
			}
		}
	}
	return reasons
}

// missingOperation is one that a run is not going to carry out.
type missingOperation struct {
	*diff.Operation
	// why goes on from "which".
	why string
}

// missingOperations has the release first, if that is among them.
func missingOperations(result *diff.Result, tasks []*Task) []missingOperation {
	taskOf := make(map[object.Key]*Task, len(tasks))
	for _, task := range tasks {
		taskOf[task.Shown().Key] = task
	}
	var missing []missingOperation
	for _, op := range result.Operations {
		task := taskOf[op.Key]
		found := missingOperation{Operation: op}
		switch {
		case op.Action == object.Blocked, task != nil && task.Refused:
			found.why = "is blocked"
		case task == nil:
			found.why = "is not in the approval"
		case task.Outcome() == object.Stale:
			found.why = "is stale"
		case !task.isPending() && task.isNotDone():
			found.why = "did not go through"
		default:
			continue
		}
		if op.Release != nil {
			missing = slices.Insert(missing, 0, found)
		} else {
			missing = append(missing, found)
		}
	}
	return missing
}

func whyIncomplete(task *Task, missing []missingOperation) string {
	if len(missing) == 0 {
		return ""
	}
	release := task.Planned.ReleaseOperation()
	// The objects of a chart without a release may go without the retirement of one that is not the bundle's.
	isWhole := release != nil &&
		(release.Release.Intent != object.Retire || isRelease(task) || task.Planned.Inventory.HasRelease())
	for _, op := range missing {
		switch {
		case isWhole && op.Release != nil:
			return fmt.Sprintf("it is written only together with release %s, which %s", op.Release.ID, op.why)
		case isWhole:
			const whole = "release %s is written whole, and has the change of %s, which %s"
			return fmt.Sprintf(whole, release.Release.ID, op.Key, op.why)
		case op.Hook != nil && op.Hook.IsPre && task.IsWrite() && !isPreHook(task) && !precedesHooks(task):
			return fmt.Sprintf("it comes after hook %s, which %s", op.Key, op.why)
		}
	}
	return ""
}

// SkipIncomplete ends the tasks that Incomplete finds.
func SkipIncomplete(tasks []*Task) {
	reasons := Incomplete(tasks)
	for _, task := range tasks {
		if why := reasons[task]; why != "" {
			task.End(object.Skipped, "not sent: "+why)
		}
	}
}
