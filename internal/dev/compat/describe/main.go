// Command describe stores what the checkout promises, so that tests hold later code to it.
//
//	describe FOLDER
package main

import (
	"log"
	"os"

	"fleetdeck/internal/dev/compat"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("run `make describe-release RELEASE=NAME`")
	}
	if err := compat.Describe(os.Args[1]); err != nil {
		log.Fatal("describe: ", err)
	}
}
