package filewatch

import (
	"os"
	"strings"

	"fleetdeck/internal/base/textfile"
)

// Stamps remembers how paths looked just before they were read.
type Stamps map[string]stamp

// stamp is what tells whether one path has changed, without reading its content.
type stamp struct {
	info     os.FileInfo // nil for a missing path
	isFolder bool
	entries  string // the names in a folder, joined
}

// Add stamps a path, which need not exist. Call it before reading the path.
func (s Stamps) Add(path string) {
	if _, known := s[path]; !known {
		s[path] = newStamp(path)
	}
}

// Merge adds the stamps of another reading. Of two that differ for one path, it keeps the one that is out of date.
func (s Stamps) Merge(other Stamps) {
	for path, theirs := range other {
		ours, known := s[path]
		onlyTheirsIsOutdated := known && !ours.same(theirs) && ours.same(newStamp(path))
		if !known || onlyTheirsIsOutdated {
			s[path] = theirs
		}
	}
}

// Changed reports whether any path differs from its stamp.
func (s Stamps) Changed() bool {
	for path, old := range s {
		if !old.same(newStamp(path)) {
			return true
		}
	}
	return false
}

func newStamp(path string) stamp {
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
	return stamp{info: info, isFolder: true, entries: strings.Join(names, "/")}
}

func (s stamp) same(other stamp) bool {
	switch {
	case s.info == nil || other.info == nil:
		return s.info == other.info
	case s.info.Mode() != other.info.Mode():
		return false
	case s.isFolder:
		return s.entries == other.entries
	case !s.info.Mode().IsRegular(): // a pipe cannot be read twice
		return true
	}
	return os.SameFile(s.info, other.info) && s.info.Size() == other.info.Size() && s.info.ModTime().Equal(other.info.ModTime())
}
