package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"fleetdeck/internal/dev/tty"
)

const (
	// keyRounds is how often each sequence of keys is timed.
	keyRounds  = 25
	maxKeyTime = 16 * time.Millisecond

	backspace = "\x7f"
	// cursorStart is how the cursor of a prompt begins.
	cursorStart = "\x1b["
)

// keyStep is a key, and a text that only its frame shows.
type keyStep struct{ key, shows string }

// keySequence is some keys that can be repeated.
type keySequence struct {
	title string
	// before and after are not timed.
	before, timed, after []keyStep
}

// measureKeys prints how long the keys of each sequence take, and all of them together.
func measureKeys(ctx context.Context, terminal *tty.Terminal, sequences []keySequence) error {
	var all []time.Duration
	for _, keys := range sequences {
		if err := pressInTurn(ctx, terminal, keys.before); err != nil {
			return err
		}
		times, err := timeKeys(ctx, terminal, slices.Repeat(keys.timed, keyRounds))
		if err != nil {
			return err
		}
		fmt.Printf("  %-22s %s\n", keys.title, describeTimes(times))
		all = append(all, times...)
		if err := pressInTurn(ctx, terminal, keys.after); err != nil {
			return err
		}
	}
	fmt.Printf("  %-22s %s; the target is %s\n", "all keys", describeTimes(all), maxKeyTime)
	return nil
}

func pressInTurn(ctx context.Context, terminal *tty.Terminal, steps []keyStep) error {
	for _, step := range steps {
		if err := terminal.Press(step.key); err != nil {
			return err
		}
		if err := terminal.WaitFor(ctx, step.shows); err != nil {
			return err
		}
	}
	return nil
}

func timeKeys(ctx context.Context, terminal *tty.Terminal, steps []keyStep) ([]time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	var times []time.Duration
	for _, step := range steps {
		taken, err := terminal.Time(ctx, step.key, step.shows)
		if err != nil {
			return nil, err
		}
		times = append(times, taken)
	}
	return times, nil
}

func describeTimes(times []time.Duration) string {
	sorted := slices.Sorted(slices.Values(times))
	inMilliseconds := func(percentile int) float64 { return sorted[(len(sorted)-1)*percentile/100].Seconds() * 1000 }
	return fmt.Sprintf("median %4.1f ms, 95%% within %4.1f ms, slowest %4.1f ms",
		inMilliseconds(50), inMilliseconds(95), inMilliseconds(100))
}
