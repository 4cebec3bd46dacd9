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
	// settleTime lets an editor finish the several steps of one save.
	settleTime = 60 * time.Millisecond
	// pollUnwatched is how often stamps are compared where the system refuses a watch.
	pollUnwatched = 500 * time.Millisecond
	// pollWatched is how often they are compared otherwise: some file systems accept a watch and send no events.
	pollWatched = 5 * time.Second
	// maxSymlinkHops ends the search through a loop of symlinks.
	maxSymlinkHops = 16
)

// Run calls changed whenever the files differ from the stamps that current returns, until ctx ends.
// It makes one call at a time. Raise moved when current would list other paths.
func Run(ctx context.Context, current func() Stamps, moved async.Signal, changed func()) {
	var events <-chan fsnotify.Event
	var watchErrors <-chan error
	watcher, err := fsnotify.NewWatcher()
	if err == nil {
		defer func() { _ = watcher.Close() }()
		events = watcher.Events
		watchErrors = watcher.Errors
	}
	for {
		stamps := current()
		interval := pollUnwatched
		if watcher != nil {
			if complete := watchFolders(watcher, stamps); complete {
				interval = pollWatched
			}
		}
		if stamps.Changed() {
			changed()
			interval = 0
		}
		select {
		case <-ctx.Done():
			return
		case <-events:
		case <-watchErrors:
		case <-moved:
		case <-time.After(interval):
		}
		discardEvents(events, settleTime)
	}
}

func discardEvents(events <-chan fsnotify.Event, duration time.Duration) {
	over := time.After(duration)
	for {
		select {
		case <-events:
		case <-over:
			return
		}
	}
}

// watchFolders makes the watcher follow the folders of the stamped paths, and reports whether it took them all.
// It watches folders and not files, since a save often replaces the file.
func watchFolders(watcher *fsnotify.Watcher, stamps Stamps) (complete bool) {
	folders := map[string]bool{}
	for path, stamp := range stamps {
		if stamp.isFolder {
			path += string(filepath.Separator)
		}
		addFolders(folders, path, 0)
	}
	for _, folder := range watcher.WatchList() {
		if !folders[folder] {
			_ = watcher.Remove(folder) // already gone if the folder is
		}
	}
	complete = true
	for folder := range folders {
		if err := watcher.Add(folder); err != nil {
			complete = false
		}
	}
	return complete
}

// addFolders adds the folders in which a change to path would show: the nearest one that exists, and the
// folder of every symlink on the way, which may be swapped. A path that ends in a separator is itself a folder.
func addFolders(folders map[string]bool, path string, hops int) {
	isFolder := strings.HasSuffix(path, string(filepath.Separator))
	path, err := filepath.Abs(path)
	if err != nil || hops > maxSymlinkHops {
		return
	}
	needsFolder := true
	for path != filepath.Dir(path) {
		if needsFolder && isFolder {
			if resolved, err := filepath.EvalSymlinks(path); err == nil {
				folders[resolved] = true
				needsFolder = false
			}
		}
		if target, err := os.Readlink(path); err == nil {
			needsFolder = true
			if !filepath.IsAbs(target) {
				target = filepath.Join(filepath.Dir(path), target)
			}
			addFolders(folders, target, hops+1)
		}
		path = filepath.Dir(path)
		isFolder = true
	}
}
