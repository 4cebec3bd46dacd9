package reconcile

import (
	"context"

	"fleetdeck/internal/kube"
)

// memo is what a pass learned of one object. It holds until the object or its manifest changes.
type memo struct {
	wanted    digest
	seen      sighting
	operation *operation
}

func (m *memo) holds(w *want) bool {
	return m != nil && m.wanted == w.digest && w.obstacle == "" && (m.operation == nil || !m.operation.shaky)
}

// survey plans each object of a unit that earlier does not cover.
func (p *planner) survey(ctx context.Context, u *unit, earlier map[key]*memo) map[key]*memo {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	c := &comparer{client: kube.Client{Transport: u.member}, foundations: u.foundations}
	memory := make(map[key]*memo, len(u.wants))
	var open []*want
	for _, w := range u.wants {
		if memory[w.key] = earlier[w.key]; !memory[w.key].holds(w) {
			memory[w.key], open = &memo{wanted: w.digest}, append(open, w)
		}
	}
	each(open, objectsAtOnce, func(w *want) {
		op, live, err := c.inspect(ctx, w)
		if err != nil {
			giveUp(err) // one timeout is enough; the rest would each take as long
		}
		memory[w.key].operation, memory[w.key].seen = op, p.watches.sight(live)
	})
	if u.err = context.Cause(ctx); u.err != nil {
		return nil
	}
	for _, w := range u.wants {
		if op := memory[w.key].operation; op != nil {
			u.operations = append(u.operations, op)
		}
	}
	return memory
}
