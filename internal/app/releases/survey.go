// Package releases finds the Helm releases on each member, whoever keeps them, and compares the members.
//
// Read asks once, and a Tracker follows the fleet. Both give a Survey. Of a release's record they keep only
// the name and the versions of its chart, so that no value, manifest or note can be shown.
package releases

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"fleetdeck/internal/app/report"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/reconcile"
)

// Holding is the Helm releases that were found on one member.
type Holding struct {
	Member    string
	Instances []Instance
	// IsComplete is true if the member has no other releases.
	IsComplete bool
	// Errors are failures to answer. Notices tell of what is forbidden, and of records that are damaged.
	Errors, Notices []string
}

// Survey is the releases of a fleet. It must not be changed. Its texts come from clusters, and may hold control characters.
type Survey struct {
	Revision uint64
	// Rows are sorted by namespace and name.
	Rows            []Row
	Errors, Notices []reconcile.Problem
	// MemberCount includes the members that are not ready.
	MemberCount int
	// Loading is true until every member has answered or failed.
	Loading bool

	// complete names the members whose releases are all known.
	complete []string
}

// NewSurvey compares the holdings, which are those of some of memberCount members.
func NewSurvey(holdings []Holding, memberCount int) *Survey {
	survey := &Survey{MemberCount: memberCount}
	instances := map[helm.ID][]Instance{}
	byMember := func(a, b Holding) int { return strings.Compare(a.Member, b.Member) }
	for _, holding := range slices.SortedFunc(slices.Values(holdings), byMember) {
		for _, instance := range holding.Instances {
			instance.Member = holding.Member
			instances[instance.Release] = append(instances[instance.Release], instance)
		}
		if holding.IsComplete {
			survey.complete = append(survey.complete, holding.Member)
		}
		survey.Errors = append(survey.Errors, report.ProblemsOf(holding.Member, holding.Errors)...)
		survey.Notices = append(survey.Notices, report.ProblemsOf(holding.Member, holding.Notices)...)
	}
	for _, release := range slices.SortedFunc(maps.Keys(instances), compareIDs) {
		survey.Rows = append(survey.Rows, newRow(release, instances[release]))
	}
	return survey
}

// Lacking names the members that are known not to have a release.
func (s *Survey) Lacking(row *Row) []string {
	has := make(map[string]bool, len(row.Instances))
	for _, instance := range row.Instances {
		has[instance.Member] = true
	}
	return slices.DeleteFunc(slices.Clone(s.complete), func(member string) bool { return has[member] })
}

func compareIDs(a, b helm.ID) int {
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
}
