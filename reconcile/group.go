package reconcile

import (
	"cmp"
	"encoding/hex"
	"slices"
	"strings"
)

// groupAll turns the units' operations into rows.
func (p *Plan) groupAll(allowed Consent) *Plan {
	p.allowed = allowed
	p.Changes = group(p.units, allowed, func(u *unit) []*operation { return u.operations })
	p.HandEdits = group(p.units, allowed, func(u *unit) []*operation { return u.handEdits })
	return p
}

// group makes one row of equal operations.
func group(units []*unit, allowed Consent, of func(*unit) []*operation) []*Change {
	type identity struct {
		bundle, version, reason string
		key
		action Action
		change digest
	}
	rows := map[identity]*Change{}
	var changes []*Change
	for _, u := range units {
		for _, op := range of(u) {
			id := identity{u.name(), op.resource.Version, op.reason + op.outdated, op.key, op.action, op.change}
			c := rows[id]
			if c == nil {
				sum := digestOf(id.bundle, id.version, id.reason, id.key, id.action, id.change, op.byHand)
				c = &Change{ID: hex.EncodeToString(sum[:]), Ref: op.ref(), Action: op.action, Bundle: id.bundle, Fields: slices.Clone(op.fields)}
				if c.Needs = op.needs &^ allowed; c.Needs != 0 {
					c.Action, c.Held = Blocked, op.action
				}
				rows[id], changes = c, append(changes, c)
			}
			c.Members, c.steps = append(c.Members, u.member.Name), append(c.steps, step{op, u})
		}
	}
	for _, c := range changes {
		c.sumUp()
	}
	slices.SortFunc(changes, func(a, b *Change) int {
		return cmp.Or(strings.Compare(a.Bundle, b.Bundle), compareKeys(a.steps[0].key, b.steps[0].key),
			cmp.Compare(len(b.Members), len(a.Members)), strings.Compare(a.Members[0], b.Members[0]))
	})
	return changes
}

// sumUp gathers what may differ between the members of one row.
func (c *Change) sumUp() {
	var notes []string
	var along *contents
	for _, s := range c.steps {
		c.Warnings, notes, along = addMissing(c.Warnings, s.warnings...), addMissing(notes, s.notes...), along.join(s.contents)
		for i, field := range s.fields {
			if field.Owner != "" && field.Owner != c.Fields[i].Owner {
				c.Fields[i].Owner = sentence(", ", addMissing(strings.Split(c.Fields[i].Owner, ", "), strings.Split(field.Owner, ", ")...)...)
			}
		}
	}
	first := c.steps[0]
	if c.Reason = first.explain(along, c.Needs); first.outdated != "" {
		c.Reason = "stale: " + first.outdated
	}
	c.Reason = sentence("; ", append([]string{c.Reason}, notes...)...)
}

func addMissing[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// sentence joins the parts that are not empty.
func sentence(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
