package review

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/reconcile"
)

// bundleOnMember is what a Helm release covers.
type bundleOnMember struct {
	bundle, member string
}

// isObject is false for the change that stands for a Helm release.
func isObject(change *reconcile.Change) bool {
	return change.APIVersion != "helm.sh/v1" || change.Kind != "Release"
}

// WithWholeReleases adds to some groups of a review the rest of each Helm release that they have a part of, on the same members.
func WithWholeReleases(review *Review, groups []*Group) []*Group {
	releases := slices.DeleteFunc(slices.Clone(review.Plan.Changes), isObject)
	handEdits := slices.DeleteFunc(slices.Clone(groups), func(group *Group) bool { return !group.IsHandEdit })
	chosen := Changes(slices.DeleteFunc(slices.Clone(groups), func(group *Group) bool { return group.IsHandEdit }))
	touched := bundlesOnMembers(releases).Intersection(bundlesOnMembers(chosen))
	if touched.Len() == 0 {
		return groups
	}
	membersByID := map[string][]string{}
	for _, change := range chosen {
		membersByID[change.ID] = append(membersByID[change.ID], change.Members...)
	}
	var whole []*reconcile.Change
	for _, change := range review.Plan.Changes {
		members := membersByID[change.ID]
		for _, member := range change.Members {
			if touched.Has(bundleOnMember{bundle: change.Bundle, member: member}) {
				members = append(members, member)
			}
		}
		if len(members) > 0 {
			whole = append(whole, change.Only(members...))
		}
	}
	return append(review.Of(whole), handEdits...)
}

func bundlesOnMembers(changes []*reconcile.Change) sets.Set[bundleOnMember] {
	found := sets.New[bundleOnMember]()
	for _, change := range changes {
		for _, member := range change.Members {
			found.Insert(bundleOnMember{bundle: change.Bundle, member: member})
		}
	}
	return found
}
