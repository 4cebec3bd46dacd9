package logs

import (
	"testing"

	"fleetdeck/internal/base/async"
)

// Another pod may have taken the name, and its lines would come twice. The download has no fleet, so a request would panic.
func TestTheLogOfAPodThatHasGoneIsNotAskedFor(t *testing.T) {
	log := &containerLog{origin: &Origin{}, changed: async.NewSignal(), state: containerState{isListed: true, isRunning: true}}
	log.unlist()
	d := &download{log: log, query: Query{Follow: true}}
	if finished := d.run(t.Context()); finished != (containerState{}) {
		t.Errorf("it counts as read in the state %+v", finished)
	}
}
