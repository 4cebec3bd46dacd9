// Package inspect reads what is inside members, for showing: workloads, tables of objects, and single objects.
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
	// Odd is true if its images are not those of most members.
	Odd bool
}

// Row is a workload across members.
type Row struct {
	Ref
	Instances []Instance
	// Workload has the sums, the worst health, and the images of most members.
	discovery.Workload
}

// Problem is a member's failure to list a kind.
type Problem struct{ Member, Message string }

// Workloads is a snapshot. It must not be changed.
type Workloads struct {
	Revision uint64
	Rows     []Row
	Problems []Problem
	Loading  bool
}

var worstFirst = []discovery.Health{discovery.Failed, discovery.Progressing, discovery.HealthUnknown, discovery.Healthy}

func rowsOf(instances map[Ref][]Instance) []Row {
	refs := slices.SortedFunc(maps.Keys(instances), func(a, b Ref) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name), strings.Compare(a.Kind, b.Kind), strings.Compare(a.Group, b.Group))
	})
	rows := make([]Row, len(refs))
	for i, ref := range refs {
		row := Row{Ref: ref, Instances: instances[ref], Workload: discovery.Workload{Health: discovery.Healthy}}
		slices.SortFunc(row.Instances, func(a, b Instance) int { return strings.Compare(a.Member, b.Member) })
		votes, most := map[string]int{}, 0
		for _, one := range row.Instances {
			row.Desired, row.Ready, row.Updated = row.Desired+one.Desired, row.Ready+one.Ready, row.Updated+one.Updated
			if slices.Index(worstFirst, one.Health) < slices.Index(worstFirst, row.Health) {
				row.Health = one.Health
			}
			images := strings.Join(one.Images, " ")
			if votes[images]++; votes[images] > most {
				most, row.Images = votes[images], one.Images
			}
		}
		for j := range row.Instances {
			row.Instances[j].Odd = !slices.Equal(row.Instances[j].Images, row.Images)
		}
		rows[i] = row
	}
	return rows
}

// OddOnes names the members whose images differ from those of most.
func (r Row) OddOnes() []string {
	var names []string
	for _, one := range r.Instances {
		if one.Odd {
			names = append(names, one.Member)
		}
	}
	return names
}
