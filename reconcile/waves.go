package reconcile

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/printable"
	"fleetdeck/reconcile/internal/apply"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
)

// This file decides in which order a run reaches its members, and what halts it. It sends no request.

// assignWaves puts each named member into the first wave that selects its cluster. A wave without a name gets its number.
func assignWaves(waves []Wave, snapshot *fleet.Snapshot, names []string) []assignedWave {
	assigned := make([]assignedWave, len(waves))
	for i, wave := range waves {
		wave.Name = cmp.Or(wave.Name, strconv.Itoa(i+1))
		assigned[i].Wave = wave
	}
	for _, name := range names {
		aliases := snapshot.Aliases(snapshot.Member(name))
		i := slices.IndexFunc(waves, func(wave Wave) bool { return slices.ContainsFunc(aliases, wave.Target.Matches) })
		if i >= 0 {
			assigned[i].members = append(assigned[i].members, name)
		}
	}
	return assigned
}

// batch is some members that are written to together, before any of the next batch.
type batch struct {
	// Wave has no name for the members that are in none.
	Wave
	members []*batchMember
	// gated is true if the next batch waits for the health of this one.
	gated bool
}

func (b batch) isInWave() bool { return b.Name != "" }

func (b batch) hasTasks() bool {
	return slices.ContainsFunc(b.members, func(member *batchMember) bool { return len(member.tasks) > 0 })
}

// writes reports whether the batch writes an object on any member.
func (b batch) writes(key object.Key) bool {
	for _, member := range b.members {
		if slices.ContainsFunc(member.tasks, func(task *apply.Task) bool { return task.Key == key && !task.Refused }) {
			return true
		}
	}
	return false
}

// batchMember is what a run has to do about one member.
type batchMember struct {
	// Stop is shared with the run, and changed under its lock.
	*Stop
	// cluster is nil if nothing is planned on the member.
	cluster *fleet.Member
	tasks   []*apply.Task
	// inSync are the objects that the run changes on other members, and that are as they should be on this one.
	inSync []apply.Watched
	// blocked are the objects that the run changes on other members, and cannot change on this one.
	blocked []object.Key
	// planFailure says why nothing is known of the member.
	planFailure string
	// runner is made for the first attempt, and kept for a retry.
	runner *apply.Runner
}

func newBatchMember(wave, name string, tasks []*apply.Task) *batchMember {
	member := &batchMember{Stop: &Stop{Wave: wave, Member: name, Phase: Queued}, tasks: tasks}
	if len(tasks) > 0 {
		member.cluster = tasks[0].Member()
	}
	return member
}

// noteChangedElsewhere fills in inSync and blocked from one of the member's results. changed are the objects that the run writes.
func (m *batchMember) noteChangedElsewhere(result *diff.Result, changed map[object.Key]bool) {
	m.cluster = cmp.Or(m.cluster, result.Target.Member)
	taskOf := map[*diff.Operation]*apply.Task{}
	for _, task := range m.tasks {
		taskOf[task.Operation] = task
	}
	for _, op := range result.Operations {
		refused := op.Action == object.Blocked || op.Needs != 0
		if task := taskOf[op]; task != nil {
			refused = task.Refused
		}
		if refused && changed[op.Key] {
			m.blocked = append(m.blocked, op.Key)
		}
	}
	for _, wanted := range result.InSync(changed) {
		m.inSync = append(m.inSync, apply.Watched{Object: wanted, Planned: result})
	}
}

// hasHealth reports whether the member has any object whose health a gate would check.
func (m *batchMember) hasHealth() bool {
	return len(m.inSync) > 0 || slices.ContainsFunc(m.tasks, func(task *apply.Task) bool { return !task.Refused })
}

// pendingTasks are, after the member's writes, the deletes that wait for the health gate.
func (m *batchMember) pendingTasks() []*apply.Task {
	return slices.DeleteFunc(slices.Clone(m.tasks), func(task *apply.Task) bool { return !isPending(task) })
}

func isPending(task *apply.Task) bool { return task.Outcome() == object.Pending }

