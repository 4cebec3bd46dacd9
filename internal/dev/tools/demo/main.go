// Command demo starts real API servers, opens the dashboard on them, and stops them when the dashboard ends.
//
//	demo FLEETDECK [ARGS...]
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"fleetdeck/internal/dev/sandbox/demofleet"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run() error {
	if len(os.Args) < 2 {
		return errors.New("run `make demo`")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	err := runDashboard(ctx, os.Args[1], os.Args[2:])
	if ctx.Err() != nil { // a signal is a normal way to end the demo
		return nil
	}
	return err
}

func runDashboard(ctx context.Context, binary string, args []string) error {
	demo, err := demofleet.Start(ctx, binary, os.Stderr)
	if err != nil {
		return err
	}
	defer demo.Close()
	dashboard := demo.Command(ctx, args...)
	dashboard.Stdin = os.Stdin
	dashboard.Stdout = os.Stdout
	dashboard.Stderr = os.Stderr
	return dashboard.Run()
}
