package cli

import (
	"context"
	"errors"
	"strings"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/report"
	"fleetdeck/reconcile"
)

func (a *app) fleetOptions() (fleet.Options, error) {
	selector, err := fleet.NewSelector(a.contexts, a.selector)
	return fleet.Options{
		Kubeconfigs: a.kubeconfigs, Hubs: a.allHubs(a.settings), Rules: a.settings.Rules, Select: selector,
		As: a.as, AsGroups: a.asGroups, Timeout: a.timeout,
	}, err
}

func (a *app) openFleet(ctx context.Context, live bool) (*fleet.Fleet, error) {
	options, err := a.fleetOptions()
	if options.Live = live; err != nil {
		return nil, err
	}
	return openFleet(ctx, options)
}

func openFleet(ctx context.Context, options fleet.Options) (*fleet.Fleet, error) {
	// The fleet outlives an interrupt: a run needs it to leave things in order.
	members, err := fleet.Open(context.WithoutCancel(ctx), options)
	if err != nil || options.Live {
		return members, err
	}
	if err := noMembers(members.Snapshot()); err != nil {
		members.Close()
		return nil, err
	}
	return members, nil
}

func noMembers(snapshot *fleet.Snapshot) error {
	switch {
	case !snapshot.Complete || len(snapshot.Members) > 0:
		return nil
	case len(snapshot.Problems) > 0:
		return errors.New(strings.Join(snapshot.Problems, "\n"))
	}
	return errors.New("there are no clusters; add a context to the kubeconfig, or pass --kubeconfig FILE")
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
	problems := report.SourceProblems(snapshot)
	for _, member := range snapshot.Members {
		if member.State != fleet.Ready {
			problems = append(problems, reconcile.Problem{Member: member.Name, Message: member.Problem()})
		}
	}
	return problems
}

func (a *app) engine(members *fleet.Fleet) *reconcile.Engine {
	return reconcile.New(members, reconcile.Options{
		ReadOnly: a.readOnly, Concurrency: a.concurrency, Allow: a.consent(), Thorough: a.thorough, Journal: journal(), Registry: a.registry,
	})
}

func (a *app) warnOfUnknownGroups(snapshot *fleet.Snapshot) {
	for _, member := range snapshot.Members {
		for _, failure := range member.Catalog.Failures() {
			a.err.line("warning: " + member.Name + ": " + failure)
		}
	}
}
