package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// These read /proc, and give zero on a system without it. The peak that wait reports
// is of no use: it counts the memory that this process had when it started the child.

func peakMemory(pid int) int64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes int64
	_, _ = fmt.Sscan(rest, &kilobytes)
	return kilobytes << 10
}

func cpuTime(pid int) time.Duration {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	var user, system int64
	if fields := strings.Fields(string(stat)); len(fields) > 14 {
		_, _ = fmt.Sscan(fields[13]+" "+fields[14], &user, &system)
	}
	return time.Duration(user+system) * 10 * time.Millisecond
}

func runWatched(cmd *exec.Cmd) (output []byte, peak int64, err error) {
	var printed bytes.Buffer
	cmd.Stdout, cmd.Stderr = &printed, &printed
	if err := cmd.Start(); err != nil {
		return nil, 0, err
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for clock := time.Tick(40 * time.Millisecond); ; {
		select {
		case err := <-ended:
			return printed.Bytes(), peak, err
		case <-clock:
			peak = max(peak, peakMemory(cmd.Process.Pid))
		}
	}
}
