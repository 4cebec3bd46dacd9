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

	// Only the user may read the journal.
	folderMode = 0o700
	fileMode   = 0o600

	outcomeUnknown = "unknown"
)

// Journal is the path of the folder that holds a file for each run.
type Journal string

// line is one line of a run's file. It has a version and one of the other parts, so that it can be read alone.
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

// Append adds run.Changes and run.Results to the record of run.ID. If run.Started is set, the
// other fields of run replace those recorded before, and the file is synced to disk. If that fails, none of it is recorded.
func (j Journal) Append(run Run) error {
	path, err := j.path(run.ID)
	if err != nil {
		return err
	}
	if hasHeader(run) {
		if err := os.MkdirAll(string(j), folderMode); err != nil {
			return err
		}
	}
	text, err := encodeLines(run)
	if err != nil {
		return err
	}
	return appendWhole(path, text, hasHeader(run))
}

// appendWhole adds all of text to a file, or none of it. On a full disk it leaves no half line, and no empty file.
func appendWhole(path string, text []byte, durable bool) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, fileMode)
	if err != nil {
		return err
	}
	before, err := file.Stat()
	if err != nil {
		return errors.Join(err, file.Close())
	}
	_, err = file.Write(text)
	if err == nil && durable {
		err = file.Sync()
	}
	err = errors.Join(err, file.Close())
	// Reading copes with what is left if these fail too.
	switch {
	case err != nil && before.Size() == 0:
		_ = os.Remove(path)
	case err != nil:
		_ = os.Truncate(path, before.Size())
	}
	return err
}

// hasHeader reports whether a run describes itself, and is not only changes and results to add.
func hasHeader(run Run) bool { return !run.Started.IsZero() }

func encodeLines(run Run) ([]byte, error) {
	var lines []line
	if hasHeader(run) {
		header := run
		header.Changes = nil
		header.Results = nil
		lines = append(lines, line{Version: formatVersion, Run: &header})
	}
	for i := range run.Changes {
		lines = append(lines, line{Version: formatVersion, Change: &run.Changes[i]})
	}
	for i := range run.Results {
		lines = append(lines, line{Version: formatVersion, Result: &run.Results[i]})
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	for _, l := range lines {
		if err := encoder.Encode(l); err != nil {
			return nil, err
		}
	}
	return text.Bytes(), nil
}

// Read returns one run with its changes and results. For a run that the journal lacks, the error is fs.ErrNotExist.
func (j Journal) Read(id string) (Run, error) { return j.read(id, true) }

func (j Journal) read(id string, withDetails bool) (Run, error) {
	path, err := j.path(id)
	if err != nil {
		return Run{}, err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return Run{}, err
	}
	var run Run
	var changes []Change
	var results []Result
	for content := range bytes.Lines(text) {
		if !withDetails && isDetail(content) {
			continue
		}
		var l line
		err := json.Unmarshal(content, &l)
		switch {
		case l.Version > formatVersion:
			return Run{}, fmt.Errorf(
				"%s has format version %d and was written by a newer fleetdeck; upgrade this one", path, l.Version)
		case err != nil: // a line that a crash cut short
		case l.Run != nil:
			run = *l.Run
		case l.Change != nil:
			changes = append(changes, *l.Change)
		case l.Result != nil:
			results = append(results, *l.Result)
		}
	}
	if !hasHeader(run) { // a crash or a full disk cut the first line short, so the run never began
		return Run{}, fmt.Errorf("%s records no run: %w", path, fs.ErrNotExist)
	}
	run.Changes = changes
	run.Results = finalResults(changes, results)
	if !withDetails {
		run.Errors = nil
	}
	return run, nil
}

// isDetail recognises the line of a change or a result without the cost of decoding it.
func isDetail(content []byte) bool {
	return bytes.HasPrefix(content, []byte(`{"version":1,"change":`)) ||
		bytes.HasPrefix(content, []byte(`{"version":1,"result":`))
}

// finalResults gives each change on each member one result, sorted by member: the last one recorded, or else unknown.
func finalResults(changes []Change, results []Result) []Result {
	type target struct {
		member string
		object Object
	}
	recorded := map[target][]Result{}
	for _, result := range results {
		key := target{member: result.Member, object: result.Object}
		recorded[key] = append(recorded[key], result)
	}
	// One object may have several changes. Going backwards pairs the last of them with the last result.
	var final []Result
	for _, change := range slices.Backward(changes) {
		for _, member := range change.Members {
			result := Result{
				Member: member, Action: change.Action, Object: change.Object,
				Outcome: outcomeUnknown, Message: "no outcome was recorded",
			}
			key := target{member: member, object: change.Object}
			if last := len(recorded[key]) - 1; last >= 0 {
				result = recorded[key][last]
				recorded[key] = recorded[key][:last]
			}
			final = append(final, result)
		}
	}
	slices.Reverse(final)
	slices.SortStableFunc(final, func(a, b Result) int { return strings.Compare(a.Member, b.Member) })
	return final
}

// List returns the runs that can be read, without their details, and the errors of those that cannot.
func (j Journal) List() ([]Run, error) {
	entries, err := os.ReadDir(string(j))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	faults := []error{err}
	var runs []Run
	for _, entry := range entries {
		id, isRun := strings.CutSuffix(entry.Name(), extension)
		if !isRun {
			continue
		}
		run, err := j.read(id, false)
		if err == nil {
			runs = append(runs, run)
		} else if !errors.Is(err, fs.ErrNotExist) {
			faults = append(faults, err)
		}
	}
	return runs, errors.Join(faults...)
}

// Trim removes the oldest runs, so that those which stay fit in limit bytes. An Engine never calls it.
// It is safe while other processes write or trim the journal, and goes on past a file that it cannot remove.
//
// Whatever the limit, it keeps the run that started last, the one that ended last, each run without a recorded end,
// which may be under way, and every file that is not the record of a run in a format that this release reads.
func (j Journal) Trim(limit int64) error {
	files, err := listRunFiles(string(j))
	excess := beyondLimit(files, limit)
	if err != nil || len(excess) == 0 {
		return err
	}
	startedLast := j.firstEnded(files)
	endedLast := j.firstEnded(slices.SortedStableFunc(slices.Values(files), lastModifiedFirst))
	var faults []error
	for _, file := range slices.Backward(excess) {
		if file.id == startedLast || file.id == endedLast || !j.hasEnded(file.id) {
			continue
		}
		if err := os.Remove(filepath.Join(string(j), file.id+extension)); !errors.Is(err, fs.ErrNotExist) {
			faults = append(faults, err)
		}
	}
	return errors.Join(faults...)
}

// firstEnded returns the ID of the first of some files whose run has ended, or "" if there is none.
func (j Journal) firstEnded(files []runFile) string {
	for _, file := range files {
		if j.hasEnded(file.id) {
			return file.id
		}
	}
	return ""
}

// hasEnded reports whether a file is the record of the run that it is named for, and nothing more will be added to it.
func (j Journal) hasEnded(id string) bool {
	run, err := j.read(id, false)
	return err == nil && run.ID == id && run.Outcome != "" && run.Outcome != outcomeUnknown
}
