package reconcile

import (
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/reconcile/internal/apply"
	"fleetdeck/reconcile/internal/diff"
)

// ErrReadOnly is what an Engine with Options.ReadOnly answers to an approval.
var ErrReadOnly = errors.New("nothing is written with --read-only")

var errNoPlan = errors.New("an approval needs the plan that was shown")

// Approval authorises a set of changes, exactly as a plan showed them, on the members that it listed.
type Approval struct {
	Plan *Plan
	// Changes must come from Plan, as they are or narrowed with Change.Only. A change that was edited in any
	// other way is refused. A blocked change is reported as skipped. Unless it is a removal, it also holds back
	// the deletes on its members, and the changes that depend on it. If Changes is all of Plan.Changes, the
	// plan's errors become errors of the run.
	Changes []*Change
	// Allow is consent beyond Options.Allow, for changes that are blocked only for want of it.
	Allow Consent
	// Wait makes the run wait for the health of members that are in no wave too, for WaitTimeout or else five minutes. On
	// those members, the same timeout limits a bundle's wait for its dependencies, even without Wait.
	Wait        bool
	WaitTimeout time.Duration
	// Attended makes a run that halts wait for Resume, Retry or Abort. Otherwise it ends there.
	Attended bool
	// OnResult is called once for each operation as it ends, never twice at once.
	OnResult func(Result)
}

// checked validates the approval's changes, and returns a copy that shares no list with the caller.
func (a Approval) checked() (Approval, error) {
	if a.Plan == nil {
		return a, errNoPlan
	}
	changes := make([]*Change, len(a.Changes))
	for i, change := range a.Changes {
		var err error
		changes[i], err = change.asApproved()
		if err != nil {
			return a, err
		}
	}
	a.Changes = changes
	return a, nil
}

// Proposal is the result of Plan.Propose: an approval for the operator to confirm, and the chosen changes that it leaves out.
type Proposal struct {
	// Approval has the chosen changes that can be written, which may be none. Its Allow is the
	// consent to ask the operator for.
	Approval Approval
	// Blocked are the chosen changes that cannot be written, and the chosen changes that depend on them.
	Blocked []*Change
	// DeletesHeldBack names the members whose deletes are left out because a change is blocked there.
	DeletesHeldBack []string
	// StillUsed has a message for each chosen delete of an object that a workload still uses, because the
	// change to that workload is not approved. If Propose was called with includeHeld, such a delete is in
	// Approval. Otherwise it is in Blocked.
	StillUsed []string
}

// selectChanges splits the chosen changes into writable and blocked ones. It also drops the deletes on each member that has a
// blocked change. A run would hold those back itself, but only if the blocked change were part of its approval.
func selectChanges(chosen []*Change, includeHeld bool) Proposal {
	var proposal Proposal
	var writable []*Change
	holdingBack := sets.New[string]()
	for _, change := range chosen {
		onlyNeedsConsent := includeHeld && change.Needs != 0
		if change.Action != Blocked || onlyNeedsConsent {
			writable = append(writable, change)
			continue
		}
		proposal.Blocked = append(proposal.Blocked, change)
		if change.holdsBackDeletes() {
			holdingBack.Insert(change.Members...)
		}
	}
	writable, needingBlocked := splitOffDependents(writable, proposal.Blocked)
	proposal.Blocked = append(proposal.Blocked, needingBlocked...)
	heldBack := sets.New[string]()
	for _, change := range writable {
		if change.unblockedAction() == Delete && holdingBack.HasAny(change.Members...) {
			members := sets.New(change.Members...)
			heldBack = heldBack.Union(members.Intersection(holdingBack))
			change = change.Only(members.Difference(holdingBack).UnsortedList()...)
		}
		if len(change.Members) > 0 {
			proposal.Approval.Changes = append(proposal.Approval.Changes, change)
		}
	}
	proposal.DeletesHeldBack = sets.List(heldBack)
	return proposal
}

// splitOffDependents separates the writable changes that depend on a blocked one, member by
// member, and marks them as blocked.
func splitOffDependents(writable, blocked []*Change) (free, dependents []*Change) {
	if len(blocked) == 0 {
		return writable, nil
	}
	return splitOff(writable, whyHeldBack(writable, blocked, apply.HeldBack))
}

// blockIncomplete moves from Approval to Blocked the changes that must be written together with one that is left out,
// such as the parts of a Helm release.
func blockIncomplete(proposal *Proposal) {
	chosen := proposal.Approval.Changes
	whole, incomplete := splitOff(chosen, whyHeldBack(chosen, proposal.Blocked, apply.Incomplete))
	proposal.Approval.Changes = whole
	proposal.Blocked = append(proposal.Blocked, incomplete...)
}

// splitOff separates the operations that reasons lists from the other writable ones, and returns them as blocked changes.
func splitOff(writable []*Change, reasons map[*diff.Operation]string) (free, dependents []*Change) {
	if len(reasons) == 0 {
		return writable, nil
	}
	for _, change := range writable {
		var freeOn, heldOn []string
		reason := ""
		for i, op := range change.operations {
			if reasons[op.Operation] == "" {
				freeOn = append(freeOn, change.Members[i])
			} else {
				heldOn = append(heldOn, change.Members[i])
				reason = reasons[op.Operation]
			}
		}
		if len(heldOn) == 0 {
			free = append(free, change)
			continue
		}
		if len(freeOn) > 0 {
			free = append(free, change.Only(freeOn...))
		}
		dependent := change.Only(heldOn...)
		dependent.Action = Blocked
		dependent.Reason = reason
		dependents = append(dependents, dependent)
	}
	return free, dependents
}

// whyHeldBack gives the reason for each operation of writable that a run would skip. rule judges the tasks of one member.
func whyHeldBack(writable, blocked []*Change, rule func([]*apply.Task) map[*apply.Task]string) map[*diff.Operation]string {
	byMember := map[string][]*apply.Task{}
	add := func(changes []*Change, refused bool) {
		for _, change := range changes {
			for _, op := range change.operations {
				task := &apply.Task{Operation: op.Operation, Planned: op.result, Refused: refused}
				byMember[task.Member().Name] = append(byMember[task.Member().Name], task)
			}
		}
	}
	add(writable, false)
	add(blocked, true)
	reasons := map[*diff.Operation]string{}
	for _, tasks := range byMember {
		for task, reason := range rule(tasks) {
			reasons[task.Operation] = reason
		}
	}
	return reasons
}
