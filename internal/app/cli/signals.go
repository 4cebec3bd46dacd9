package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// repeatedSignalTime is how long further signals count as copies of the first.
// Programs such as timeout and sudo send one signal both to the process and to its group.
const repeatedSignalTime = 100 * time.Millisecond

// cancelOnSignal returns a context that ends at the first of some signals, or at a hangup. A later one of those
// signals ends the process at once. A hangup never does, since a terminal that closes sends several.
// If hangups were ignored when the process started, as under nohup, they stay ignored.
func cancelOnSignal(parent context.Context, signals ...os.Signal) (context.Context, context.CancelFunc) {
	ctx, stopSignals := signal.NotifyContext(parent, signals...)
	stopHangups := func() {}
	if !signal.Ignored(syscall.SIGHUP) {
		ctx, stopHangups = signal.NotifyContext(ctx, syscall.SIGHUP)
	}
	context.AfterFunc(ctx, func() { time.AfterFunc(repeatedSignalTime, stopSignals) })
	return ctx, func() {
		stopHangups()
		stopSignals()
	}
}
