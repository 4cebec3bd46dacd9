package reconcile

import (
	"cmp"
	"slices"
	"strings"

	"fleetdeck/internal/base/boolsort"
	"fleetdeck/reconcile/internal/desired"
)

// Hook is a Helm hook that a run will create, usually a Job. Plan.Hooks returns these, since no diff shows what a hook does.
type Hook struct {
	Bundle string `json:"bundle"`
	// Event is when the hook runs, such as "pre-upgrade".
	Event     string `json:"event"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	// Name is the hook's name or, if the server generates that, its generateName.
	Name    string   `json:"name"`
	Members []string `json:"clusters"`
}

// hookIdentity identifies one hook across members, and has what is needed to sort it into the order of a run.
type hookIdentity struct {
	// tier is that of the bundle. Uninstalls come last, and in the reverse order.
	isUninstall bool
	tier        int
	isPost      bool
	weight      int

	bundle, event, kind, namespace, name string
	// repeat tells apart the hooks of one event that have the same generateName.
	repeat int
}

func identityOfHook(op plannedOperation, hook *desired.Hook) hookIdentity {
	target := op.result.Target
	id := hookIdentity{
		isUninstall: !op.IsWrite(),
		tier:        target.Order.Tier,
		isPost:      slices.Contains(op.Release.Post, hook),
		weight:      hook.Stored.Weight,
		bundle:      target.Bundle.Name,
		event:       string(hook.Event),
		kind:        hook.Kind,
		namespace:   hook.Namespace,
		name:        hook.ShownName(),
	}
	if id.isUninstall {
		id.tier = -id.tier
	}
	return id
}

// listHooks returns the hooks that changes will run, in that order. A hook that several members have is listed once.
func listHooks(changes []*Change) []Hook {
	var ids []hookIdentity
	members := map[hookIdentity][]string{}
	storedNames := map[hookIdentity]string{}
	for _, change := range changes {
		for _, op := range change.operations {
			for _, hook := range op.Release.Hooks() {
				id := identityOfHook(op, hook)
				for slices.Contains(members[id], op.member()) {
					id.repeat++
				}
				if members[id] == nil {
					ids = append(ids, id)
					storedNames[id] = hook.Stored.Name
				}
				members[id] = append(members[id], op.member())
			}
		}
	}
	slices.SortStableFunc(ids, func(a, b hookIdentity) int {
		return cmp.Or(compareEvents(a, b), cmp.Compare(a.weight, b.weight), strings.Compare(storedNames[a], storedNames[b]))
	})
	var hooks []Hook
	for _, id := range ids {
		hook := Hook{Bundle: id.bundle, Event: id.event, Kind: id.kind, Namespace: id.namespace, Name: id.name}
		hook.Members = slices.Sorted(slices.Values(members[id]))
		hooks = append(hooks, hook)
	}
	return hooks
}

func compareEvents(a, b hookIdentity) int {
	return cmp.Or(
		boolsort.FalseFirst(a.isUninstall, b.isUninstall),
		cmp.Compare(a.tier, b.tier),
		boolsort.FalseFirst(a.isPost, b.isPost),
		strings.Compare(a.bundle, b.bundle),
		strings.Compare(a.event, b.event),
	)
}
