// Package inspect reads live objects from members, for the views and commands that show them: workloads and their health,
// pods, tables of objects, and single objects. It never writes.
package inspect

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/internal/base/printable"
)

// Ref names an object on any member.
type Ref struct {
	schema.GroupVersionKind
	Namespace, Name string
}

func (r Ref) String() string { return printable.Object(r.Kind, r.Namespace, r.Name) }

// Instance is a workload on one member.
type Instance struct {
	Member string
	discovery.Workload
	// Detail says more of the pods that the reason names.
	Detail string
	// HasOtherImages is true if its images are not those of most members.
	HasOtherImages bool
}

// MembersOf names the members of some instances.
func MembersOf(instances []Instance) []string {
	names := make([]string, len(instances))
	for i, instance := range instances {
		names[i] = instance.Member
	}
	return names
}

// Row is a workload across members.
type Row struct {
	Ref
	Instances []Instance
	// Workload has the sums, the worst health with its first reason, and the images of most members.
	discovery.Workload
}

// newRow sums up the instances of a workload. The row keeps the slice, sorted by member.
func newRow(ref Ref, instances []Instance) Row {
	slices.SortFunc(instances, func(a, b Instance) int { return strings.Compare(a.Member, b.Member) })
	total := discovery.Workload{Health: discovery.Healthy, Images: commonestImages(instances)}
	for i, instance := range instances {
		total.Desired += instance.Desired
		total.Ready += instance.Ready
		total.Updated += instance.Updated
		if slices.Index(worstHealthFirst, instance.Health) < slices.Index(worstHealthFirst, total.Health) {
			total.Health = instance.Health
			total.Reason = instance.Reason
		}
		instances[i].HasOtherImages = !slices.Equal(instance.Images, total.Images)
	}
	return Row{Ref: ref, Instances: instances, Workload: total}
}

// MembersWithOtherImages names the members whose images differ from those of most.
func (r Row) MembersWithOtherImages() []string {
	var names []string
	for _, instance := range r.Instances {
		if instance.HasOtherImages {
			names = append(names, instance.Member)
		}
	}
	return names
}

// MembersByReason names the members that have the row's reason, and counts those that are unhealthy for another.
func (r Row) MembersByReason() (names []string, otherCount int) {
	for _, instance := range r.Instances {
		if instance.Reason == r.Reason {
			names = append(names, instance.Member)
		} else if instance.Health != discovery.Healthy {
			otherCount++
		}
	}
	return names, otherCount
}

// LocatedReason returns the reason of the least healthy member. Unless all members have that
// reason, it also names those that do.
func (r Row) LocatedReason(describe func(names []string) string) string {
	names, otherCount := r.MembersByReason()
	if r.Reason == "" || len(names) == len(r.Instances) {
		return r.Reason
	}
	return printable.Join("; ", describe(names)+": "+r.Reason, DescribeOtherUnhealthy(otherCount))
}

// DescribeOtherUnhealthy words the count of MembersByReason. It is empty for none.
func DescribeOtherUnhealthy(count int) string {
	if count == 0 {
		return ""
	}
	return "unhealthy on " + printable.Count(count, "more cluster")
}

// CountWithItsHealth counts the members whose health is the row's, which is the worst of any member.
func (r Row) CountWithItsHealth() int {
	count := 0
	for _, instance := range r.Instances {
		if instance.Health == r.Health {
			count++
		}
	}
	return count
}

// Problem is something that could not be read from a member.
type Problem struct{ Member, Message string }

// Workloads is a snapshot of all that a Tracker has found. It must not be changed.
type Workloads struct {
	Revision uint64
	Rows     []Row
	Problems []Problem
	// Awaited names the members that have yet to answer for some kind.
	Awaited []string
	// Loading is true until every member has answered or failed, for every kind.
	Loading bool
}

var worstHealthFirst = []discovery.Health{discovery.Failed, discovery.Progressing, discovery.HealthUnknown, discovery.Healthy}

// sortedRows returns a row for each workload, by namespace and name.
func sortedRows(instances map[Ref][]Instance) []Row {
	refs := slices.SortedFunc(maps.Keys(instances), compareRefs)
	rows := make([]Row, len(refs))
	for i, ref := range refs {
		rows[i] = newRow(ref, instances[ref])
	}
	return rows
}

func compareRefs(a, b Ref) int {
	return cmp.Or(
		strings.Compare(a.Namespace, b.Namespace),
		strings.Compare(a.Name, b.Name),
		strings.Compare(a.Kind, b.Kind),
		strings.Compare(a.Group, b.Group),
	)
}

// commonestImages returns the images that most instances have. In a tie, those that reach the count first win.
func commonestImages(instances []Instance) []string {
	var commonest []string
	highest := 0
	counts := map[string]int{}
	for _, instance := range instances {
		key := strings.Join(instance.Images, " ")
		counts[key]++
		if counts[key] > highest {
			highest = counts[key]
			commonest = instance.Images
		}
	}
	return commonest
}
