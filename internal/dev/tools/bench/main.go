// Command bench measures fleetdeck and the best that kubectl can do, on the same work, 50 ms from real API servers.
//
//	bench FLEETDECK [PART...]    the parts are plan, apply, kinds, scale and dashboard; the default is all
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("run `make bench`")
	}
	if err := run(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(binary string, chosen []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b, err := setUp(ctx, binary)
	if err != nil {
		return err
	}
	defer b.Close()
	for _, part := range []struct {
		name    string
		measure func() error
	}{{"plan", b.plans}, {"apply", b.firstApply}, {"kinds", b.kinds}, {"scale", b.scaling}, {"dashboard", b.dashboards}} {
		if len(chosen) == 0 || slices.Contains(chosen, part.name) {
			if err := part.measure(); err != nil {
				return fmt.Errorf("%s: %w", part.name, err)
			}
		}
	}
	return nil
}
