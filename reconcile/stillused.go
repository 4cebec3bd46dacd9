package reconcile

import (
	"bytes"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile/internal/apply"
	"fleetdeck/reconcile/internal/object"
)

// This file finds the deletes in a partial approval that would remove an object which a workload still uses. An example is
// the old generated ConfigMap on a member where the Deployment's update is skipped.

// memberObject is one object on one member.
type memberObject struct {
	member string
	key    object.Key
}

// noteStillUsed fills in StillUsed. With holdBack it also moves those deletes from the approval to Blocked.
func noteStillUsed(proposal *Proposal, planned []*Change, holdBack bool) {
	leftOut := leftOutOf(planned, proposal.Approval.Changes)
	var kept []*Change
	for _, change := range proposal.Approval.Changes {
		users, usedOn := usersOf(change, leftOut)
		if usedOn.Len() == 0 {
			kept = append(kept, change)
			continue
		}
		reason := fmt.Sprintf("%s is still used on %s by %s, whose change is left out", change.Ref,
			printable.FirstFew(sets.List(usedOn), maxMembersNamed), printable.FirstFew(sets.List(users), maxMembersNamed))
		proposal.StillUsed = append(proposal.StillUsed, reason)
		if !holdBack {
			kept = append(kept, change)
			continue
		}
		held := change.Only(usedOn.UnsortedList()...)
		held.Action = Blocked
		held.Reason = reason
		proposal.Blocked = append(proposal.Blocked, held)
		if freeOn := slices.DeleteFunc(slices.Clone(change.Members), usedOn.Has); len(freeOn) > 0 {
			kept = append(kept, change.Only(freeOn...))
		}
	}
	proposal.Approval.Changes = kept
}

// deletesWhatPodsUse reports whether a change deletes an object of a kind that a pod can name.
func deletesWhatPodsUse(c *Change) bool {
	return c.unblockedAction() == Delete && len(c.operations) > 0 && apply.IsUsableByPods(c.operations[0].GroupKind())
}

// leftOutOf returns, by member, the planned operations that are not approved. It returns nil if no approved change
// deletes an object that pods can use.
func leftOutOf(planned, approved []*Change) map[string][]plannedOperation {
	if !slices.ContainsFunc(approved, deletesWhatPodsUse) {
		return nil
	}
	isApproved := map[memberObject]bool{}
	for _, change := range approved {
		for _, op := range change.operations {
			isApproved[memberObject{member: op.member(), key: op.Key}] = true
		}
	}
	leftOut := map[string][]plannedOperation{}
	for _, change := range planned {
		for _, op := range change.operations {
			if !isApproved[memberObject{member: op.member(), key: op.Key}] {
				leftOut[op.member()] = append(leftOut[op.member()], op)
			}
		}
	}
	return leftOut
}

// usersOf names the left-out workloads whose current pods use the object that a change deletes,
// and the members where they do.
func usersOf(change *Change, leftOut map[string][]plannedOperation) (users, members sets.Set[string]) {
	if !deletesWhatPodsUse(change) {
		return nil, nil
	}
	users = sets.New[string]()
	members = sets.New[string]()
	for _, deleted := range change.operations {
		name := []byte(deleted.Name)
		for _, op := range leftOut[deleted.member()] {
			if !bytes.Contains(op.Before, name) { // this spares decoding nearly all of them
				continue
			}
			live, _ := fields.Decode(op.Before).(map[string]any)
			if apply.UsedByPods(live, op.Namespace).Has(deleted.Key) {
				users.Insert(printable.Object(op.Kind, op.Namespace, op.Name))
				members.Insert(op.member())
			}
		}
	}
	return users, members
}
