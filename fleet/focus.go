package fleet

import "sync"

// focus counts, by the name of a member, the calls of Fleet.Focus that hold it. It is safe from many goroutines.
type focus struct {
	mu    sync.Mutex
	holds map[string]int
}

// add returns the names that were not in focus before.
func (f *focus) add(names []string) (added []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, name := range names {
		f.holds[name]++
		if f.holds[name] == 1 {
			added = append(added, name)
		}
	}
	return added
}

func (f *focus) remove(names []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, name := range names {
		f.holds[name]--
		if f.holds[name] == 0 {
			delete(f.holds, name)
		}
	}
}

func (f *focus) has(name string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.holds[name] > 0
}

func (f *focus) size() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.holds)
}
