package compat

import (
	"go/types"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"fleetdeck/internal/app/cli"
	. "fleetdeck/internal/dev/testbed"
)

var loadOnce = sync.OnceValues(loadModule)

func checkout(t *testing.T) *module {
	t.Helper()
	code, err := loadOnce()
	Check(t, err)
	return code
}

func publicPackages(t *testing.T) []*types.Package {
	t.Helper()
	public, err := checkout(t).publicPackages()
	Check(t, err)
	return public
}

// forEachRelease runs a subtest on the folder of each release.
func forEachRelease(t *testing.T, test func(t *testing.T, folder string)) {
	t.Helper()
	folders, err := filepath.Glob("releases/*")
	Check(t, err)
	Check(t, Contains(folders, "4b20bbf"))
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) { test(t, folder) })
	}
}

// requireKept fails for each entry of a release's file that the current entries do not keep.
func requireKept(t *testing.T, file string, current []entry) {
	t.Helper()
	forEachRelease(t, func(t *testing.T, folder string) {
		text, err := os.ReadFile(filepath.Join(folder, file))
		Check(t, err)
		if len(text) == 0 {
			t.Errorf("%s is empty", file)
		}
		for _, message := range brokenEntries(parseEntries(string(text)), current) {
			t.Error(message)
		}
	})
}

func TestReleasedGoNamesAreKept(t *testing.T) {
	current := publicPackages(t)
	forEachRelease(t, func(t *testing.T, folder string) {
		report, err := apiChanges(os.DirFS(filepath.Join(folder, apiFolder)), current, checkout(t).compiled)
		Check(t, err)
		for _, change := range report.Changes {
			if !change.Compatible {
				t.Error(change.Message)
			}
		}
	})
}

func TestReleasedCommandsAndFlagsAreKept(t *testing.T) {
	requireKept(t, commandsFile, commandEntries(cli.Command()))
}

func TestReleasedJSONKeysAreKept(t *testing.T) {
	current, err := jsonEntries(checkout(t))
	Check(t, err)
	requireKept(t, jsonFile, current)
}

func TestReleasedSettingsAreKept(t *testing.T) {
	current, err := settingsEntries(checkout(t))
	Check(t, err)
	requireKept(t, settingsFile, current)
}

// A name that the stubs left out would show here as an addition, and would never be held.
func TestANewDescriptionHasTheWholeAPIAndIsNotRewritten(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "next")
	Check(t, Describe(folder))
	stubs := os.DirFS(filepath.Join(folder, apiFolder))
	report, err := apiChanges(stubs, publicPackages(t), checkout(t).compiled)
	Check(t, err)
	Check(t, Equal(report.Changes, "[]"))
	Check(t, Contains(Describe(folder), "is never rewritten"))
}
