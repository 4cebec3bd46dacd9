package upgrade

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/boolsort"
	"fleetdeck/internal/k8s/lifecycle"
)

// knownUpTo is the last version whose removals are all known.
var knownUpTo = versionOr(lifecycle.KnownUpTo, 0)

// MemberReading is what has been read of a member.
type MemberReading struct {
	Member *fleet.Member
	// Reading is nil until the member has been read.
	Reading *Reading
}

// Finding is one use, on all the members that have it.
type Finding struct {
	Use
	Members []string
}

// SharedGap is one gap, on all the members that have it.
type SharedGap struct {
	Gap
	Members []string
}

// Survey is the evidence of a fleet at one moment. It must not be changed.
type Survey struct {
	Revision uint64
	// Done is true once every member has been read.
	Done bool
	// SourceProblems are the faults of kubeconfigs and hubs, which may hide members.
	SourceProblems []string
	HasBundles     bool

	// findings are sorted, with the hints last.
	findings  []Finding
	gaps      []SharedGap
	standings []standing
	// catalogs are by the name of the member.
	catalogs map[string]*discovery.Catalog
}

// standing sums up one member's uses and gaps, so that it can be assessed for any version without going through them.
type standing struct {
	name string
	// version is zero if it is not known.
	version Version
	isRead  bool
	// blockedFrom and unknownFrom are the first versions for which it has a use and a gap, other than hints.
	blockedFrom, unknownFrom Version
}

// NewSurvey groups the uses and the gaps that members have in common. The readings are sorted by member.
func NewSurvey(readings []MemberReading) *Survey {
	survey := &Survey{Done: true, catalogs: map[string]*discovery.Catalog{}}
	membersByUse := map[Use][]string{}
	membersByGap := map[Gap][]string{}
	for _, read := range readings {
		survey.standings = append(survey.standings, newStanding(read))
		survey.catalogs[read.Member.Name] = read.Member.Catalog
		if read.Reading == nil {
			survey.Done = false
			continue
		}
		for _, use := range read.Reading.Uses {
			membersByUse[use] = append(membersByUse[use], read.Member.Name)
		}
		for _, gap := range read.Reading.Gaps {
			membersByGap[gap] = append(membersByGap[gap], read.Member.Name)
		}
	}
	for use, members := range membersByUse {
		survey.findings = append(survey.findings, Finding{Use: use, Members: slices.Compact(members)})
	}
	slices.SortFunc(survey.findings, func(a, b Finding) int {
		return cmp.Or(boolsort.FalseFirst(a.IsHint(), b.IsHint()), compareUses(a.Use, b.Use))
	})
	for gap, members := range membersByGap {
		survey.gaps = append(survey.gaps, SharedGap{Gap: gap, Members: slices.Compact(members)})
	}
	slices.SortFunc(survey.gaps, func(a, b SharedGap) int {
		return cmp.Or(boolsort.FalseFirst(a.IsHint, b.IsHint), strings.Compare(a.String(), b.String()))
	})
	return survey
}

func newStanding(read MemberReading) standing {
	member := standing{name: read.Member.Name, version: versionOr(read.Member.Version, 0), blockedFrom: never, unknownFrom: never}
	if read.Reading == nil {
		return member
	}
	member.isRead = true
	for _, use := range read.Reading.Uses {
		if !use.IsHint() {
			member.blockedFrom = min(member.blockedFrom, use.RemovedIn)
		}
	}
	for _, gap := range read.Reading.Gaps {
		if !gap.IsHint {
			member.unknownFrom = min(member.unknownFrom, gap.MattersFrom)
		}
	}
	return member
}

// NextVersion is the one after that of the newest member. Without any member's version, it is the last that is known.
func (s *Survey) NextVersion() Version {
	var newest Version
	for _, member := range s.standings {
		newest = max(newest, member.version)
	}
	if newest == 0 {
		return knownUpTo
	}
	return newest + 1
}

// LackingReplacement names those of a finding's members that do not serve its replacement yet.
func (s *Survey) LackingReplacement(finding Finding, target Version) []string {
	replacement := finding.Replacement(target)
	if replacement == "" {
		return nil
	}
	api := schema.FromAPIVersionAndKind(replacement, finding.API.Kind)
	var lacking []string
	for _, name := range finding.Members {
		if support := s.catalogs[name].Support(api); support == discovery.Absent || support == discovery.OtherVersion {
			lacking = append(lacking, name)
		}
	}
	return lacking
}

// Assessment says who can be upgraded to a version.
type Assessment struct {
	Target Version
	// Findings and Gaps are those that matter for the target, with the hints last.
	Findings []Finding
	Gaps     []SharedGap
	// Each member is in one of these. Blocked uses a removed API, whatever else could not be read there.
	Blocked, Unknown, Ready, Pending []string
	// Notices qualify the whole answer.
	Notices []string
}

// Assess judges the evidence for an upgrade to target.
func (s *Survey) Assess(target Version) *Assessment {
	assessment := &Assessment{Target: target, Notices: s.notices(target)}
	for _, finding := range s.findings {
		if finding.RemovedIn <= target {
			assessment.Findings = append(assessment.Findings, finding)
		}
	}
	for _, gap := range s.gaps {
		if gap.MattersFrom <= target {
			assessment.Gaps = append(assessment.Gaps, gap)
		}
	}
	for _, member := range s.standings {
		switch {
		case !member.isRead:
			assessment.Pending = append(assessment.Pending, member.name)
		case member.blockedFrom <= target:
			assessment.Blocked = append(assessment.Blocked, member.name)
		case member.unknownFrom <= target:
			assessment.Unknown = append(assessment.Unknown, member.name)
		default:
			assessment.Ready = append(assessment.Ready, member.name)
		}
	}
	return assessment
}

func (s *Survey) notices(target Version) []string {
	var notices []string
	if target > knownUpTo {
		notices = append(notices, fmt.Sprintf("removals are known as of %s; %s may have more", knownUpTo, target))
	}
	isNotPast := func(member standing) bool { return member.version <= target }
	if len(s.standings) > 0 && !slices.ContainsFunc(s.standings, isNotPast) {
		notices = append(notices, fmt.Sprintf("every cluster already runs a later version than %s", target))
	}
	return notices
}

// MemberCount is the number of members that were assessed.
func (a *Assessment) MemberCount() int {
	return len(a.Blocked) + len(a.Unknown) + len(a.Ready) + len(a.Pending)
}
