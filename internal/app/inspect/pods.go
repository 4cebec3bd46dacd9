package inspect

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/podstatus"
)

// PodQuery says whose pods to follow.
type PodQuery struct {
	// Workload may also be a Service, or one Pod.
	Workload Ref
	// Only names the members to ask. If it is empty, all are asked.
	Only MemberFilter
	// Once reads each member one time, and watches nothing.
	Once bool
	// Registry, if set, judges the health of the workload.
	Registry *discovery.Registry
	// WithWarnings has the warning events read too.
	WithWarnings bool
}

// Pod is a pod on one member. It must not be changed.
type Pod struct {
	Member string
	podstatus.Description
}

// Ref names the pod.
func (p *Pod) Ref() Ref { return Ref{GroupVersionKind: podKind, Namespace: p.Namespace, Name: p.Name} }

// IsUnhealthy reports whether the pod has a trouble now, or is in a crash loop and only running for the moment.
func (p *Pod) IsUnhealthy(now time.Time) bool {
	return p.Trouble.Summary != "" || p.IsCrashLooping(now)
}

// MemberPods is the workload on one member, with its pods.
type MemberPods struct {
	Member string
	// Workload is zero unless the query has a Registry that knows the kind.
	discovery.Workload
	// SelectsPods is false if nothing in the object tells which pods are its own.
	SelectsPods bool
	// Pods are sorted by name. They may be out of date or missing if IsCurrent is false.
	Pods      []*Pod
	IsCurrent bool
}

// IsUnhealthy reports whether the workload's own status says so, or one of its pods is unhealthy.
// A pod that has failed for good does not count, since its controller has replaced it.
func (m MemberPods) IsUnhealthy(now time.Time) bool {
	if m.Health == discovery.Failed || m.Health == discovery.Progressing {
		return true
	}
	return slices.ContainsFunc(m.Pods, func(pod *Pod) bool { return !pod.HasFailed && pod.IsUnhealthy(now) })
}

// Pods is a snapshot of all that a PodTracker has found. It must not be changed. Its lists are sorted by member.
type Pods struct {
	Revision uint64
	// Members are those that have the workload.
	Members []MemberPods
	// Pods are those of all members.
	Pods []*Pod
	// Missing names the members that do not have the workload.
	Missing []string
	// Awaited names the members that have neither answered nor failed.
	Awaited []string
	// Problems include the members that are not ready.
	Problems []Problem
	// Warnings has the latest first.
	Warnings []Warning
	// Loading is true until every member has answered or failed.
	Loading bool
}

// PodTracker publishes the pods of one workload on all members. Of several names of one cluster, it asks the first.
type PodTracker struct {
	*async.Latest[*Pods]
	query PodQuery

	mu        sync.Mutex
	followers map[string]*podFollower
	unready   []*fleet.Member
	// knowsAllMembers is false while a hub may still list further ones.
	knowsAllMembers bool
}

// TrackPods follows the pods of a workload until ctx ends.
func TrackPods(ctx context.Context, members *fleet.Fleet, query PodQuery) *PodTracker {
	t := &PodTracker{query: query, followers: map[string]*podFollower{}}
	t.Latest = async.NewLatest(t.snapshot)
	go async.Guard(func() {
		FollowFleet(ctx, members, func(snapshot *fleet.Snapshot) { t.syncFollowers(ctx, snapshot) })
	})
	return t
}

// syncFollowers starts a follower for each ready cluster, and stops all others.
func (t *PodTracker) syncFollowers(ctx context.Context, snapshot *fleet.Snapshot) {
	t.mu.Lock()
	defer t.mu.Unlock()
	changed := t.knowsAllMembers != snapshot.Complete
	t.knowsAllMembers = snapshot.Complete
	for name, follower := range t.followers {
		if !follower.isValidFor(snapshot.Member(name)) {
			follower.stop()
			delete(t.followers, name)
			changed = true
		}
	}
	isFollowed := func(member *fleet.Member) bool { return t.followers[member.Name] != nil }
	var unready []*fleet.Member
	for _, member := range snapshot.Members {
		switch {
		case !t.query.Only.Includes(member.Name):
		case member.State != fleet.Ready:
			unready = append(unready, member)
		case !slices.ContainsFunc(snapshot.Aliases(member), isFollowed):
			t.followers[member.Name] = startPodFollower(ctx, member, t.query, t.Touch)
			changed = true
		}
	}
	hasSameProblem := func(a, b *fleet.Member) bool { return a.Name == b.Name && a.Problem() == b.Problem() }
	if changed || !slices.EqualFunc(unready, t.unready, hasSameProblem) { // most snapshots bring only new latencies
		t.unready = unready
		t.Touch()
	}
}

func (t *PodTracker) snapshot(revision uint64) *Pods {
	all := &Pods{Revision: revision}
	var events []memberEvent

	t.mu.Lock()
	for _, member := range t.unready {
		if member.State == fleet.Connecting {
			all.Awaited = append(all.Awaited, member.Name)
		} else {
			all.Problems = append(all.Problems, Problem{Member: member.Name, Message: member.Problem()})
		}
	}
	for _, follower := range t.followers {
		events = append(events, follower.addTo(all)...)
	}
	all.Loading = len(all.Awaited) > 0 || !t.knowsAllMembers
	t.mu.Unlock()

	slices.Sort(all.Awaited)
	slices.Sort(all.Missing)
	slices.SortFunc(all.Problems, compareProblems)
	slices.SortFunc(all.Members, func(a, b MemberPods) int { return strings.Compare(a.Member, b.Member) })
	for _, onMember := range all.Members {
		all.Pods = append(all.Pods, onMember.Pods...)
	}
	all.Warnings = countWarnings(events)
	return all
}

func compareProblems(a, b Problem) int {
	return cmp.Or(strings.Compare(a.Member, b.Member), strings.Compare(a.Message, b.Message))
}
