package reconcile_test

import (
	"fmt"
	"testing"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

func TestWhatAProposalLeavesOutAndAsksFor(t *testing.T) {
	type changes = []*reconcile.Change
	change := func(name string, action reconcile.Action, members ...string) *reconcile.Change {
		return &reconcile.Change{Ref: reconcile.Ref{Name: name}, Action: action, Members: members}
	}
	held := func(c *reconcile.Change, needs reconcile.Consent) *reconcile.Change {
		c.Held = c.Action
		c.Action = reconcile.Blocked
		c.Needs = needs
		return c
	}
	describe := func(all changes) (texts []string) {
		for _, c := range all {
			texts = append(texts, fmt.Sprint(c.Name, c.Members))
		}
		return texts
	}
	update := change("update", reconcile.Update, "eu", "us")
	prune := change("prune", reconcile.Delete, "eu", "us")
	refused := change("refused", reconcile.Blocked, "eu")
	adopt := held(change("adopt", reconcile.Update, "eu", "us"), reconcile.AllowAdopt)
	cascade := held(change("cascade", reconcile.Delete, "eu", "prod"), reconcile.AllowCascade)
	plan := &reconcile.Plan{Members: map[string]reconcile.Standing{"eu": {}, "us": {}, "prod": {Protected: true}}}
	for name, test := range map[string]struct {
		chosen      changes
		includeHeld bool
		// want has the changes, the blocked ones, the members whose deletes are held back, and the consent.
		want string
	}{
		"plain changes":                 {changes{update, prune}, false, "[update[eu us] prune[eu us]] [] [] "},
		"blocked on one member":         {changes{update, refused, prune}, true, "[update[eu us] prune[us]] [refused[eu]] [eu] "},
		"blocked on all members":        {changes{adopt, prune}, false, "[] [adopt[eu us]] [eu us] "},
		"held, and included":            {changes{adopt, prune}, true, "[adopt[eu us] prune[eu us]] [] [] --adopt"},
		"a held delete holds none back": {changes{cascade, prune}, false, "[prune[eu us]] [cascade[eu prod]] [] "},
		"a held delete is held back": {
			changes{refused, cascade}, true, "[cascade[prod]] [refused[eu]] [eu] --allow-cascade and --allow-protected",
		},
	} {
		proposal := plan.Propose(test.chosen, test.includeHeld)
		approval := proposal.Approval
		got := fmt.Sprintf("%v %v %v %s",
			describe(approval.Changes), describe(proposal.Blocked), proposal.DeletesHeldBack, approval.Allow)
		if got != test.want || approval.Plan != plan {
			t.Errorf("%s:\ngot  %q\nwant %q", name, got, test.want)
		}
	}
}

func TestABlockedRemovalHoldsNoDeleteBackInAProposalOrARun(t *testing.T) {
	r := newRig(t, "eu").named()
	r.bundle.StateNamespace = Unique()
	r.converge(Namespace(r.bundle.StateNamespace), keep, ConfigMap("old", "1"))
	plan := r.save(keep).plan().says("blocked Namespace", "holds the bundle's inventory")

	proposal := plan.Propose(plan.Changes, false)
	Check(t, Equal(proposal.DeletesHeldBack, "[]"))
	Check(t, Equal(len(proposal.Approval.Changes), "1"))
	Check(t, Contains(outcomes(plan.run(approveAll)), "eu old done"))
}
