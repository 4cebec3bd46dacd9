package manifest

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"fleetdeck/internal/base/filewatch"
	"fleetdeck/internal/base/realpath"
	"fleetdeck/internal/base/textfile"
	"fleetdeck/internal/k8s/helm"
)

// reportChartFiles calls onRead for each file and folder of a local chart, since Helm does not say what it reads.
// It follows links, as Helm does.
func reportChartFiles(root string, onRead func(string)) (filewatch.Stamps, error) {
	stamps := filewatch.Stamps{}
	onRead(root)
	var visit func(path string) error
	visit = func(path string) error {
		if _, isVisited := stamps[path]; isVisited {
			return nil
		}
		onRead(path)
		stamps.Add(path)
		if resolved := realpath.Of(path); resolved != path {
			return visit(resolved)
		}
		info, err := os.Stat(path)
		var entries []os.DirEntry
		if err == nil && info.IsDir() {
			entries, err = os.ReadDir(path)
		}
		if err != nil {
			return fmt.Errorf("chart %s: %w", path, textfile.Cause(err))
		}
		for _, entry := range entries {
			if textfile.Clutter(entry.Name()) {
				continue
			}
			if err := visit(filepath.Join(path, entry.Name())); err != nil {
				return err
			}
		}
		return nil
	}
	return stamps, visit(realpath.Of(root))
}

// loadedCharts keeps one copy of each chart for all the values that it gets. Its methods are safe from many goroutines.
type loadedCharts struct {
	mu     sync.Mutex
	byPath map[string]*loadedChart
}

type loadedChart struct {
	stamps filewatch.Stamps
	files  func() (*helm.Files, error)
}

// load reads a chart unless its files are as they were the last time. stamps are nil for one that never changes.
func (l *loadedCharts) load(path string, stamps filewatch.Stamps) (*helm.Files, error) {
	path = realpath.Of(path)
	l.mu.Lock()
	known := l.byPath[path]
	if known == nil || known.stamps.Changed() {
		known = &loadedChart{stamps: stamps, files: sync.OnceValues(func() (*helm.Files, error) { return helm.LoadFiles(path) })}
		if l.byPath == nil {
			l.byPath = map[string]*loadedChart{}
		}
		l.byPath[path] = known
	}
	l.mu.Unlock()
	return known.files()
}

func (l *loadedCharts) forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.byPath = nil
}
