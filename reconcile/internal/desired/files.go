package desired

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/base/filewatch"
	"fleetdeck/internal/base/textfile"
	"fleetdeck/internal/base/variables"
	"fleetdeck/internal/base/yamldoc"
)

// fileLog keeps what one Renderer has seen of the disk, so that all its members get the same answers.
// Its methods are safe from many goroutines.
type fileLog struct {
	// onLookedUp is called when a path has been stamped outside a render.
	onLookedUp func()

	mu     sync.Mutex
	stamps filewatch.Stamps
	// answers has a *pathFacts for each path that has been asked about.
	answers sync.Map
}

// pathFacts are found out on first use.
type pathFacts struct {
	exists    func() bool
	variables func() []string
}

func newFileLog(onLookedUp func()) *fileLog {
	return &fileLog{onLookedUp: onLookedUp, stamps: filewatch.Stamps{}}
}

// add stamps a path that is about to be read.
func (l *fileLog) add(path string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stamps.Add(path)
}

func (l *fileLog) all() filewatch.Stamps {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.stamps)
}

func (l *fileLog) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.stamps)
}

// anyChanged reports whether one of some paths differs from its stamp.
func (l *fileLog) anyChanged(paths []string) bool {
	chosen := filewatch.Stamps{}
	l.mu.Lock()
	for _, path := range paths {
		chosen[path] = l.stamps[path]
	}
	l.mu.Unlock()
	return chosen.Changed()
}

// exists is false only for a path that is known to be missing. A broken link, or a path
// in a folder that cannot be searched, must be an error and not a reason to take the next path.
func (l *fileLog) exists(path string) bool { return l.factsOf(path).exists() }

// hasVariable is false for a path that exists as it is written, whatever is in its name.
func (l *fileLog) hasVariable(path string) bool { return variables.MayBeIn(path) && !l.exists(path) }

// variablesIn names those that some values files or patch files refer to.
func (l *fileLog) variablesIn(paths []string) []string {
	var names []string
	for _, path := range paths {
		names = distinct.Append(names, l.factsOf(path).variables()...)
	}
	return names
}

func (l *fileLog) factsOf(path string) *pathFacts {
	if known, isKnown := l.answers.Load(path); isKnown {
		return known.(*pathFacts)
	}
	l.add(path)
	l.onLookedUp()
	facts, _ := l.answers.LoadOrStore(path, &pathFacts{
		exists:    sync.OnceValue(func() bool { return mayExist(path) }),
		variables: sync.OnceValue(func() []string { return variablesInFile(path) }),
	})
	return facts.(*pathFacts)
}

func mayExist(path string) bool {
	if _, err := os.Lstat(path); !isMissing(err) {
		return true
	}
	for above := filepath.Dir(path); above != filepath.Dir(above); above = filepath.Dir(above) {
		if _, err := os.Lstat(above); !isMissing(err) {
			_, brokenLink := os.Stat(above)
			return brokenLink != nil
		}
	}
	return false
}

func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// variablesInFile needs no key for an encrypted file, since what is encrypted is not substituted.
func variablesInFile(path string) []string {
	text, _ := textfile.Read(path) // the render reports a file that cannot be read
	var names []string
	for document := range yamldoc.Parse(path, text) {
		content, _ := document.Value.(map[string]any)
		names = append(names, variables.NewTemplate(content, variables.Rules{}).Names()...)
	}
	return names
}
