// Command fleetdeck is a terminal dashboard for people who run many Kubernetes clusters.
package main

import (
	"os"

	"fleetdeck/internal/app/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
