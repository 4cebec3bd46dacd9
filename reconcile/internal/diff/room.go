package diff

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/write"
)

// room is what an object needs, and other objects of its plan give up: a node port, an address, or a place in a quota.
type room struct {
	// needs read as "node port 30080 of Service shop/web".
	needs []string
	// deletes would otherwise come after all writes. The other holders are updated, or are already on their way out.
	deletes []*Operation
}

// needsDeletes is false for a nil room.
func (r *room) needsDeletes() bool { return r != nil && len(r.deletes) > 0 }

func (r *room) awaited() string { return strings.Join(r.needs, " and ") }

func (r *room) add(holder *Operation, what string) {
	r.needs = distinct.Append(r.needs, what+" of "+holder.String())
	if isNewDelete(holder) {
		r.deletes = distinct.Append(r.deletes, holder)
	}
}

// roomSearch looks for a room among the objects of one result.
type roomSearch struct {
	client kube.Client
	result *Result
	// plan plans another object of the result.
	plan   func(context.Context, *desired.Object, *unstructured.Unstructured) (*Operation, error)
	wanted *desired.Object
	// live is nil if the object is missing.
	live *unstructured.Unstructured
}

// find returns nil unless a room lifts the refusal. An error that is a refusal says better than that one what is wrong.
func (s roomSearch) find(ctx context.Context, refusal error) (*room, error) {
	switch {
	case kube.IsAlreadyAllocated(refusal) || kube.IsSecondDefault(refusal):
		return s.findAllocations(ctx, refusal)
	case len(kube.ExceededQuota(refusal)) > 0 && s.live == nil:
		return s.findPlaceInQuota(ctx, refusal)
	}
	return nil, nil
}

// othersOfKind returns the other objects of the result that have the wanted one's kind.
func (s roomSearch) othersOfKind() []*desired.Object {
	return slices.DeleteFunc(slices.Clone(s.result.Objects), func(other *desired.Object) bool {
		return other.GroupKind() != s.wanted.GroupKind() || other.Key == s.wanted.Key || !other.IsServed()
	})
}

func (s roomSearch) findAllocations(ctx context.Context, refusal error) (*room, error) {
	asked := allocationsOf(s.wanted.Content)
	found := &room{}
	var freed []allocation
	for _, other := range s.othersOfKind() {
		live, err := s.client.Get(ctx, other.Path())
		if err != nil {
			return nil, err
		}
		if live == nil {
			continue
		}
		held := slices.DeleteFunc(allocationsOf(live.Object), func(one allocation) bool { return !one.isAmong(asked) })
		if len(held) == 0 {
			continue
		}
		holder, err := s.plan(ctx, other, live)
		if err != nil {
			return nil, err
		}
		for _, one := range held {
			if !givesUp(holder, one) {
				return nil, fmt.Errorf("%w; %s has %s, and has to give it up first", refusal, other.Key, one.name)
			}
			found.add(holder, one.name)
		}
		freed = append(freed, held...)
	}
	if len(freed) == 0 {
		return nil, nil
	}
	// The server allocates before it validates, so the refusal may hide others.
	rest := write.Create{Object: s.wanted, Content: withoutAllocations(s.wanted.Content, freed)}
	return found, validateSuccessor(ctx, s.client, rest, s.live)
}

// givesUp reports whether an operation, which may be nil, leaves its object without an allocation.
func givesUp(op *Operation, one allocation) bool {
	if op == nil || op.Action == object.Blocked {
		return false
	}
	after, err := kube.Decode(op.After)
	givesItUp := err == nil && !one.isAmong(allocationsOf(after.Object))
	return op.Action == object.Delete || givesItUp
}

// findPlaceInQuota serves an object that is renamed: the only new one of its kind in its namespace, beside one that goes.
func (s roomSearch) findPlaceInQuota(ctx context.Context, refusal error) (*room, error) {
	var going []*desired.Object
	for _, other := range s.othersOfKind() {
		switch {
		case other.Namespace != s.wanted.Namespace:
		case other.Removal != "":
			going = append(going, other)
		case s.result.Inventory.Entry(other.Key).IsZero():
			return nil, nil
		}
	}
	if len(going) != 1 {
		return nil, nil
	}
	live, err := s.client.Get(ctx, going[0].Path())
	if err != nil || live == nil {
		return nil, err
	}
	holder, err := s.plan(ctx, going[0], live)
	if err != nil || holder == nil || !isNewDelete(holder) || !freesQuota(ctx, s.client, going[0], live, refusal) {
		return nil, err
	}
	found := &room{}
	found.add(holder, "the share of the quota")
	return found, nil
}
