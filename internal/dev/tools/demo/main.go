// Command demo opens the dashboard on real API servers that it starts and, at the end, stops.
//
//	demo FLEETDECK [ARGS...]
package main

import (
	"context"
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
		return fmt.Errorf("run `make demo`")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	demo, err := demofleet.Start(ctx, os.Args[1], os.Stderr)
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	defer demo.Close()
	dashboard := demo.Command(ctx, os.Args[2:]...)
	dashboard.Stdin, dashboard.Stdout, dashboard.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := dashboard.Run(); ctx.Err() == nil {
		return err
	}
	return nil
}
