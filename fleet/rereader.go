package fleet

import "sync"

// fileRereader reads kubeconfigs, and the files that they name, again on demand. It serves a fleet
// that does not follow them, and a live one in the moment before it notices. It is safe from many goroutines.
type fileRereader struct {
	mu     sync.Mutex
	source fileSource
}

// settingsOf returns what the files say of a candidate now, or nil if they no longer have it.
func (r *fileRereader) settingsOf(old *candidate) *settings {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.source.stamps.Changed() {
		r.source.current, r.source.lastGood = r.source.read()
	}
	for _, c := range r.source.current.candidates {
		if c.source == old.source && c.context == old.context {
			return c.settings
		}
	}
	return nil
}
