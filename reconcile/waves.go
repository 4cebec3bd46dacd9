package reconcile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/printable"
)

// Wave is a group of members that a run reaches together. A member is in the first wave that selects it.
type Wave struct {
	Name   string
	Target fleet.Selector
	// Batch is how many members are written to at a time, or with Percent what share of those that have changes. The default is all.
	Batch   int
	Percent bool
	// Timeout is how long a batch may take to become healthy. The default is five minutes.
	Timeout time.Duration
	// Soak is how long it must then stay so.
	Soak time.Duration
}

const defaultHealthTimeout = 5 * time.Minute

// wave is a Wave with its members. That of the members in no wave has no name.
type wave struct {
	Wave
	members []string
}

func assignWaves(waves []Wave, snapshot *fleet.Snapshot, names []string) []wave {
	assigned := make([]wave, len(waves)+1)
	for i := range waves {
		assigned[i].Wave = waves[i]
		assigned[i].Name = cmp.Or(waves[i].Name, fmt.Sprint(i+1))
	}
	for _, name := range names {
		aliases := snapshot.Aliases(snapshot.Member(name))
		i := slices.IndexFunc(waves, func(w Wave) bool { return slices.ContainsFunc(aliases, w.Target.Matches) })
		if i < 0 {
			i = len(waves)
		}
		assigned[i].members = append(assigned[i].members, name)
	}
	return assigned
}

// Phase is where a member is in a run.
type Phase string

// The phases. A member whose health is not waited for ends as Written.
const (
	Queued    Phase = "queued"
	Writing   Phase = "writing"
	Written   Phase = "written"
	Checking  Phase = "checking"
	Soaking   Phase = "soaking"
	Healthy   Phase = "healthy"
	Troubled  Phase = "failed"
	Untouched Phase = "untouched"
)

// Stop is a member's place in a run.
type Stop struct {
	// Wave is empty for a member in none.
	Wave   string
	Member string
	Phase  Phase
}

// stop is what a run has to do about one member. Its phase is under the run's lock.
type stop struct {
	Stop
	tasks []*task
	// witnesses are objects that the run changes on other members, and that are already as they should be on this one.
	witnesses []step
	// refused are changes that cannot be made here, and so cannot be tried here first.
	refused []*operation
	// unplanned says why nothing is known of the member.
	unplanned string
}

type batch struct {
	Wave
	stops []*stop
	gated bool
}

// route orders an approval's members. In a wave, members without changes count too: a
// canary that is down, or that an earlier run left unhealthy, must still halt this one.
func route(approval Approval, byMember map[string][]*task) []batch {
	changed, bundles := map[key]bool{}, map[string]bool{}
	for _, tasks := range byMember {
		for _, t := range tasks {
			changed[t.key], bundles[t.unit.name()] = changed[t.key] || !t.refused, true
		}
	}
	units := map[string][]*unit{}
	for _, u := range approval.Plan.units {
		units[u.member.Name] = append(units[u.member.Name], u)
	}
	var batches []batch
	left := maps.Clone(byMember)
	for _, w := range approval.Plan.waves {
		var active, watching []*stop
		for _, name := range w.members {
			s := &stop{Stop: Stop{w.Name, name, Queued}, tasks: byMember[name]}
			if w.Name == "" {
				continue
			}
			delete(left, name)
			s.note(units[name], changed)
			if f := approval.Plan.failures[name]; slices.ContainsFunc(f.Bundles, func(name string) bool { return bundles[name] }) {
				s.unplanned = f.Cause
			}
			if len(s.tasks) > 0 || s.unplanned != "" {
				active = append(active, s)
			} else if len(s.witnesses)+len(s.refused) > 0 {
				watching = append(watching, s)
			}
		}
		if len(watching) > 0 { // before any write of their wave
			batches = append(batches, batch{Wave{Name: w.Name, Timeout: w.Timeout, Soak: w.Soak}, watching, true})
		}
		for stops := range slices.Chunk(active, w.size(len(active))) {
			batches = append(batches, batch{w.Wave, stops, true})
		}
	}
	if len(left) > 0 {
		rest := batch{Wave: Wave{Timeout: approval.WaitTimeout}, gated: approval.Wait}
		for _, name := range slices.Sorted(maps.Keys(left)) {
			rest.stops = append(rest.stops, &stop{Stop: Stop{"", name, Queued}, tasks: left[name]})
		}
		return append(batches, rest)
	}
	// After the last write there is nothing left to hold back.
	for len(batches) > 0 && !slices.ContainsFunc(batches[len(batches)-1].stops, func(s *stop) bool { return len(s.tasks) > 0 }) {
		batches = batches[:len(batches)-1]
	}
	return batches
}

