package reconcile

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
)

// memo is what a pass learned of one object. It holds until the object, its manifest or its entry changes.
type memo struct {
	wanted    digest
	ignore    []string
	entry     entry
	seen      sighting
	operation *operation
	handEdits *operation
	// kept says why an object that has left the bundle stays.
	kept string
	gone bool
	// inventory is set in the memo of the inventory itself.
	inventory *inventory
}

// holds is given settled unless the bundles or the member's placement have changed, which a removal also rests on.
func (m *memo) holds(w *want, recorded entry, settled bool) bool {
	return m != nil && m.wanted == w.digest && slices.Equal(m.ignore, w.ignore) && m.entry == recorded && w.obstacle == "" &&
		(settled || w.removal == "") && (m.operation == nil || !m.operation.shaky)
}

// survey is one pass over one unit.
type survey struct {
	*comparer
	watches *watches
	earlier map[key]*memo
	settled bool
	memory  map[key]*memo
	// listed is what prefetch found; silence, its error if the member did not answer.
	listed  map[key]*unstructured.Unstructured
	silence error
}

// takeStock reads the bundle's inventory and owner, and adds what has to go to the unit's wants.
func (s *survey) takeStock(ctx context.Context) error {
	u := s.unit
	if s.watches == nil && u.name() != "" { // nothing has to be watched first, so this need not wait for the inventory
		var listing async.Group
		defer listing.Wait()
		wants := make([]*want, len(u.wants))
		for i, w := range u.wants {
			wants[i] = new(*w)
		}
		listing.Go(func() { s.listed = s.prefetch(ctx, wants) })
	}
	if u.name() != "" {
		at := inventoryWant(u.bundle).key
		if s.memory[at] = s.earlier[at]; s.memory[at] == nil || s.memory[at].inventory == nil {
			read, err := readInventory(ctx, s.client, u.bundle)
			if err != nil {
				return err
			}
			s.memory[at] = &memo{inventory: read, seen: sighting{version: read.metadata.ResourceVersion}}
		}
		u.inventory = s.memory[at].inventory
		for _, w := range u.wants {
			if w.key == at {
				w.obstacle = "has the name of the bundle's inventory; rename it"
			}
		}
	}
	if owned, err := u.attachOwner(ctx, s.client); !owned || u.name() == "" {
		return err
	}
	u.wants = append(u.wants, u.leavers()...)
	strays, err := u.strays(ctx, s.client)
	u.wants = append(u.wants, strays...)
	return err
}

// inspectAll plans each object that no earlier pass covers.
func (s *survey) inspectAll(ctx context.Context) error {
	u := s.unit
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	var open []*want
	for _, w := range u.wants {
		if s.memory[w.key] = s.earlier[w.key]; !s.memory[w.key].holds(w, u.entry(w.key), s.settled) {
			s.memory[w.key], open = &memo{wanted: w.digest, ignore: w.ignore, entry: u.entry(w.key)}, append(open, w)
		}
	}
	const worthAList = 8
	if s.watches != nil && len(open) >= worthAList {
		s.listed = s.prefetch(ctx, open)
	}
	if s.silence != nil {
		return s.silence
	}
	async.Each(open, objectsAtOnce, func(w *want) {
		if err := s.inspectOne(ctx, w, s.memory[w.key]); err != nil {
			giveUp(err) // one timeout is enough; the rest would each take as long
		}
	})
	if err := context.Cause(ctx); err != nil {
		return err
	}
	for _, w := range u.wants {
		s.collect(w, s.memory[w.key])
	}
	return nil
}

// look goes by the lists where they settle it. An object that they lack may only have lost its label;
// unless the inventory knows it, the dry-run of its creation is the cheapest way to find out.
func (s *survey) look(ctx context.Context, w *want) (*operation, *unstructured.Unstructured, error) {
	if live, covered := s.listed[w.key]; covered && w.obstacle == "" && w.removal == "" && (live != nil || s.unit.entry(w.key) == entry{}) {
		if op, err := s.compare(ctx, w, live); !errors.Is(err, errExists) && (live != nil || op == nil || op.action != Blocked) {
			return op, live, err
		}
	}
	return s.inspect(ctx, w)
}

func (s *survey) inspectOne(ctx context.Context, w *want, m *memo) error {
	op, live, err := s.look(ctx, w)
	if err != nil {
		return err
	}
	m.operation, m.seen, m.gone = op, s.watches.sight(live), live == nil && op == nil
	if live != nil && w.removal != "" {
		m.kept, _ = s.kept(w, live)
	}
	// Only an object that is ours has additions; on any other, all of it is somebody's work.
	if live != nil && ourFields(live) != nil && (op == nil || op.action == Update && op.needs == 0) {
		m.handEdits, err = s.planHandEdits(ctx, w, live)
	}
	return err
}

func (s *survey) collect(w *want, m *memo) {
	u := s.unit
	if m.operation != nil {
		u.operations = append(u.operations, m.operation)
	}
	if m.handEdits != nil {
		u.handEdits = append(u.handEdits, m.handEdits)
	}
	if u.entry(w.key) == (entry{}) || w.removal == "" || !m.gone && m.kept == "" {
		return
	}
	u.forget = append(u.forget, w.key)
}

// newSurveys starts one for each unit that has work on this member.
func (p *planner) newSurveys(units []*unit, settled bool) []*survey {
	var surveys []*survey
	for _, u := range units {
		if u.err == nil && u.through == "" {
			surveys = append(surveys, &survey{
				comparer: &comparer{client: kube.Client{Transport: u.member}, unit: u, options: &p.live.engine.options},
				watches:  p.watches, earlier: p.memory[u.name()], settled: settled, memory: make(map[key]*memo, len(u.wants)),
			})
		}
	}
	return surveys
}
