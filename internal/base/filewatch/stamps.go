package filewatch

import (
	"os"
	"strings"

	"fleetdeck/internal/base/textfile"
)

// Stamps remembers how paths looked just before they were read.
type Stamps map[string]stamp

type stamp struct {
	info    os.FileInfo // nil for a missing path
	folder  bool
	entries string
}

// Add stamps a path, which need not exist. Call it before reading the path.
func (s Stamps) Add(path string) {
	if _, known := s[path]; !known {
		s[path] = take(path)
	}
}

// Merge adds the stamps of another reading. Of two that differ for one path, it keeps the one that is out of date.
func (s Stamps) Merge(other Stamps) {
	for path, theirs := range other {
		if ours, known := s[path]; !known || !ours.same(theirs) && ours.same(take(path)) {
			s[path] = theirs
		}
	}
}

// Changed reports whether any path would now read differently.
func (s Stamps) Changed() bool {
	for path, old := range s {
		if !old.same(take(path)) {
			return true
		}
	}
	return false
}

func take(path string) stamp {
	info, err := os.Stat(path)
	if err != nil {
		return stamp{}
	}
	if !info.IsDir() {
		return stamp{info: info}
	}
	entries, _ := os.ReadDir(path) // whoever reads the folder reports the error
	var names []string
	for _, entry := range entries {
		if !textfile.Clutter(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return stamp{info: info, folder: true, entries: strings.Join(names, "/")}
}

func (a stamp) same(b stamp) bool {
	switch {
	case a.info == nil || b.info == nil:
		return a.info == b.info
	case a.info.Mode() != b.info.Mode():
		return false
	case a.folder:
		return a.entries == b.entries
	case !a.info.Mode().IsRegular(): // a pipe cannot be read twice
		return true
	}
	return os.SameFile(a.info, b.info) && a.info.Size() == b.info.Size() && a.info.ModTime().Equal(b.info.ModTime())
}
