package cli

import (
	"context"
	"errors"
	"strings"

	"fleetdeck/fleet"
	"fleetdeck/reconcile"
)

func (a *app) openFleet(ctx context.Context, live bool) (*fleet.Fleet, error) {
	selector, err := fleet.NewSelector(a.contexts, a.selector)
	if err != nil {
		return nil, err
	}
	// The fleet outlives an interrupt: a run needs it to leave things in order.
	members, err := fleet.Open(context.WithoutCancel(ctx), fleet.Options{
		Kubeconfigs: a.kubeconfigs, Hubs: a.allHubs(a.settings), Rules: a.settings.Rules, Select: selector,
		As: a.as, AsGroups: a.asGroups, Timeout: a.timeout, Live: live,
	})
	if err != nil {
		return nil, err
	}
	if snapshot := members.Snapshot(); !live && snapshot.Complete && len(snapshot.Members) == 0 {
		members.Close()
		if len(snapshot.Problems) > 0 {
			return nil, errors.New(strings.Join(snapshot.Problems, "\n"))
		}
		return nil, errors.New("the kubeconfig has no contexts; add one, or pass --kubeconfig FILE")
	}
	return members, nil
}

// withSettledFleet calls use once every member has answered or failed.
func (a *app) withSettledFleet(ctx context.Context, use func(*fleet.Snapshot) error) error {
	members, err := a.openFleet(ctx, false)
	if err != nil {
		return err
	}
	defer members.Close()
	snapshot, err := members.Settled(ctx)
	if err != nil {
		return err
	}
	return use(snapshot)
}

// unanswered lists the faults of sources, and the members that are not ready.
func unanswered(snapshot *fleet.Snapshot) []reconcile.Problem {
	problems := sourceProblems(snapshot)
	for _, member := range snapshot.Members {
		if member.State != fleet.Ready {
			problems = append(problems, reconcile.Problem{Member: member.Name, Message: member.Problem()})
		}
	}
	return problems
}

func sourceProblems(snapshot *fleet.Snapshot) []reconcile.Problem {
	var problems []reconcile.Problem
	for _, problem := range snapshot.Problems {
		problems = append(problems, reconcile.Problem{Message: problem})
	}
	return problems
}

func (a *app) engine(members *fleet.Fleet) *reconcile.Engine {
	return reconcile.New(members, reconcile.Options{ReadOnly: a.readOnly, Concurrency: a.concurrency, Allow: a.consent()})
}

func (a *app) warnOfUnknownGroups(snapshot *fleet.Snapshot) {
	for _, member := range snapshot.Members {
		for _, failure := range member.Catalog.Failures() {
			a.err.line("warning: " + member.Name + ": " + failure)
		}
	}
}
