package desired

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/fleet"
	"fleetdeck/reconcile/internal/object"
)

// Doubt holds back the changes that rest on something unknown about a cluster.
type Doubt struct {
	// Reason is for the operator.
	Reason string
	// GoneName is set if the doubt is about a name that may be gone for good, so that the operator can overrule it.
	GoneName string

	// objects would be different if the unknown were true. With all, it cannot be told which.
	objects map[object.Key]bool
	all     bool
}

// Covers reports whether the doubt holds back a change to an object.
func (d Doubt) Covers(key object.Key) bool { return d.all || d.objects[key] }

// alternative is what a bundle would ask of a cluster if something that is unknown were true.
type alternative struct {
	doubt Doubt
	// target has its objects, or an error.
	target *Target
}

// alternativesTo has one for each absent alias and, for a chart, one for the API groups that are unknown.
func alternativesTo(planned *Target, in *Inputs, kinds *Kinds) []alternative {
	var found []alternative
	for _, absent := range in.Absent {
		aliases := append(slices.Clip(in.Aliases), absent.Member)
		found = append(found, alternative{doubt: doubtAboutName(absent), target: in.wholeTarget(planned.renderer, aliases)})
	}
	unknown := in.Member.Catalog.UnknownGroups()
	if len(unknown) > 0 && planned.Bundle.Manifests.Chart != nil && !planned.MemberLeft && planned.Err == nil {
		served := *planned
		served.Objects = nil
		served.Render = planned.renderer.asIfServed(in.Charts, in.Member, in.Aliases, unknown)
		served.Err = served.Render.Err
		found = append(found, alternative{doubt: doubtAboutGroups(unknown), target: &served})
	}
	for _, other := range found {
		if other.target.Err == nil {
			resolveObjects(other.target, kinds)
		}
	}
	return found
}

func doubtAboutName(absent fleet.AbsentAlias) Doubt {
	name := absent.Member.Name
	doubt := Doubt{Reason: fmt.Sprintf("it depends on context %q, which may be another name for this cluster, and %s",
		name, absent.Absence)}
	if mayBeGone(absent) {
		doubt.GoneName = name
	}
	return doubt
}

// mayBeGone reports whether a name may never lead to the cluster again.
func mayBeGone(absent fleet.AbsentAlias) bool {
	return absent.Absence == fleet.AliasUnlisted || absent.Absence == fleet.AliasUnproven
}

func doubtAboutGroups(unknown []schema.GroupVersion) Doubt {
	var names []string
	for _, group := range unknown {
		names = append(names, group.String())
	}
	const reason = "what the chart makes of it may depend on API group %s, which is unknown there"
	return Doubt{Reason: fmt.Sprintf(reason, strings.Join(names, " or "))}
}

// doubtsAbout compares a target that has its objects with each of its alternatives.
func doubtsAbout(planned *Target, in *Inputs, kinds *Kinds) []Doubt {
	var doubts []Doubt
	for _, other := range alternativesTo(planned, in, kinds) {
		doubt := other.doubt
		doubt.objects = differingObjects(planned.Objects, other.target.Objects)
		if other.target.Err != nil {
			doubt.all = true
			doubt.Reason += "; what it would be then cannot be told: " + other.target.Err.Error()
		}
		if doubt.all || len(doubt.objects) > 0 {
			doubts = append(doubts, doubt)
		}
	}
	return doubts
}

// differingObjects finds those that only one side has, or that have other content on each.
func differingObjects(planned, other []*Object) map[object.Key]bool {
	differing := map[object.Key]bool{}
	digests := make(map[object.Key]object.Digest, len(planned))
	for _, wanted := range planned {
		differing[wanted.Key] = true
		digests[wanted.Key] = wanted.StableDigest()
	}
	for _, wanted := range other {
		if digests[wanted.Key] == wanted.StableDigest() {
			delete(differing, wanted.Key)
		} else {
			differing[wanted.Key] = true
		}
	}
	return differing
}
