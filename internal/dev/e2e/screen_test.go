package e2e_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/dev/tty"
)

// dashboard is a running fleetdeck, as the operator sees it. Its methods end the test on an error.
type dashboard struct {
	*tty.Terminal
	t *testing.T
}

// inSubtest returns the same dashboard, whose errors end the subtest t.
func (d dashboard) inSubtest(t *testing.T) dashboard {
	return dashboard{Terminal: d.Terminal, t: t}
}

func (d dashboard) Press(keys ...string) dashboard {
	d.t.Helper()
	Check(d.t, d.Terminal.Press(keys...))
	return d
}

// WaitFor waits until the screen shows all the parts at once.
func (d dashboard) WaitFor(parts ...string) dashboard {
	d.t.Helper()
	ctx, cancel := context.WithTimeout(d.t.Context(), time.Minute)
	defer cancel()
	Check(d.t, d.Terminal.WaitFor(ctx, parts...))
	return d
}

// Confirm waits for a summary, and answers yes.
func (d dashboard) Confirm() dashboard {
	d.t.Helper()
	d.WaitFor("y write these changes")
	return d.PressAlone("y")
}

// PressAlone presses a key that counts only by itself, and waits for its effect. On a busy machine a key can reach
// the program together with the one before; it then asks for the key again, and gets it.
func (d dashboard) PressAlone(key string) dashboard {
	d.t.Helper()
	before := d.Screen()
	d.Press(key)
	Eventually(d.t, func() error {
		screen := d.Screen()
		if strings.Contains(screen, "Press it by itself") {
			d.Press(key)
			return fmt.Errorf("the key was refused on\n%s", screen)
		}
		if screen == before {
			return fmt.Errorf("nothing has changed on\n%s", screen)
		}
		return nil
	})
	return d
}

func (d dashboard) Quit() {
	d.t.Helper()
	d.Press("q").expectCleanExit()
}

// expectCleanExit requires the program to end with status 0, and to give the terminal back as it was.
func (d dashboard) expectCleanExit() {
	d.t.Helper()
	status := d.Wait()
	if status != 0 || !d.Restored() {
		raw := d.Raw()
		tail := raw[max(0, len(raw)-4000):]
		d.t.Fatalf("the dashboard ended with status %d, and the terminal restored: %t. Its last output:\n%q", status,
			d.Restored(), tail)
	}
}
