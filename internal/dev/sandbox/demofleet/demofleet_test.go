package demofleet

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fleetdeck/internal/base/sops"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
)

func encryptedFilesIn(t *testing.T, folder string) (paths []string) {
	t.Helper()
	Check(t, fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(filepath.Join(folder, path))
		if sops.FormatOf(path, text) != "" {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func TestWithoutSOPSTheDemoUsesACopyThatIsNotEncrypted(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	checkout, err := sandbox.Checkout()
	Check(t, err)
	original := filepath.Join(checkout, "examples", "fleet")
	demo := &Demo{Sandbox: &sandbox.Sandbox{Dir: t.TempDir()}, folder: original}
	var progress strings.Builder
	Check(t, demo.provideForSecret(t.Context(), &progress))

	folder := demo.Command(t.Context()).Dir
	Check(t, Contains(&progress, "sops is not on PATH", folder))
	Check(t, Equal(encryptedFilesIn(t, folder), "[]"))
	Check(t, Equal(encryptedFilesIn(t, original), "[shop/base/payments.sops.yaml]"))
}
