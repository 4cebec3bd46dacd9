package releases

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"fleetdeck/internal/base/boolsort"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/helm"
)

// UnknownKeeper stands for the keeper of a release on a member whose inventories have not been read.
const UnknownKeeper = "?"

// State is what the newest record of a release says, without what is bound to differ between members.
type State struct {
	// Chart is zero if the record is unreadable.
	Chart  helm.ChartName
	Status helm.Status
	// Bundle names the bundle that keeps the release, and Controller the controller. Each may be empty.
	Bundle, Controller string
	// IsBundleUnknown is true if the member's inventories have not been read.
	IsBundleUnknown bool
	// Differs is true if the chart, one of its versions or the status is not that of most members with the release.
	Differs bool
}

// IsUnreadable reports whether only the labels of the record are known.
func (s State) IsUnreadable() bool { return s.Chart == helm.ChartName{} }

// HasOtherChartThan reports whether the chart is known, and has another name or other versions.
func (s State) HasOtherChartThan(chart helm.ChartName) bool {
	return !s.IsUnreadable() && s.Chart != chart
}

// StandsOut reports whether the release differs, is not deployed, or is unreadable.
func (s State) StandsOut() bool { return s.Differs || s.Status != helm.Deployed || s.IsUnreadable() }

// ChartTitle gives the chart's name, or says that it is not known.
func (s State) ChartTitle() string { return cmp.Or(s.Chart.Name, "(unreadable)") }

// Keeper says whose the release is: "bundle shop", "Flux", "helm" if it is neither a bundle's nor a controller's, or "?".
func (s State) Keeper() string {
	switch {
	case s.Bundle != "":
		return printable.Join(" and ", "bundle "+s.Bundle, s.Controller)
	case s.Controller != "":
		return s.Controller
	case s.IsBundleUnknown:
		return UnknownKeeper
	}
	return "helm"
}

// Instance is a release on one member.
type Instance struct {
	Member   string
	Release  helm.ID
	Revision int
	State
	// Problem says why the record is unreadable.
	Problem string
}

// Variant is the members on which a release is in the same state.
type Variant struct {
	State
	Members []string
}

// Row is a release across members.
type Row struct {
	Release helm.ID
	// Chart is that of most members. It is zero if no record is readable.
	Chart helm.ChartName
	// Instances are sorted by member.
	Instances []Instance
	// Variants has first those that do not differ, and otherwise the largest first.
	Variants []Variant
}

// newRow takes instances that are sorted by member, and keeps the slice.
func newRow(release helm.ID, instances []Instance) Row {
	charts := map[helm.ChartName]int{}
	statuses := map[helm.Status]int{}
	for _, instance := range instances {
		statuses[instance.Status]++
		if !instance.IsUnreadable() {
			charts[instance.Chart]++
		}
	}
	usualChart := commonest(charts, newestChartFirst)
	usualStatus := commonest(statuses, deployedFirst)
	for i, instance := range instances {
		instances[i].Differs = instance.HasOtherChartThan(usualChart) || instance.Status != usualStatus
	}
	return Row{Release: release, Chart: usualChart, Instances: instances, Variants: variantsOf(instances)}
}

// StandingOut names the members on which the release differs, is not deployed, or is unreadable.
func (r *Row) StandingOut() []string {
	var names []string
	for _, instance := range r.Instances {
		if instance.StandsOut() {
			names = append(names, instance.Member)
		}
	}
	return names
}

func variantsOf(instances []Instance) []Variant {
	var variants []Variant
	positions := map[State]int{}
	for _, instance := range instances {
		if _, isKnown := positions[instance.State]; !isKnown {
			positions[instance.State] = len(variants)
			variants = append(variants, Variant{State: instance.State})
		}
		variant := &variants[positions[instance.State]]
		variant.Members = append(variant.Members, instance.Member)
	}
	slices.SortStableFunc(variants, func(a, b Variant) int {
		return cmp.Or(boolsort.FalseFirst(a.Differs, b.Differs), cmp.Compare(len(b.Members), len(a.Members)))
	})
	return variants
}

// commonest returns the key with the highest count, and of several the first by order. It is zero if there are no keys.
func commonest[T comparable](counts map[T]int, order func(a, b T) int) T {
	if len(counts) == 0 {
		var none T
		return none
	}
	return slices.MinFunc(slices.Collect(maps.Keys(counts)), func(a, b T) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), order(a, b))
	})
}

// newestChartFirst settles a tie so that the members that are behind are those that differ.
func newestChartFirst(a, b helm.ChartName) int {
	return cmp.Or(
		newestVersionFirst(a.Version, b.Version),
		newestVersionFirst(a.AppVersion, b.AppVersion),
		strings.Compare(a.Name, b.Name),
	)
}

// newestVersionFirst puts last what is not a semantic version.
func newestVersionFirst(a, b string) int {
	parsedA, errA := version.ParseSemantic(a)
	parsedB, errB := version.ParseSemantic(b)
	if errA != nil || errB != nil {
		return cmp.Or(boolsort.TrueFirst(errA == nil, errB == nil), strings.Compare(b, a))
	}
	return cmp.Or(boolsort.TrueFirst(parsedA.GreaterThan(parsedB), parsedB.GreaterThan(parsedA)), strings.Compare(b, a))
}

func deployedFirst(a, b helm.Status) int {
	return cmp.Or(boolsort.TrueFirst(a == helm.Deployed, b == helm.Deployed), cmp.Compare(a, b))
}
