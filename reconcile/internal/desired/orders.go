package desired

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"fleetdeck/reconcile/internal/object"
)

// Orders has the place of each bundle among those that depend on each other. It is the same for all members.
type Orders struct {
	byName map[string]*Bundle
	// found has an entry for each bundle that depends on another.
	found map[*Bundle]object.BundleOrder
	// faults are in a bundle's own dependsOn, and causes are those that a bundle reaches through it.
	faults, causes map[*Bundle]error
}

// OrderBundles follows dependsOn through all the bundles that are known.
func OrderBundles(bundles []*Bundle) *Orders {
	o := &Orders{
		byName: map[string]*Bundle{},
		found:  map[*Bundle]object.BundleOrder{},
		faults: map[*Bundle]error{},
		causes: map[*Bundle]error{},
	}
	for _, bundle := range bundles {
		if bundle.Name != "" {
			o.byName[bundle.Name] = bundle
		}
	}
	for _, bundle := range bundles {
		o.visit(bundle, nil)
	}
	return o
}

// Of returns a bundle's order. The error says why it has none, which may be the fault of a bundle that it depends on.
func (o *Orders) Of(bundle *Bundle) (object.BundleOrder, error) {
	return o.found[bundle], o.causes[bundle]
}

// FaultOf returns what is wrong with a bundle's own dependsOn. A circle is the fault of one of its bundles only.
func (o *Orders) FaultOf(bundle *Bundle) error { return o.faults[bundle] }

// visit orders a bundle after its dependencies. path has the bundles that have led to it.
func (o *Orders) visit(bundle *Bundle, path []*Bundle) {
	if _, visited := o.found[bundle]; visited || len(bundle.DependsOn) == 0 {
		return
	}
	path = append(slices.Clip(path), bundle)
	var order object.BundleOrder
	for _, name := range bundle.DependsOn {
		dependency := o.byName[name]
		if dependency == nil {
			const unknown = "bundle %s: dependsOn names %q, but there is no such bundle"
			o.addFault(bundle, bundle, fmt.Errorf(unknown, bundle.Name, name))
			continue
		}
		if start := slices.Index(path, dependency); start >= 0 {
			o.addFault(dependency, bundle, circleError(path[start:]))
			continue
		}
		o.visit(dependency, path)
		if o.causes[bundle] == nil {
			o.causes[bundle] = o.causes[dependency]
		}
		order.Tier = max(order.Tier, o.found[dependency].Tier+1)
		order.After = append(order.After, name)
		order.After = append(order.After, o.found[dependency].After...)
	}
	slices.Sort(order.After)
	order.After = slices.Compact(order.After)
	o.found[bundle] = order
}

// addFault records a fault of one bundle, which was noticed while visiting another, or the same.
func (o *Orders) addFault(faulty, visited *Bundle, fault error) {
	o.faults[faulty] = errors.Join(o.faults[faulty], fault)
	o.causes[visited] = errors.Join(o.causes[visited], fault)
}

func circleError(circle []*Bundle) error {
	var names []string
	for _, bundle := range circle {
		names = append(names, bundle.Name)
	}
	return fmt.Errorf("dependsOn goes in a circle: %s → %s", strings.Join(names, " → "), names[0])
}
