// Package filewatch tells when files or folders have been saved.
package filewatch

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"

	"fleetdeck/internal/base/async"
)

const (
	// settle lets an editor finish the several steps of one save.
	settle = 60 * time.Millisecond
	// fallback is how often stamps are compared where the system refuses a watch.
	fallback = 500 * time.Millisecond
	// backstop covers file systems that accept a watch and send no events.
	backstop = 5 * time.Second
)

// Run calls changed, never twice at once, whenever the files no longer match the
// stamps that current returns. Raise moved when current would list other paths.
func Run(ctx context.Context, current func() Stamps, moved async.Signal, changed func()) {
	var events <-chan fsnotify.Event
	var faults <-chan error
	watcher, err := fsnotify.NewWatcher()
	if err == nil {
		defer func() { _ = watcher.Close() }()
		events, faults = watcher.Events, watcher.Errors
	}
	for {
		stamps := current()
		interval := fallback
		if watcher != nil && cover(watcher, stamps) {
			interval = backstop
		}
		if stamps.Changed() {
			changed()
			interval = 0
		}
		select {
		case <-ctx.Done():
			return
		case <-events:
		case <-faults:
		case <-moved:
		case <-time.After(interval):
		}
		for quiet := time.After(settle); quiet != nil; {
			select {
			case <-events:
			case <-quiet:
				quiet = nil
			}
		}
	}
}

// cover watches folders, not files, since a save often replaces the file.
func cover(watcher *fsnotify.Watcher, stamps Stamps) (complete bool) {
	folders := map[string]bool{}
	for path, stamp := range stamps {
		if stamp.folder {
			addFolders(folders, path+string(filepath.Separator), 0)
		} else {
			addFolders(folders, path, 0)
		}
	}
	for _, folder := range watcher.WatchList() {
		if !folders[folder] {
			_ = watcher.Remove(folder) // already gone if the folder is
		}
	}
	complete = true
	for folder := range folders {
		if watcher.Add(folder) != nil {
			complete = false
		}
	}
	return complete
}

// addFolders finds where a change to path would show: the nearest folder that
// exists, and the folder of every symlink on the way, which may be swapped.
func addFolders(folders map[string]bool, path string, hops int) {
	const mostHops = 16
	isFolder := strings.HasSuffix(path, string(filepath.Separator))
	path, err := filepath.Abs(path)
	if err != nil || hops > mostHops {
		return
	}
	want := true
	for ; path != filepath.Dir(path); path, isFolder = filepath.Dir(path), true {
		if want && isFolder {
			if real, err := filepath.EvalSymlinks(path); err == nil {
				folders[real], want = true, false
			}
		}
		if target, err := os.Readlink(path); err == nil {
			want = true
			if !filepath.IsAbs(target) {
				target = filepath.Join(filepath.Dir(path), target)
			}
			addFolders(folders, target, hops+1)
		}
	}
}
