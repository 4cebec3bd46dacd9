// Command picture takes the README's picture from the real demo.
//
//	picture FLEETDECK FILE
package main

import (
	"context"
	"log"
	"os"
	"time"

	"fleetdeck/internal/dev/sandbox/demofleet"
	"fleetdeck/internal/dev/tty"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("run `make picture`")
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(binary, path string) error {
	const width, height = 110, 16
	demo, err := demofleet.Start(context.Background(), binary, os.Stderr)
	if err != nil {
		return err
	}
	defer demo.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	terminal, err := tty.Start(demo.Command(ctx), width, height)
	if err != nil {
		return err
	}
	defer terminal.Close()
	if err := terminal.WaitFor(ctx, "Clusters 3/4", "Changes 13 "); err != nil {
		return err
	}
	// Go to Changes, and select the third row from the end, which updates an image.
	if err := terminal.Press("3", "G", "k", "k", "space"); err != nil {
		return err
	}
	if err := terminal.WaitFor(ctx, "●", "web:1.9.0"); err != nil {
		return err
	}
	svg := tty.Picture(terminal.Painted(), width, height, false)
	return os.WriteFile(path, []byte(svg), 0o644)
}