func (w Wave) size(members int) int {
	if w.Percent {
		return max(1, (members*w.Batch+99)/100)
	}
	return max(1, cmp.Or(w.Batch, members))
}

func (s *stop) note(units []*unit, changed map[key]bool) {
	approved := map[*operation]bool{}
	for _, t := range s.tasks {
		approved[t.operation] = !t.refused
	}
	for _, u := range units {
		pending := map[key]bool{}
		for _, op := range u.operations {
			pending[op.key] = true
			if writable, listed := approved[op]; changed[op.key] && !writable && (listed || op.action == Blocked || op.needs != 0) {
				s.refused = append(s.refused, op)
			}
		}
		for _, w := range u.wants {
			if changed[w.key] && !pending[w.key] && w.removal == "" && u.err == nil {
				s.witnesses = append(s.witnesses, step{&operation{want: w}, u})
			}
		}
	}
}

func (r *Run) carryOut(approval Approval) {
	if slices.Equal(approval.Changes, approval.Plan.Changes) {
		r.report(approval.Plan.Errors...)
	}
	if err := r.record(approval); err != nil {
		r.report(Problem{Message: err.Error() + "; nothing more is applied"})
		r.Abort()
	}
	batches := route(approval, r.admit(approval))
	r.edit(func() {
		for _, b := range batches {
			r.stops = append(r.stops, b.stops...)
		}
	})
	for i, b := range batches {
		for trouble := r.pass(b, batches[i+1:]); trouble != "" && r.ctx.Err() == nil; trouble = r.pass(b, batches[i+1:]) {
			if !r.halt(trouble, approval.Attended) {
				break
			}
			r.reopen(b)
		}
	}
}

// pass writes one batch and waits for its health. It returns what should halt the run.
func (r *Run) pass(b batch, later []batch) (trouble string) {
	async.Each(b.stops, r.engine.options.Concurrency, func(s *stop) {
		if r.awaitTurn(); r.ctx.Err() != nil {
			r.skipRest(s.tasks, r.whyStopped())
			r.enter(s, Untouched)
		} else if len(s.tasks) > 0 {
			r.enter(s, Writing)
			r.visit(s.tasks)
			r.enter(s, Written)
		}
	})
	var sound []*stop
	for _, s := range b.stops {
		if why := r.troubleOf(s, later); why != "" && s.Phase != Untouched {
			r.enter(s, Troubled)
			trouble = cmp.Or(trouble, s.Member+": "+why)
		} else if len(s.witnesses) > 0 || slices.ContainsFunc(s.tasks, func(t *task) bool { return !t.refused }) {
			sound = append(sound, s)
		} else {
			r.enter(s, Untouched)
		}
	}
	switch {
	case b.Name != "" && trouble != "":
		return trouble
	case !b.gated || len(sound) == 0 || r.ctx.Err() != nil:
		return ""
	}
	return r.gate(b.Wave, sound)
}

func (r *Run) troubleOf(s *stop, later []batch) string {
	if s.unplanned != "" {
		return s.unplanned
	}
	failed := 0
	for _, t := range s.tasks {
		if outcome := r.outcome(t); outcome != Done && !t.refused {
			failed++
		}
	}
	if failed > 0 {
		return printable.Count(failed, "change") + " did not go through"
	}
	for _, op := range s.refused {
		for _, b := range later {
			if slices.ContainsFunc(b.stops, func(next *stop) bool {
				return slices.ContainsFunc(next.tasks, func(t *task) bool { return t.key == op.key && !t.refused })
			}) {
				return op.String() + " is blocked there, so later clusters would get it untried"
			}
		}
	}
	return ""
}

// reopen makes the tasks of a batch that did not go through wait again.
func (r *Run) reopen(b batch) {
	r.edit(func() {
		for _, s := range b.stops {
			r.errors = slices.DeleteFunc(r.errors, func(p Problem) bool { return p.Member == s.Member && s.unplanned == "" })
			for _, t := range s.tasks {
				if t.result.Outcome != Done && t.result.Outcome != Stale && !t.refused {
					t.result.Outcome, t.result.Message = "", ""
				}
			}
		}
	})
}

func (r *Run) enter(s *stop, phase Phase) { r.edit(func() { s.Phase = phase }) }
