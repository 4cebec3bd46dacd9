package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	. "fleetdeck/internal/dev/testbed"
)

// The linker ignores an -X flag that names no variable, so only the built program shows that the Makefile's are right.
func TestTheMakefileSetsTheVersionAndCommit(t *testing.T) {
	_, err := os.Stat("Makefile") // so that `go test` does not reuse its result after an edit there
	Check(t, err)
	binary := filepath.Join(t.TempDir(), "fleetdeck")
	build := exec.CommandContext(t.Context(), "make", "build", "BINARY="+binary, "VERSION=v9.8.7", "COMMIT=c0ffee")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("make build: %v\n%s", err, output)
	}
	printed, err := exec.CommandContext(t.Context(), binary, "version").Output()
	Check(t, err)
	Check(t, Equal(string(printed), "fleetdeck v9.8.7, commit c0ffee, "+runtime.Version()+"\n"))
}
