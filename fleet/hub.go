package fleet

import (
	"context"
	"time"

	"fleetdeck/internal/base/async"
)

// Hub is a cluster whose Secrets hold the kubeconfigs of further members.
type Hub struct {
	// Context is the hub's name in the kubeconfig files.
	Context string
	// Namespace narrows the search. The default is all.
	Namespace string
	// Outside keeps the hub itself from being a member.
	Outside bool
	// Selector finds Secrets besides those of the known formats. Key names their
	// kubeconfig; the default is the first of value, value.yaml, config and kubeconfig.
	Selector, Key string
	// AllowExec lets a Secret's kubeconfig run a program or use an auth provider, and
	// AllowFiles lets it name files. Either gives whoever can write such a Secret that power over this machine.
	AllowExec, AllowFiles bool
}

// hubPollPause spaces the looks at the fleet's snapshot, which is built anew after each change.
const hubPollPause = 20 * time.Millisecond

// hubSource reports the candidates of one hub. It runs a hubReader for each connection to that hub.
type hubSource struct {
	Hub
	shared *sharedState
	// editReport changes the hub's report, and brings the fleet in line with it.
	editReport func(edit func(*report))
}

// hubStatus is what decides whether a hub must be read anew.
type hubStatus struct {
	epoch      uint64
	problem    string
	clusterAPI clusterAPIStatus
}

func (h *hubSource) run(ctx context.Context) {
	stopReader := func() {}
	defer func() { stopReader() }()
	var last hubStatus
	var revision uint64
	for async.Sleep(ctx, hubPollPause) {
		snapshot, err := h.shared.snapshots.Next(ctx, revision)
		if err != nil {
			return
		}
		revision = snapshot.Revision
		member := findByName(snapshot.Hubs, h.Context)
		status := hubStatus{problem: "no kubeconfig has a context of that name"}
		if member != nil {
			status = hubStatus{epoch: member.Epoch, problem: member.Problem(), clusterAPI: clusterAPIStatusOf(member.Catalog)}
		}
		if status.clusterAPI.unknown && status.epoch == last.epoch {
			status.clusterAPI = last.clusterAPI // one failure of discovery changes nothing
		}
		isConnecting := member != nil && member.State == Connecting
		if status == last || isConnecting {
			continue
		}
		last = status
		stopReader()
		if status.problem != "" {
			h.reportProblem(status.problem)
			continue
		}
		stopReader = h.startReader(ctx, member)
	}
}

// startReader returns a function that ends the reader and waits for it. That may be called more than once.
func (h *hubSource) startReader(ctx context.Context, member *Member) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var reader async.Group
	reader.Go(func() { newHubReader(h, member).run(ctx) })
	return func() {
		cancel()
		reader.Wait()
	}
}

// reportProblem keeps the candidates, since they do not depend on the hub to answer.
func (h *hubSource) reportProblem(problem string) {
	h.editReport(func(r *report) { r.problems = h.problems(problem) })
}

func (h *hubSource) problems(problem string) []string {
	return []string{"hub " + h.Context + ": " + problem}
}
