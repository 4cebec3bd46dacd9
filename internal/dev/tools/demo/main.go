// Command demo starts real API servers, opens the dashboard on them, and stops them when the dashboard ends.
//
//	demo [-members N] FLEETDECK [ARGS...]
package main

import (
	"context"
	"errors"
	"flag"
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
	members := flag.Int("members", 0, "the size of a large fleet, whose members share the three servers")
	flag.Parse()
	if flag.NArg() == 0 {
		return errors.New("run `make demo`")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	err := runDashboard(ctx, *members, flag.Arg(0), flag.Args()[1:])
	if ctx.Err() != nil { // a signal is a normal way to end the demo
		return nil
	}
	return err
}

func startFleet(ctx context.Context, members int, binary string) (*demofleet.Demo, error) {
	if members == 0 {
		return demofleet.Start(ctx, binary, os.Stderr)
	}
	return demofleet.StartLarge(ctx, binary, members, os.Stderr)
}

func runDashboard(ctx context.Context, members int, binary string, args []string) error {
	demo, err := startFleet(ctx, members, binary)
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
