package apply

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/write"
)

// AlreadyAsPlanned is the message of a task that is done without a write.
const AlreadyAsPlanned = "was already as planned"

// endingOfSuccess takes the object as it is afterwards. unneeded is true if no write of this run can have brought that about.
func endingOfSuccess(action object.Action, live *unstructured.Unstructured, unneeded bool) Ending {
	switch {
	case action == object.Delete && live != nil:
		return Ending{Outcome: object.Done, Message: "is being deleted" + object.FinalizerClause(live)}
	case unneeded:
		return Ending{Outcome: object.Done, Message: AlreadyAsPlanned}
	}
	return Ending{Outcome: object.Done}
}

// failure is a write that has ended in an error.
type failure struct {
	action object.Action
	err    error
	// message is that of err, without the values of a Secret.
	message string
	// uncertain is true if a request got no answer, and may have been carried out.
	uncertain bool
	// begun is true if the first of several requests was carried out.
	begun bool
	// isNew is true if the object did not exist when it was planned.
	isNew bool
	// stored is true if the request that changes the content is known to have been carried out.
	stored bool
	// stopped is true if the error comes from stopping the run, for the reason in whyStopped.
	stopped    bool
	whyStopped string
}

func endingOfFailure(f failure) Ending {
	const mayBeLeftDeleted = "may have been deleted and not created again; apply again to create it: "
	const halfDone = "changed as shown, but the ownership of its fields is not in order yet: "
	switch {
	case f.stored:
		return Ending{Outcome: object.Failed, Message: halfDone + f.message}
	case f.uncertain && f.begun && f.action == object.Replace:
		return Ending{Outcome: object.Unknown, Message: mayBeLeftDeleted + f.message}
	case f.uncertain && f.stopped:
		return Ending{Outcome: object.Unknown, Message: "stopped while it was in flight; plan again to see"}
	case f.uncertain:
		return Ending{Outcome: object.Unknown, Message: "sent, but not confirmed: " + f.message}
	case f.begun && f.action == object.Replace && f.isNew:
		return Ending{Outcome: object.Failed, Message: "not created, though what was in its way has been deleted: " + f.message}
	case f.begun && f.action == object.Replace:
		return Ending{Outcome: object.Failed, Message: "deleted, but not created again: " + f.message}
	case f.begun:
		return Ending{Outcome: object.Failed, Message: halfDone + f.message}
	case f.stopped:
		return Ending{Outcome: object.Skipped, Message: f.whyStopped}
	case errors.Is(f.err, write.ErrStale), apierrors.IsConflict(f.err):
		return Ending{Outcome: object.Stale, Message: write.ErrStale.Error()}
	}
	return Ending{Outcome: object.Failed, Message: f.message}
}

// endingAfterRetry keeps a retry from hiding what an earlier attempt may have written. earlier is zero if there is none such.
func endingAfterRetry(earlier, now Ending) Ending {
	staysUnknown := earlier.Outcome == object.Unknown && now.Outcome != object.Done
	staysHalfDone := earlier.Outcome == object.Failed && now.Outcome == object.Skipped
	if staysUnknown || staysHalfDone {
		return Ending{Outcome: earlier.Outcome, Message: earlier.Message + "; on a retry: " + now.Message}
	}
	return now
}
