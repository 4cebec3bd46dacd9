package reconcile

import (
	"testing"
	"time"

	"fleetdeck/discovery"
	"fleetdeck/reconcile/internal/apply"
)

func TestTheDecisionsOfAHealthGate(t *testing.T) {
	// polls has the health of the batch's one member at each second from the start.
	type polls = []discovery.Health
	const (
		healthy = discovery.Healthy
		waiting = discovery.Progressing
		failed  = discovery.Failed
	)
	for name, test := range map[string]struct {
		soak        time.Duration
		polls       polls
		wantPhase   Phase
		wantTrouble string
	}{
		"healthy at once":             {0, polls{healthy}, Healthy, ""},
		"not yet":                     {0, polls{waiting, waiting, waiting}, Checking, ""},
		"too late":                    {0, polls{waiting, waiting, waiting, waiting}, Troubled, "not healthy within 2s: why"},
		"a failure does not wait":     {0, polls{failed}, Troubled, "why"},
		"soaking":                     {2 * time.Second, polls{healthy, healthy}, Soaking, ""},
		"soaked":                      {2 * time.Second, polls{healthy, healthy, healthy}, Healthy, ""},
		"a relapse restarts the soak": {2 * time.Second, polls{healthy, waiting, healthy, healthy}, Soaking, ""},
		"a soak outlasts the timeout": {3 * time.Second, polls{waiting, healthy, healthy, healthy, healthy}, Healthy, ""},
		"a failure during the soak":   {2 * time.Second, polls{healthy, failed}, Troubled, "why"},
	} {
		clock := gateClock{timeout: 2 * time.Second, soak: test.soak, started: time.Now()}
		var status gateStatus
		for second, health := range test.polls {
			clock.advance(clock.started.Add(time.Duration(second)*time.Second), health == healthy)
			status = clock.statusOf(apply.Verdict{Health: health, Reason: "why"})
		}
		if status.phase != test.wantPhase || status.trouble != test.wantTrouble {
			t.Errorf("%s: got %+v, want %s and %q", name, status, test.wantPhase, test.wantTrouble)
		}
	}
}
