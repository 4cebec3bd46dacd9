package desired

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"fleetdeck/internal/base/child"
	"fleetdeck/reconcile/manifest"
)

const gitTimeout = 3 * time.Second

// Commit returns the git commit of a source's first path, with "-dirty" if the files differ from it.
// It returns "" for a source that is in no repository.
func Commit(source manifest.Source) string {
	paths := slices.Concat(source.Paths, source.Kustomizations)
	if source.Chart != nil && source.Chart.Path != "" {
		paths = append(paths, source.Chart.Path)
	}
	if len(paths) == 0 {
		return ""
	}
	folder := paths[0]
	pathspec := "."
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		pathspec = filepath.Base(folder)
		folder = filepath.Dir(folder)
	}
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	commit := runGit(ctx, folder, "rev-parse", "--verify", "--quiet", "HEAD")
	if commit != "" && runGit(ctx, folder, "status", "--porcelain", "--", pathspec) != "" {
		commit += "-dirty"
	}
	return commit
}

func runGit(ctx context.Context, folder string, args ...string) string {
	readOnly := []string{"-c", "core.fsmonitor=false", "--no-optional-locks", "--literal-pathspecs"}
	cmd := child.Command(ctx, "git", slices.Concat(readOnly, args)...)
	cmd.Dir = folder
	output, _ := cmd.Output() // no git, or no repository, means no commit
	return strings.TrimSpace(string(output))
}
