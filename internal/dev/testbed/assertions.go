package testbed

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const (
	// waitLimit only keeps a broken test from hanging.
	waitLimit    = time.Minute
	pollInterval = 20 * time.Millisecond
)

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until condition returns nil, and ends the test with its last error if it never does.
func Eventually(t testing.TB, condition func() error) {
	t.Helper()
	deadline := time.Now().Add(waitLimit)
	for {
		err := condition()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain: %v", err)
		}
		time.Sleep(pollInterval)
	}
}

// Equal returns an error unless got prints as want.
func Equal[T any](got T, want string) error {
	if text := fmt.Sprint(got); text != want {
		return fmt.Errorf("got\n%s\nwant\n%s", text, want)
	}
	return nil
}

// Contains returns an error unless got, printed, holds each part.
func Contains[T any](got T, parts ...string) error {
	text := fmt.Sprint(got)
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%q is missing from\n%s", part, text)
		}
	}
	return nil
}

// Lacks returns an error if got, printed, holds any of the parts.
func Lacks[T any](got T, parts ...string) error {
	text := fmt.Sprint(got)
	for _, part := range parts {
		if strings.Contains(text, part) {
			return fmt.Errorf("%q must not be in\n%s", part, text)
		}
	}
	return nil
}

// Golden requires a file to hold text. With $UPDATE set, outside CI, it writes the file instead.
func Golden(t testing.TB, path, text string) {
	t.Helper()
	if os.Getenv("UPDATE") != "" && !inCI() {
		Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		Check(t, os.WriteFile(path, []byte(text), 0o644))
	}
	stored, err := os.ReadFile(path)
	Check(t, err)
	if err := Equal(text, string(stored)); err != nil {
		t.Errorf("%s is out of date; look at the difference, then run the test with UPDATE=1: %v", path, err)
	}
}
