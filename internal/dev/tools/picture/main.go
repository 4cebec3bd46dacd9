// Command picture takes the README's picture from the large demo: the matrix above a grouped change.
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
	const members, width, height = 200, 136, 21
	demo, err := demofleet.StartLarge(context.Background(), binary, members, os.Stderr)
	if err != nil {
		return err
	}
	defer demo.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	terminal, err := tty.Start(demo.Command(ctx), width, height)
	if err != nil {
		return err
	}
	defer terminal.Close()
	if err := terminal.WaitFor(ctx, "Clusters 197/200", "Changes 2 "); err != nil {
		return err
	}
	matrix, err := capture(ctx, terminal, []string{"2", "s"}, "KIND (schemas)", "≠ schema")
	if err != nil {
		return err
	}
	change, err := capture(ctx, terminal, []string{"3", "G"}, "2 variants", "web:1.9.0")
	if err != nil {
		return err
	}
	svg := tty.Picture(matrix+"\n\n"+change, width, 2*height+1, false)
	return os.WriteFile(path, []byte(svg), 0o644)
}

// capture presses keys, and returns the screen once it has some texts.
func capture(ctx context.Context, terminal *tty.Terminal, keys []string, awaited ...string) (string, error) {
	if err := terminal.Press(keys...); err != nil {
		return "", err
	}
	if err := terminal.WaitFor(ctx, awaited...); err != nil {
		return "", err
	}
	return terminal.Painted(), nil
}
