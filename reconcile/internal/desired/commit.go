package desired

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"fleetdeck/internal/base/child"
	"fleetdeck/internal/base/realpath"
	"fleetdeck/reconcile/manifest"
)

const (
	gitTimeout = 3 * time.Second
	// dirtySuffix follows a commit from which the files differ.
	dirtySuffix = "-dirty"
)

func isDirty(commit string) bool { return strings.HasSuffix(commit, dirtySuffix) }

func markDirty(commit string) string {
	if commit == "" || isDirty(commit) {
		return commit
	}
	return commit + dirtySuffix
}

// commitLog tells which commit the files of one Renderer come from. Its methods are safe from many goroutines.
type commitLog struct {
	source manifest.Source
	files  *fileLog

	mu sync.Mutex
	// commit holds for the first filesChecked files. A member's own folder may be read later than the others.
	commit       string
	filesChecked int
	isNoted      bool
}

// noted asks git the first time, which should be soon after the files have been read.
func (l *commitLog) noted() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.isNoted {
		l.isNoted = true
		l.filesChecked = l.files.count()
		l.commit = l.current()
	}
	return l.commit
}

// ofAllFiles is noted for the files that have been read since, too.
func (l *commitLog) ofAllFiles() string {
	l.noted()
	l.mu.Lock()
	defer l.mu.Unlock()
	if count := l.files.count(); count > l.filesChecked {
		l.filesChecked = count
		if l.current() != l.commit {
			l.commit = markDirty(l.commit)
		}
	}
	if !isDirty(l.commit) {
		return l.commit
	}
	// What was rendered may have been committed since.
	if current := l.current(); current != "" && !isDirty(current) {
		return current
	}
	return l.commit
}

// current compares what was rendered with the commit that is checked out now.
func (l *commitLog) current() string {
	files := l.files.all()
	commit := readCommit(l.source, slices.Collect(maps.Keys(files)))
	if commit != "" && files.Changed() {
		return markDirty(commit)
	}
	return commit
}

// readCommit returns the commit that is checked out at a source's first path, or "" if that is in no repository.
// The commit is dirty if that path differs from it, or any other path of the repository that the render read.
func readCommit(source manifest.Source, read []string) string {
	paths := slices.Concat(source.Paths, source.Kustomizations)
	if source.Chart != nil && source.Chart.Path != "" {
		paths = append(paths, source.Chart.Path)
	}
	if len(paths) == 0 {
		return ""
	}
	top := findWorkTree(realpath.Of(paths[0]))
	if top == "" {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	readOnly := []string{"-c", "core.fsmonitor=false", "--no-optional-locks", "--literal-pathspecs"}
	status := []string{"status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--"}
	cmd := child.Command(ctx, "git", slices.Concat(readOnly, status, pathspecs(top, append(paths, read...)))...)
	cmd.Dir = top
	output, err := cmd.Output()
	if err != nil { // no git, or no repository after all, means no commit
		return ""
	}
	return parseStatus(string(output))
}

// parseStatus reads the output of git status, in which each line but a header tells of a file that differs.
func parseStatus(output string) string {
	var commit string
	for line := range strings.Lines(output) {
		if id, isCommit := strings.CutPrefix(strings.TrimSpace(line), "# branch.oid "); isCommit && id != "(initial)" {
			commit = id
		}
		if !strings.HasPrefix(line, "#") {
			return markDirty(commit)
		}
	}
	return commit
}

// findWorkTree returns the top folder of the git repository that holds an absolute path, or "".
func findWorkTree(path string) string {
	for {
		if _, err := os.Stat(filepath.Join(path, ".git")); err == nil {
			return path
		}
		parent := filepath.Dir(path)
		if parent == path {
			return ""
		}
		path = parent
	}
}

// pathspecs returns the paths that lie under top, relative to it. It leaves out those that another one covers.
func pathspecs(top string, paths []string) []string {
	var specs []string
	covered := map[string]bool{}
	for _, path := range slices.Sorted(slices.Values(paths)) { // a folder comes before what is in it
		isCovered := covered[path] || covered[filepath.Dir(path)]
		covered[path] = true
		if isCovered {
			continue
		}
		if relative, err := filepath.Rel(top, realpath.Of(path)); err == nil && filepath.IsLocal(relative) {
			specs = append(specs, relative)
		}
	}
	return specs
}
