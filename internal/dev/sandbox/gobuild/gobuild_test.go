package gobuild_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"fleetdeck/internal/dev/sandbox/gobuild"
	. "fleetdeck/internal/dev/testbed"
)

// saveProgram writes a module of two packages that are not in Go's cache, and returns its build.
func saveProgram(t *testing.T, mainFile string) gobuild.Build {
	t.Helper()
	folder := t.TempDir()
	Write(t, filepath.Join(folder, "go.mod"), "module example.com/shop\n\ngo 1.26\n")
	Write(t, filepath.Join(folder, "name", "name.go"), fmt.Sprintf("package name\n\nconst Name = %q\n", Unique()))
	Write(t, filepath.Join(folder, "main.go"), "package main\n\n"+mainFile)
	return gobuild.Build{Name: "shop", Args: []string{"build", "-o", "shop", "."}, Dir: folder, Env: []string{"GOPROXY=off"}}
}

func TestABuildCountsThePackagesThatAreNotCached(t *testing.T) {
	build := saveProgram(t, `import "example.com/shop/name"; func main() { println("hello", name.Name) }`)
	var progress strings.Builder
	Check(t, build.Run(t.Context(), &progress))
	Check(t, Contains(&progress, "Compiling shop: 0 of 2 packages\n", "Compiling shop: linking\nCompiling shop: done in "))
	Check(t, Lacks(&progress, "example.com"))
	output, err := exec.Command(filepath.Join(build.Dir, "shop")).CombinedOutput()
	Check(t, err)
	Check(t, Contains(string(output), "hello"))

	progress.Reset()
	Check(t, build.Run(t.Context(), &progress))
	Check(t, Equal(&progress, ""))
}

func TestAFailedBuildQuotesTheGoCommand(t *testing.T) {
	for mainFile, want := range map[string]string{
		`func main() { missing() }`:      "main.go:3:15: undefined: missing",
		`import _ "example.com/missing"`: "no required module provides package example.com/missing",
	} {
		var progress strings.Builder
		err := saveProgram(t, mainFile).Run(t.Context(), &progress)
		Check(t, Contains(err, "compiling shop: ", want))
		Check(t, Lacks(err, "$WORK"))
		Check(t, Lacks(&progress, "done in"))
	}
}
