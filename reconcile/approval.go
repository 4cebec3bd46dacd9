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
	// Changes come from Plan, whole or for fewer members; one that was edited otherwise is refused. A blocked
	// one is reported as skipped and, unless it is a removal, holds back its member's deletes and the changes
	// that need it. If they are all of Plan.Changes, the plan's errors count against the run.
	Changes []*Change
	// Allow is consent beyond Options.Allow, for changes that are blocked only for want of it.
	Allow Consent
	// Wait also waits for the health of members that are in no wave, for WaitTimeout or else five minutes.
	// On those members a bundle waits as long for its dependencies, also without Wait.
	Wait        bool
	WaitTimeout time.Duration
	// Attended makes a run that halts wait for Resume, Retry or Abort. Otherwise it ends there.
	Attended bool
	// OnResult is called once for each operation as it ends, never twice at once.
	OnResult func(Result)
}

// checked returns the approval with changes that write what they say, and that the caller no longer shares a list with.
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

// Proposal is an approval that the operator has yet to confirm, with what it leaves out of their choice.
type Proposal struct {
	// Approval has no changes if none of the chosen can be written. Its Allow is the consent to ask for.
	Approval Approval
	// Blocked are the chosen changes that cannot be written, and those that need one of them.
	Blocked []*Change
	// DeletesHeldBack names the members on which chosen deletes are left out, because one of Blocked is on them.
	DeletesHeldBack []string
	// StillUsed describes each chosen delete of what a workload still uses, because the change to that workload is left out.
	// With includeHeld such a delete is in the approval, and otherwise among Blocked.
	StillUsed []string
}

// selectChanges sorts chosen changes into a proposal. A run holds deletes back only for the blocked
// changes that it is given, so one that is left out here has to take its members' deletes along.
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

// splitOffDependents takes out of writable each change, on each member, that needs a blocked one. It returns those as blocked.
func splitOffDependents(writable, blocked []*Change) (free, dependents []*Change) {
	if len(blocked) == 0 {
		return writable, nil
	}
	return splitOff(writable, whyHeldBack(writable, blocked, apply.HeldBack))
}

// blockIncomplete takes out of a proposal's approval what must not go without a change that is left out.
func blockIncomplete(proposal *Proposal) {
	chosen := proposal.Approval.Changes
	whole, incomplete := splitOff(chosen, whyHeldBack(chosen, proposal.Blocked, apply.Incomplete))
	proposal.Approval.Changes = whole
	proposal.Blocked = append(proposal.Blocked, incomplete...)
}

// splitOff takes out of writable each change on each member that has a reason, and returns those as blocked.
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
