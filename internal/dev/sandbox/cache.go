package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
)

// entryLocks has a *sync.Mutex for each entry of the cache, so that servers that start together build it once.
var entryLocks sync.Map

// cached returns the path of bin/name in an entry of the user's cache, and calls build first if it is not there.
// It builds beside the entry and renames, so that an interrupted or concurrent build never leaves half an entry.
func cached(entry, name string, build func(prefix string) error) (string, error) {
	stored, _ := entryLocks.LoadOrStore(entry, new(sync.Mutex))
	lock := stored.(*sync.Mutex)
	lock.Lock()
	defer lock.Unlock()

	userCache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache := filepath.Join(userCache, "fleetdeck-sandbox")
	path := filepath.Join(cache, entry, "bin", name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	scratch, err := os.MkdirTemp(cache, "partial-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	prefix := filepath.Join(scratch, "prefix")
	if err := build(prefix); err != nil {
		return "", err
	}
	renameErr := os.Rename(prefix, filepath.Join(cache, entry)) // it fails if a concurrent build came first
	if _, err := os.Stat(path); err != nil {
		return "", errors.Join(renameErr, err)
	}
	return path, nil
}
