package manifest

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"fleetdeck/internal/base/realpath"
)

// minFailureLifetime is the least time for which a failure is the answer for all who ask, so that 200 builds do not each
// wait for a server that is down.
const minFailureLifetime = 2 * time.Second

var errCacheClosed = errors.New("its downloads have been removed")

// downloads are the remote bases, files and charts that kustomizations have fetched.
// A build uses one set of them from start to end, which stays on the disk for as long.
type downloads struct {
	mu sync.Mutex
	// current is the set for the next build. It may be nil.
	current *downloadSet
	// users counts the builds of each set that is in use.
	users map[*downloadSet]int
}

// acquire returns the set for a build, which must release it.
func (d *downloads) acquire() *downloadSet {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.current == nil {
		d.current = newDownloadSet()
	}
	if d.users == nil {
		d.users = map[*downloadSet]int{}
	}
	d.users[d.current]++
	return d.current
}

func (d *downloads) release(set *downloadSet) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.users[set]--
	if d.users[set] > 0 {
		return
	}
	delete(d.users, set)
	if set != d.current {
		set.remove()
	}
}

// forget has the next build start with an empty set.
func (d *downloads) forget() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.current != nil && d.users[d.current] == 0 {
		d.current.remove()
	}
	d.current = nil
}

// remove also takes the sets that are in use, whose builds then fail.
func (d *downloads) remove() {
	d.forget()
	d.mu.Lock()
	defer d.mu.Unlock()
	for set := range d.users {
		set.remove()
	}
}

// fetched is what an address has given: a folder on the disk, or else the text of a file.
type fetched struct {
	folder string
	text   []byte
}

// download is the last attempt to fetch one thing.
type download struct {
	mu        sync.Mutex
	succeeded bool
	result    fetched
	err       error
	retryAt   time.Time
}

// downloadSet fetches each thing once. Its methods are safe from many goroutines.
type downloadSet struct {
	// removed ends when the set is removed, and the fetches under way with it.
	removed     context.Context
	markRemoved context.CancelFunc
	underWay    sync.WaitGroup

	mu      sync.Mutex
	byKey   map[any]*download
	folders []string
}

func newDownloadSet() *downloadSet {
	removed, markRemoved := context.WithCancel(context.Background())
	return &downloadSet{removed: removed, markRemoved: markRemoved, byKey: map[any]*download{}}
}

// get calls fetch unless it has succeeded for an equal key, or has just failed. The result is shared, and must not be changed.
func (s *downloadSet) get(ctx context.Context, key any, fetch func(context.Context) (fetched, error)) (fetched, error) {
	last, err := s.begin(key)
	if err != nil {
		return fetched{}, err
	}
	defer s.underWay.Done()
	last.mu.Lock()
	defer last.mu.Unlock()
	if last.succeeded || time.Now().Before(last.retryAt) {
		return last.result, last.err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stop := context.AfterFunc(s.removed, cancel)
	defer stop()
	started := time.Now()
	last.result, last.err = fetch(ctx)
	last.succeeded = last.err == nil
	if ctx.Err() == nil { // that one caller has given up says nothing to the next
		last.retryAt = time.Now().Add(max(minFailureLifetime, time.Since(started)))
	}
	return last.result, last.err
}

func (s *downloadSet) begin(key any) (*download, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isRemoved() {
		return nil, errCacheClosed
	}
	if s.byKey[key] == nil {
		s.byKey[key] = &download{}
	}
	s.underWay.Add(1)
	return s.byKey[key], nil
}

// getFolder is get for what fill writes into an empty folder that only the user can read. It returns the folder's real path.
func (s *downloadSet) getFolder(ctx context.Context, key any, fill func(context.Context, string) error) (string, error) {
	result, err := s.get(ctx, key, func(ctx context.Context) (fetched, error) {
		folder, err := os.MkdirTemp("", "fleetdeck-download-")
		if err != nil {
			return fetched{}, err
		}
		if err := fill(ctx, folder); err != nil {
			return fetched{}, errors.Join(err, os.RemoveAll(folder))
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.folders = append(s.folders, folder)
		return fetched{folder: realpath.Of(folder)}, nil
	})
	return result.folder, err
}

func (s *downloadSet) isRemoved() bool { return s.removed.Err() != nil }

// remove ends the fetches under way, and deletes the folders. It is called by one goroutine at a time.
func (s *downloadSet) remove() {
	s.mu.Lock()
	s.markRemoved()
	s.mu.Unlock()
	s.underWay.Wait()
	for _, folder := range s.folders {
		_ = os.RemoveAll(folder) // what stays is among the temporary files, and no caller could do more
	}
	s.folders = nil
}
