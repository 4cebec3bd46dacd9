package cli

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/reconcile"
)

// openFleet opens a fleet that outlives an interrupt, as a run needs it to finish its records.
// A fleet with no members is an error, unless it is live and may gain some.
func openFleet(ctx context.Context, options fleet.Options) (*fleet.Fleet, error) {
	if !options.Live { // the dashboard has the terminal to itself
		options = withTerminalForPlugins(options)
	}
	members, err := fleet.Open(context.WithoutCancel(ctx), options)
	if err != nil || options.Live {
		return members, err
	}
	if err := requireMembers(members.Snapshot()); err != nil {
		members.Close()
		return nil, err
	}
	return members, nil
}

// withTerminalForPlugins lets credential plugins prompt the operator, if there is a terminal.
func withTerminalForPlugins(options fleet.Options) fleet.Options {
	if term.IsTerminal(int(os.Stdin.Fd())) {
		options.PluginStdin = os.Stdin
		options.PluginStderr = os.Stderr
	}
	return options
}

// requireMembers returns an error if every source has been read and none gave a member.
func requireMembers(snapshot *fleet.Snapshot) error {
	switch {
	case !snapshot.Complete || len(snapshot.Members) > 0:
		return nil
	case len(snapshot.Problems) > 0:
		return errors.New(strings.Join(snapshot.Problems, "\n"))
	}
	return errors.New("there are no clusters; add a context to the kubeconfig, or pass --kubeconfig FILE")
}

// mergeHubs returns the hubs of the settings, and then each context of --hub that is not among them.
func mergeHubs(configured []fleet.Hub, contexts []string) []fleet.Hub {
	hubs := slices.Clone(configured)
	for _, name := range contexts {
		if !slices.ContainsFunc(hubs, func(hub fleet.Hub) bool { return hub.Context == name }) {
			hubs = append(hubs, fleet.Hub{Context: name})
		}
	}
	return hubs
}

func isNotReady(member *fleet.Member) bool { return member.State != fleet.Ready }

// fleetProblems lists the errors of kubeconfigs and hubs, and the members that are not ready.
func fleetProblems(snapshot *fleet.Snapshot) []reconcile.Problem {
	problems := report.SourceProblems(snapshot)
	for _, member := range snapshot.Members {
		if isNotReady(member) {
			problems = append(problems, reconcile.Problem{Member: member.Name, Message: member.Problem()})
		}
	}
	return problems
}

// problemsWithKind adds to fleetProblems that a kind was not found, unless there is no member on which it could have been.
func problemsWithKind(snapshot *fleet.Snapshot, notFound error) []reconcile.Problem {
	problems := fleetProblems(snapshot)
	if len(snapshot.Members) == 0 && len(problems) > 0 {
		return problems
	}
	return append(problems, reconcile.Problem{Message: notFound.Error()})
}

// sortedByMember joins lists of problems into one that is never nil.
func sortedByMember(lists ...[]reconcile.Problem) []reconcile.Problem {
	problems := slices.Concat(lists...)
	slices.SortStableFunc(problems, func(a, b reconcile.Problem) int { return strings.Compare(a.Member, b.Member) })
	return nonNil(problems)
}

// warnOfDiscoveryFailures prints a warning for each API group that a member could not describe.
func warnOfDiscoveryFailures(stderr *output, snapshot *fleet.Snapshot) {
	var problems []reconcile.Problem
	for _, member := range snapshot.Members {
		for _, failure := range member.Catalog.Failures() {
			problems = append(problems, reconcile.Problem{Member: member.Name, Message: printable.Line(failure)})
		}
	}
	stderr.problems("warning", report.ProblemsToPrint(report.Roster(snapshot.Members), problems))
}
