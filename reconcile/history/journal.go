package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	formatVersion = 1
	extension     = ".jsonl"
)

// Journal is a folder.
type Journal string

// line has a version and one of the other parts, so that each line stands alone.
type line struct {
	Version int     `json:"version"`
	Run     *Run    `json:"run,omitempty"`
	Change  *Change `json:"change,omitempty"`
	Result  *Result `json:"result,omitempty"`
}

func (j Journal) path(id string) (string, error) {
	if id == "" || !filepath.IsLocal(id) || filepath.Base(id) != id {
		return "", fmt.Errorf("%q is not the name of a run", id)
	}
	return filepath.Join(string(j), id+extension), nil
}

// Append adds to the record of run.ID: its Changes and Results and, unless it has
// no Started, the rest in place of what was there. Only then is it forced to disk.
func (j Journal) Append(run Run) error {
	path, err := j.path(run.ID)
	if err != nil {
		return err
	}
	var lines []line
	if head := run; !run.Started.IsZero() {
		head.Changes, head.Results = nil, nil
		lines = append(lines, line{Run: &head})
		if err := os.MkdirAll(string(j), 0o700); err != nil {
			return err
		}
	}
	for i := range run.Changes {
		lines = append(lines, line{Change: &run.Changes[i]})
	}
	for i := range run.Results {
		lines = append(lines, line{Result: &run.Results[i]})
	}
	var text bytes.Buffer
	for _, l := range lines {
		l.Version = formatVersion
		if err := json.NewEncoder(&text).Encode(l); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.Write(text.Bytes()); err == nil && !run.Started.IsZero() {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// Read returns one run whole. For one that it does not hold, the error is fs.ErrNotExist.
func (j Journal) Read(id string) (Run, error) { return j.read(id, true) }

func (j Journal) read(id string, whole bool) (Run, error) {
	path, err := j.path(id)
	if err != nil {
		return Run{}, err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return Run{}, err
	}
	run := Run{ID: id, Outcome: "unknown"}
	var changes []Change
	var results []Result
	for content := range bytes.Lines(text) {
		if !whole && (bytes.HasPrefix(content, []byte(`{"version":1,"change":`)) || bytes.HasPrefix(content, []byte(`{"version":1,"result":`))) {
			continue
		}
		var l line
		switch err := json.Unmarshal(content, &l); {
		case l.Version > formatVersion:
			return Run{}, fmt.Errorf("%s has format version %d and was written by a newer fleetdeck; upgrade this one", path, l.Version)
		case err != nil: // torn by a crash
		case l.Run != nil:
			run = *l.Run
		case l.Change != nil:
			changes = append(changes, *l.Change)
		case l.Result != nil:
			results = append(results, *l.Result)
		}
	}
	if run.Changes, run.Results = changes, complete(changes, results); !whole {
		run.Errors = nil
	}
	return run, nil
}

// complete gives each change on each member one result: its last, or else unknown.
func complete(changes []Change, results []Result) []Result {
	type slot struct {
		member string
		Object
	}
	recorded := map[slot][]Result{}
	for _, result := range results {
		at := slot{result.Member, result.Object}
		recorded[at] = append(recorded[at], result)
	}
	var all []Result
	for _, change := range slices.Backward(changes) {
		for _, member := range change.Members {
			at, result := slot{member, change.Object}, Result{member, change.Action, change.Object, "unknown", "no outcome was recorded"}
			if last := len(recorded[at]) - 1; last >= 0 {
				result, recorded[at] = recorded[at][last], recorded[at][:last]
			}
			all = append(all, result)
		}
	}
	slices.Reverse(all)
	slices.SortStableFunc(all, func(a, b Result) int { return strings.Compare(a.Member, b.Member) })
	return all
}

// List returns the runs that can be read, and the errors of those that cannot.
func (j Journal) List() ([]Run, error) {
	entries, err := os.ReadDir(string(j))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var runs []Run
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), extension); ok {
			run, fault := j.read(id, false)
			if err = errors.Join(err, fault); fault == nil {
				runs = append(runs, run)
			}
		}
	}
	return runs, err
}
