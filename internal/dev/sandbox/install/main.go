// Command install fetches or compiles every program that the tests run, and leaves it in the user's cache.
// The tests do that too when they first need one, but then it takes processor time from those that run meanwhile.
package main

import (
	"context"
	"fmt"
	"os"

	"fleetdeck/internal/dev/sandbox"
)

func main() {
	if err := sandbox.InstallAll(context.Background(), os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
