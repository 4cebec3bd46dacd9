package logs

import (
	"context"
	"slices"
	"sync"
	"time"

	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/podstatus"
)

// containerState is as much of a container's status as decides what there is to read.
type containerState struct {
	// isListed is false once the pod has gone, and while its member is away.
	isListed               bool
	isRunning              bool
	hasExited, hasPrevious bool
	restarts               int
	// isFinal is true once the pod has finished, so that the container will not run again.
	isFinal bool
}

func stateOf(pod *inspect.Pod, container podstatus.Container) containerState {
	isAnyRunning := slices.ContainsFunc(pod.Containers, func(other podstatus.Container) bool { return other.IsRunning })
	return containerState{
		isListed:    true,
		isRunning:   container.IsRunning,
		hasExited:   container.Exit != nil,
		hasPrevious: container.PreviousExit != nil,
		restarts:    container.Restarts,
		isFinal:     pod.HasFailed || pod.IsOver && !isAnyRunning,
	}
}

// hasLog reports whether a kubelet has the current log, or the previous one. For a container that waits to be
// restarted, it gives the one that has ended as both.
func (s containerState) hasLog(previous bool) bool {
	return s.hasPrevious || !previous && (s.isRunning || s.hasExited)
}

// progress is the result so far of reading one container's log.
type progress struct {
	// hasAnswered is true once a request has been answered or has failed.
	hasAnswered bool
	// failure is why the log cannot be read at present.
	failure string
	// isTailed is true if the log may have had lines before the first that was asked for.
	isTailed bool
	// hasGap is true if lines were lost while the log was not read.
	hasGap   bool
	cutLines int
}

// containerLog is what a Reader and a download share of one container. It is safe from many goroutines.
type containerLog struct {
	origin *Origin
	// changed is raised with each new state, and onProgress is called with each new progress.
	changed    async.Signal
	onProgress func()

	mu       sync.Mutex
	pod      *inspect.Pod
	state    containerState
	progress progress
	// waitingSince is when the download began to wait for its server. It is zero while it does not.
	waitingSince time.Time
	// unlistedAt is when the pod last ceased to be listed.
	unlistedAt time.Time
}

func (l *containerLog) get() (containerState, progress) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state, l.progress
}

func (l *containerLog) currentState() containerState {
	state, _ := l.get()
	return state
}

func (l *containerLog) currentPod() *inspect.Pod {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.pod
}

func (l *containerLog) list(pod *inspect.Pod, state containerState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if state != l.state {
		l.changed.Raise()
	}
	l.pod = pod
	l.state = state
}

func (l *containerLog) unlist() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state.isListed = false
	l.unlistedAt = time.Now()
	l.changed.Raise()
}

// hadLeftBy reports whether the pod was no longer listed at a time of its node's clock.
func (l *containerLog) hadLeftBy(at time.Time) bool {
	const clockTolerance = 10 * time.Second
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.state.isListed && at.After(l.unlistedAt.Add(clockTolerance))
}

func (l *containerLog) report(change func(*progress)) {
	l.mu.Lock()
	before := l.progress
	change(&l.progress)
	hasChanged := l.progress != before
	l.mu.Unlock()
	if hasChanged {
		l.onProgress()
	}
}

// reportAnswer records that a request has ended. failure is empty if it has succeeded.
func (l *containerLog) reportAnswer(failure string) {
	l.report(func(p *progress) {
		p.hasAnswered = true
		p.failure = failure
	})
}

func (l *containerLog) setWaitingSince(since time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waitingSince = since
}

// stopWhenAbandoned calls stop once the pod is not listed and its log has fallen silent. The last lines of a pod may
// come after the news that it has gone.
func (l *containerLog) stopWhenAbandoned(ctx context.Context, stop func()) {
	const silence = time.Second
	for async.Sleep(ctx, silence) {
		l.mu.Lock()
		isListed := l.state.isListed
		isSilent := !l.waitingSince.IsZero() && time.Since(l.waitingSince) >= silence
		l.mu.Unlock()
		if isListed {
			return
		}
		if isSilent {
			stop()
		}
	}
}
