package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"fleetdeck/fleet"
	"fleetdeck/internal/kube"
)

// visit is a run's work on one member.
type visit struct {
	run    *Run
	member *fleet.Member
	client kube.Client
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
		r.waiting(v.member.Name, fmt.Sprintf("trying again in %s: %v", pause.Round(10*time.Millisecond), cause))
	}}
	v.writeAll(tasks)
	r.skipRest(tasks, v.whyStopped())
}

func (v *visit) whyStopped() string {
	if cause := context.Cause(v.ctx); cause != nil && !errors.Is(cause, context.Canceled) {
		return "not sent: " + cause.Error()
	}
	return "not sent: the run was stopped"
}

func (v *visit) writeAll(tasks []*task) {
	byStage := map[int][]*task{}
	for _, t := range tasks {
		byStage[t.stage()] = append(byStage[t.stage()], t)
	}
	for _, stage := range slices.Sorted(maps.Keys(byStage)) {
		each(byStage[stage], objectsAtOnce, v.perform)
	}
}

func (v *visit) perform(t *task) {
	if v.ctx.Err() == nil && v.run.outcome(t) == "" {
		outcome, message := v.write(t)
		v.run.settle(t, outcome, message)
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
