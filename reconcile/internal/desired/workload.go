package desired

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/reconcile/internal/object"
)

// Restart asks for new pods of a workload.
type Restart struct {
	// At is the same on all members of a plan, so that their changes are equal.
	At time.Time
}

// Scale asks for a number of replicas.
type Scale struct {
	Replicas int64
	// Reverses is set in an undo.
	Reverses *EarlierScale
}

// EarlierScale is what a run has left of a workload that it scaled.
type EarlierScale struct {
	UID      types.UID
	Replicas int64
}

// WorkloadTarget asks a member to restart or scale one workload. It belongs to no bundle, and so leaves no record there.
// The bundles of in are rendered only if claims would go, to see whether one of them still wants those.
func WorkloadTarget(in *Inputs, workload *Object) *Target {
	return &Target{
		Member:     in.Member,
		Aliases:    in.Aliases,
		Absent:     in.Absent,
		Bundle:     &Bundle{},
		Objects:    []*Object{workload},
		Neighbours: sync.OnceValue(func() *Neighbours { return in.neighbours(NewKinds(in.Member.Catalog)) }),
	}
}

// ManifestOf returns one object as a bundle has it for the member, or nil if the bundle does not have it.
// isKnown is false if the bundle cannot be rendered, or does not select the cluster by a name that is at hand.
func ManifestOf(in *Inputs, renderer *Renderer, key object.Key) (wanted *Object, isKnown bool) {
	target := in.wholeTarget(renderer, in.Aliases)
	if !target.MemberLeft && target.Err == nil {
		resolveObjects(target, NewKinds(in.Member.Catalog))
	}
	if target.MemberLeft || target.Err != nil {
		return nil, false
	}
	i := slices.IndexFunc(target.Objects, func(other *Object) bool { return other.Key == key && other.Removal == "" })
	if i < 0 {
		return nil, true
	}
	return target.Objects[i], true
}
