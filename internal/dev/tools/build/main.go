// Command build compiles fleetdeck, and shows a count of the packages and an estimate of the time left.
//
//	build build|install ARGS...
package main

import (
	"context"
	"log"
	"os"

	"fleetdeck/internal/dev/sandbox/gobuild"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("run `make install` or `make demo`")
	}
	build := gobuild.Build{Name: "fleetdeck", Args: os.Args[1:]}
	if err := build.Run(context.Background(), os.Stderr); err != nil {
		log.Fatal(err)
	}
}
