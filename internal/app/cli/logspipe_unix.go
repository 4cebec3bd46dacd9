//go:build unix

package cli

import (
	"context"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"fleetdeck/internal/base/async"
)

// stopWhenReaderGoes calls stop once nothing reads a pipe any more. A quiet log would otherwise find that out only with
// its next line. It returns when ctx ends, and at once for a file that is no pipe.
func stopWhenReaderGoes(ctx context.Context, file *os.File, stop func()) {
	const interval = 200 * time.Millisecond
	info, err := file.Stat()
	if err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return
	}
	polled := []unix.PollFd{{Fd: int32(file.Fd()), Events: unix.POLLOUT}}
	for async.Sleep(ctx, interval) {
		_, err := unix.Poll(polled, 0)
		if err == nil && polled[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0 {
			stop()
		}
	}
}
