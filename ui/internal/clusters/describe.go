package clusters

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/ui/internal/screen"
)

// describeMember returns a member's address, its problems, its health, its labels, its variables and its source.
// The reasons why its health could not be read come last, since they are long and seldom change.
func describeMember(s *screen.State, member *fleet.Member, fleetHealth *inspect.FleetHealth) []screen.Text {
	lines := []screen.Text{screen.Strong.Textf("%s  %s", member.Name, member.Server)}
	if member.Cause != "" {
		age := printable.Age(s.Now.Sub(member.Since))
		lines = append(lines, screen.Bad.Lines(fmt.Sprintf("%s for %s: %s", member.State, age, member.Cause))...)
	}
	if note := report.MemberNote(s.Fleet, member); note != member.Cause {
		lines = append(lines, screen.Warn.Text(strings.TrimPrefix(note, member.Cause+"; ")))
	}
	lines = append(lines, screen.Warn.Texts(member.Catalog.Failures())...)
	var unreadReasons []string
	if health := fleetHealth.Of(member); health != nil {
		lines = append(lines, describeHealth(s, health, fleetHealth.Namespace)...)
		unreadReasons = slices.Concat(health.Nodes.Errors, health.Workloads.Errors)
	}
	if len(member.Labels) > 0 {
		lines = append(lines, screen.Faint.Text("labels: "+labels.Set(member.Labels).String()))
	}
	lines = append(lines, screen.Faint.Text("variables: "+describeVariables(member)), screen.Faint.Text("from "+member.Source))
	return append(lines, screen.Warn.Texts(unreadReasons)...)
}

// describeHealth gives a line of counts, and a line for each node and workload in trouble.
func describeHealth(s *screen.State, health *inspect.MemberHealth, namespace string) []screen.Text {
	workloads := "workloads"
	if namespace != "" {
		workloads += " in " + namespace
	}
	lines := []screen.Text{screen.Faint.Textf("%s, %s; %s",
		describeTally(health.Nodes, "nodes", "ready"),
		describeTally(health.Workloads, workloads, "healthy"),
		describeAge(s.Now, health.ReadAt))}
	for _, tally := range []inspect.Tally{health.Nodes, health.Workloads} {
		lines = append(lines, screen.Bad.Texts(tally.Troubles)...)
		if rest := tally.Troubled - len(tally.Troubles); rest > 0 {
			lines = append(lines, screen.Bad.Textf("and %d more", rest))
		}
	}
	return lines
}

func describeTally(tally inspect.Tally, noun, adjective string) string {
	counts := fmt.Sprintf("%d/%d %s %s", tally.Total-tally.Troubled, tally.Total, noun, adjective)
	switch {
	case len(tally.Errors) == 0 && tally.Total == 0:
		return "no " + noun
	case len(tally.Errors) == 0:
		return counts
	case tally.Total == 0:
		return noun + " " + whyUnread(tally)
	}
	return counts + " and others " + whyUnread(tally)
}

func whyUnread(tally inspect.Tally) string {
	if tally.IsForbidden {
		return "forbidden"
	}
	return "unread"
}

func describeVariables(member *fleet.Member) string {
	all := member.Variables()
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		pairs = append(pairs, name+"="+all[name].Text)
	}
	return strings.Join(pairs, ", ")
}
