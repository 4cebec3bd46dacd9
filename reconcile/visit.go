package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
)

// visit is a run's work on one member.
type visit struct {
	run      *Run
	member   *fleet.Member
	client   kube.Client
	tasks    []*task
	retrying atomic.Bool
	// ctx ends when the run is aborted or the member stops answering.
	ctx    context.Context
	giveUp context.CancelCauseFunc
}

func (r *Run) visit(tasks []*task) {
	v := &visit{run: r, member: tasks[0].unit.member}
	v.ctx, v.giveUp = context.WithCancelCause(r.ctx)
	defer v.giveUp(nil)
	defer r.waiting(v.member.Name, "")
	v.client = kube.Client{Transport: sameCluster{r.engine.fleet, v.member}, Writable: true, OnRetry: func(cause error, pause time.Duration) {
		if kube.Answered(cause) { // its message might quote a Secret
			cause = errors.New("the server is busy or failing")
		}
		v.retrying.Store(true)
		r.waiting(v.member.Name, fmt.Sprintf("trying again in %s: %v", pause.Round(10*time.Millisecond), cause))
	}}
	v.tasks = tasks
	ledgers := v.ledgers(tasks)
	for _, l := range ledgers {
		v.foundStateNamespace(l.unit.bundle)
		if err := l.open(); err != nil && v.ctx.Err() == nil {
			r.report(Problem{v.member.Name, err.Error()})
			r.skipRest(l.tasks, "not sent: the bundle's lock or records could not be written")
		}
	}
	v.writeAll()
	r.skipRest(tasks, v.whyStopped())

	// An aborted run still leaves its records in order, if that does not take long.
	ctx, cancel := context.WithCancel(context.WithoutCancel(v.ctx))
	defer cancel()
	defer context.AfterFunc(v.ctx, func() { time.AfterFunc(leaseMargin, cancel) })()
	async.Each(ledgers, len(ledgers), func(l *ledger) {
		if err := l.close(ctx); err != nil {
			r.report(Problem{v.member.Name, err.Error() + "; nothing is lost, and the next apply completes the record"})
		}
	})
}

// foundStateNamespace is the one write that comes before its record, which has nowhere to be until then.
func (v *visit) foundStateNamespace(bundle *Bundle) {
	for _, t := range v.tasks {
		if t.action == Create && t.groupKind() == namespaceKind && t.Name == bundle.stateNamespace() {
			v.perform(t)
		}
	}
}

func (v *visit) whyStopped() string {
	if cause := context.Cause(v.ctx); cause != nil && !errors.Is(cause, context.Canceled) {
		return "not sent: " + cause.Error()
	}
	return v.run.whyStopped()
}

func (v *visit) writeAll() {
	applies, deletes := map[int][]*task{}, map[int][]*task{}
	for _, t := range v.tasks {
		switch {
		case t.action == Delete:
			deletes[-t.stage()] = append(deletes[-t.stage()], t)
		case t.byHand: // after any other change to the same object
			applies[stageHandEdits] = append(applies[stageHandEdits], t)
		default:
			applies[t.stage()] = append(applies[t.stage()], t)
		}
	}
	succeeded := true
	for _, stage := range slices.Sorted(maps.Keys(applies)) {
		async.Each(applies[stage], objectsAtOnce, v.perform)
		// A blocked removal is no failed apply.
		succeeded = succeeded && !slices.ContainsFunc(applies[stage], func(t *task) bool { return t.removal == "" && v.run.outcome(t) != Done })
	}
	for _, stage := range slices.Sorted(maps.Keys(deletes)) {
		if !succeeded && v.ctx.Err() == nil {
			v.run.skipRest(deletes[stage], "not deleted, since another change on this cluster did not go through")
		}
		async.Each(deletes[stage], objectsAtOnce, v.perform)
	}
}

func (v *visit) perform(t *task) {
	if v.ctx.Err() == nil && v.run.outcome(t) == "" {
		outcome, message := v.write(t)
		if v.run.settle(t, outcome, message); v.retrying.Swap(false) {
			v.run.waiting(v.member.Name, "")
		}
	}
}

// sameCluster sends over a member's current connection, so that a run outlives a
// rotated credential, but never to another cluster than the one that was planned.
type sameCluster struct {
	fleet   *fleet.Fleet
	planned *fleet.Member
}

func (s sameCluster) RoundTrip(request *http.Request) (*http.Response, error) {
	for snapshot := s.fleet.Snapshot(); ; {
		member := snapshot.Member(s.planned.Name)
		switch {
		case member == nil:
			return nil, kube.Final{Err: errors.New("the cluster has left the fleet")}
		case member.State == fleet.Ready && member.Identity != s.planned.Identity:
			return nil, kube.Final{Err: errors.New("its name now leads to another cluster than the one that was planned")}
		case member.State != fleet.Connecting:
			return member.RoundTrip(request)
		}
		var err error
		if snapshot, err = s.fleet.Next(request.Context(), snapshot.Revision); err != nil {
			return nil, err
		}
	}
}