// trouble says, after the member's writes, why the batches that follow should not go ahead. It is "" if they may.
func (m *batchMember) trouble(later []batch) string {
	if m.planFailure != "" {
		return m.planFailure
	}
	failed := 0
	for _, task := range m.tasks {
		if task.Outcome() != object.Done && !isPending(task) && !task.Refused {
			failed++
		}
	}
	if failed > 0 {
		return printable.Count(failed, "change") + " did not go through"
	}
	for _, key := range m.blocked {
		if slices.ContainsFunc(later, func(next batch) bool { return next.writes(key) }) {
			return key.String() + " is blocked there, so later clusters would get it untried"
		}
	}
	return ""
}

// scheduler sorts the members of one approval into batches.
type scheduler struct {
	plan *Plan
	// tasks and results are by member. A member leaves tasks when it is put into a wave.
	tasks   map[string][]*apply.Task
	results map[string][]*diff.Result
	// changed are the objects that the run writes on any member, and bundles those that it has tasks of.
	changed map[object.Key]bool
	bundles map[string]bool
}

// scheduleBatches orders the members of an approval. In a wave, members without changes count too:
// a canary that is down, or that an earlier run left unhealthy, must still halt this one.
func scheduleBatches(approval Approval, tasks []*apply.Task) []batch {
	s := newScheduler(approval.Plan, tasks)
	var batches []batch
	for _, wave := range approval.Plan.waves {
		batches = append(batches, s.batchesOf(wave)...)
	}
	if len(s.tasks) > 0 {
		rest := batch{Wave: Wave{Timeout: approval.WaitTimeout}, gated: approval.Wait}
		for _, name := range slices.Sorted(maps.Keys(s.tasks)) {
			rest.members = append(rest.members, newBatchMember("", name, s.tasks[name]))
		}
		batches = append(batches, rest)
	}
	// After the last write there is nothing left to hold back.
	for len(batches) > 0 && !batches[len(batches)-1].hasTasks() {
		batches = batches[:len(batches)-1]
	}
	return batches
}

func newScheduler(plan *Plan, tasks []*apply.Task) *scheduler {
	s := &scheduler{
		plan:    plan,
		tasks:   map[string][]*apply.Task{},
		results: map[string][]*diff.Result{},
		changed: map[object.Key]bool{},
		bundles: map[string]bool{},
	}
	for _, task := range tasks {
		name := task.Member().Name
		s.tasks[name] = append(s.tasks[name], task)
		s.bundles[task.Planned.Target.Bundle.Name] = true
		if !task.Refused {
			s.changed[task.Key] = true
		}
	}
	for _, result := range plan.results {
		name := result.Target.Member.Name
		s.results[name] = append(s.results[name], result)
	}
	return s
}

// batchesOf starts with a batch of the wave's members that have nothing to write, which are checked before any write.
func (s *scheduler) batchesOf(wave assignedWave) []batch {
	var toWrite, toCheck []*batchMember
	for _, name := range wave.members {
		member := s.takeMember(wave.Name, name)
		if len(member.tasks) > 0 || member.planFailure != "" {
			toWrite = append(toWrite, member)
		} else if len(member.inSync) > 0 || len(member.blocked) > 0 {
			toCheck = append(toCheck, member)
		}
	}
	var batches []batch
	if len(toCheck) > 0 {
		batches = append(batches, batch{Wave: wave.Wave, members: toCheck, gated: true})
	}
	for members := range slices.Chunk(toWrite, batchSize(wave.Wave, len(toWrite))) {
		batches = append(batches, batch{Wave: wave.Wave, members: members, gated: true})
	}
	return batches
}

func (s *scheduler) takeMember(wave, name string) *batchMember {
	member := newBatchMember(wave, name, s.tasks[name])
	delete(s.tasks, name)
	for _, result := range s.results[name] {
		member.noteChangedElsewhere(result, s.changed)
	}
	failure := s.plan.failures[name]
	if slices.ContainsFunc(failure.Bundles, func(bundle string) bool { return s.bundles[bundle] }) {
		member.planFailure = failure.Cause
	}
	return member
}

// batchSize is at least one. A percentage is rounded up.
func batchSize(wave Wave, members int) int {
	if wave.Percent {
		return max(1, (members*wave.Batch+99)/100)
	}
	return max(1, cmp.Or(wave.Batch, members))
}
