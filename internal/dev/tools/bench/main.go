// Command bench measures fleetdeck and the best that kubectl can do, on the same work, 50 ms from real API servers.
//
//	bench FLEETDECK [PART...]    runs some of the parts that are listed below; by default all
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

// parts are the measurements, in the order in which they run.
var parts = []struct {
	name    string
	measure func(*environment) error
}{
	{name: "freeze", measure: measureFreeze}, // first, since its view reads all the workloads that other parts leave
	{name: "plan", measure: measurePlan},
	{name: "apply", measure: measureFirstApply},
	{name: "release", measure: measureRelease},
	{name: "kinds", measure: measureKinds},
	{name: "scale", measure: measureScaling},
	{name: "variables", measure: measureVariables},
	{name: "logs", measure: measureLogs},
	{name: "dashboard", measure: measureDashboard},
	{name: "ten-thousand", measure: measureTenThousand},
	{name: "large", measure: measureLargeChange},
	{name: "platform", measure: measurePlatform},
}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("run `make bench`")
	}
	var err error
	if os.Args[1] == linksMode && len(os.Args) > 3 {
		err = serveLinks(os.Args[2], os.Args[3:])
	} else {
		err = run(os.Args[1], os.Args[2:])
	}
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(binary string, chosenParts []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	env, err := newEnvironment(ctx, binary)
	if err != nil {
		return err
	}
	defer env.Close()
	for _, part := range parts {
		if len(chosenParts) > 0 && !slices.Contains(chosenParts, part.name) {
			continue
		}
		if err := part.measure(env); err != nil {
			return fmt.Errorf("%s: %w", part.name, err)
		}
	}
	return nil
}
