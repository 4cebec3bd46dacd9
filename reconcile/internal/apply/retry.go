package apply

import (
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
)

// decision is what to do with a write that has met a conflict.
type decision int

const (
	// stale: what would be written now is not what was shown.
	stale decision = iota
	// sendAgain: the new operation is covered by the approval.
	sendAgain
	// alreadyDone: the object is as the write would have left it.
	alreadyDone
)

// replanned is a write whose object was planned again after a conflict.
type replanned struct {
	// shown is the operation that was approved, and again the new one, or nil if nothing would change now.
	shown, again *diff.Operation
	// exists is true if the object is there now.
	exists bool
	// unedited is true if nobody has changed its content since it was shown.
	unedited bool
}

func (r replanned) decide() decision {
	if r.again == nil {
		if r.shown.Action == object.Delete || !r.exists {
			return stale // a rule spares the object now, or someone has deleted it
		}
		return alreadyDone
	}
	sameDiff := r.again.ShownDigest == r.shown.ShownDigest && !r.again.TakesMoreThan(r.shown)
	consentSuffices := r.again.Needs&^r.shown.Needs == 0
	onlyRecordMissing := r.again.Action == object.Update && len(r.again.Fields) == 0
	switch {
	case onlyRecordMissing && consentSuffices && !sameDiff:
		return alreadyDone // as after a reply that was lost
	case r.again.Action == r.shown.Action && sameDiff && consentSuffices && r.unedited:
		return sendAgain
	}
	return stale
}
