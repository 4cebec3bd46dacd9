package sandbox

import (
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// The reasons for which a container waits.
const (
	creating     = "ContainerCreating"
	crashLooping = "CrashLoopBackOff"
)

// Container is one container of a Kubelet. What it does shows in its log at once, and in its pod's status after
// Kubelet.ReportStatus. It is safe from many goroutines.
type Container struct {
	mu sync.Mutex
	// previous is nil before the first restart.
	current, previous *containerRun
	restarts          int32
	isBackingOff      bool
}

func newContainer() *Container { return &Container{current: newContainerRun()} }

// Print logs whole lines, which all get the present time.
func (c *Container) Print(lines ...string) { c.PrintAt(time.Now(), lines...) }

// PrintAt logs whole lines, which all get one time.
func (c *Container) PrintAt(at time.Time, lines ...string) {
	c.Write(at, strings.Join(lines, "\n")+"\n")
}

// Write logs text as it is. It may end within a line, which the next text goes on with.
// A line with the zero time is served without a timestamp, as the kubelet's own error messages are.
func (c *Container) Write(at time.Time, text string) { c.runToRead(false).write(at, text) }

// Rotate forgets the lines so far, as the rotation of a log file does. Streams that have read them go on.
func (c *Container) Rotate() { c.runToRead(false).rotate() }

// Exit ends the container, and so the streams that follow it.
func (c *Container) Exit(code int32) { c.runToRead(false).exit(code) }

// Crash is Exit with the code 1, after which the container waits in CrashLoopBackOff. As with a real kubelet, the log
// that has just ended is then both the current and the previous one.
func (c *Container) Crash() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current.exit(1)
	c.isBackingOff = true
}

// Restart starts the container again with an empty log. If it still runs, it first exits with the code 1.
func (c *Container) Restart() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current.exit(1)
	c.previous = c.current
	c.current = newContainerRun()
	c.restarts++
	c.isBackingOff = false
}

// runToRead returns nil if the previous run is asked for, and there is none.
func (c *Container) runToRead(previous bool) *containerRun {
	c.mu.Lock()
	defer c.mu.Unlock()
	if previous && !c.isBackingOff {
		return c.previous
	}
	return c.current
}

func (c *Container) status() corev1.ContainerStatus {
	c.mu.Lock()
	defer c.mu.Unlock()
	status := corev1.ContainerStatus{ContainerID: c.current.id, RestartCount: c.restarts, State: c.current.state()}
	switch {
	case c.isBackingOff:
		status.LastTerminationState = status.State
		status.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: crashLooping}}
	case c.previous != nil:
		status.LastTerminationState = c.previous.state()
	}
	status.Ready = status.State.Running != nil
	return status
}
