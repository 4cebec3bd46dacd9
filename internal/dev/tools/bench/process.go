package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// usage is what some processes have used.
type usage struct {
	wall, cpu time.Duration
	// peakBytes is the peak memory of the largest process, times as many as ran at once.
	peakBytes int64
}

func (u usage) String() string {
	return fmt.Sprintf("%6.2f s, CPU %5.2f s, peak %4d MB", u.wall.Seconds(), u.cpu.Seconds(), u.peakBytes>>20)
}

// runAll runs commands, at most concurrency at once, and measures them. Each must exit with exitStatus.
func runAll(exitStatus, concurrency int, commands ...*exec.Cmd) (usage, error) {
	const maxQuotedBytes = 1000
	runningAtOnce := int64(min(concurrency, len(commands)))
	var total usage
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(concurrency)
	started := time.Now()
	for _, cmd := range commands {
		group.Go(func() error {
			output, peakBytes, err := runSamplingMemory(cmd)
			if cmd.ProcessState == nil || cmd.ProcessState.ExitCode() != exitStatus {
				endOfOutput := output[max(0, len(output)-maxQuotedBytes):]
				return fmt.Errorf("%v should exit with %d (%w)\n%s", cmd.Args, exitStatus, err, endOfOutput)
			}
			mu.Lock()
			defer mu.Unlock()
			total.cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			total.peakBytes = max(total.peakBytes, peakBytes*runningAtOnce)
			return nil
		})
	}
	err := group.Wait()
	total.wall = time.Since(started)
	return total, err
}

// runSamplingMemory runs a command, and reads its peak memory while it runs. The peak that the wait system call
// reports is of no use, since it includes the memory that this process had when it started the child.
func runSamplingMemory(cmd *exec.Cmd) (output []byte, peakBytes int64, err error) {
	const sampleInterval = 40 * time.Millisecond
	var printed bytes.Buffer
	cmd.Stdout = &printed
	cmd.Stderr = &printed
	if err := cmd.Start(); err != nil {
		return nil, 0, err
	}
	exited := make(chan error)
	go func() { exited <- cmd.Wait() }()
	ticks := time.Tick(sampleInterval)
	for {
		select {
		case err := <-exited:
			return printed.Bytes(), peakBytes, err
		case <-ticks:
			peakBytes = max(peakBytes, peakMemory(cmd.Process.Pid))
		}
	}
}

// peakMemory returns the most bytes that a running process has had resident. It returns 0 on a system without /proc.
func peakMemory(pid int) int64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes int64
	_, _ = fmt.Sscan(rest, &kilobytes)
	return kilobytes << 10
}

// cpuTime returns the user and system time of a running process. It returns 0 on a system without /proc.
func cpuTime(pid int) time.Duration {
	const (
		userField   = 13
		systemField = 14
		clockTick   = 10 * time.Millisecond
	)
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	var user, system int64
	if fields := strings.Fields(string(stat)); len(fields) > systemField {
		_, _ = fmt.Sscan(fields[userField]+" "+fields[systemField], &user, &system)
	}
	return time.Duration(user+system) * clockTick
}
