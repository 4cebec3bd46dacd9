package history_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile/history"
)

// runSize is a little more than the size of a file that record writes.
const runSize = 11_000

// runOfDay names a run that started on a day of January.
func runOfDay(day int) string { return fmt.Sprintf("202701%02d-120000-abcd", day) }

func noon(day int) time.Time { return time.Date(2027, time.January, day, 12, 0, 0, 0, time.UTC) }

// record writes a run as the engine does, and dates its file to the day of its end.
func record(t *testing.T, journal history.Journal, day, endDay int, outcome string) {
	t.Helper()
	run := history.Run{ID: runOfDay(day), Started: noon(day), Outcome: "unknown"}
	run.Changes = []history.Change{{Manifest: strings.Repeat("x", 10_000)}}
	Check(t, journal.Append(run))
	if outcome != "unknown" {
		Check(t, journal.Append(history.Run{ID: run.ID, Started: run.Started, Outcome: outcome}))
	}
	Check(t, os.Chtimes(filepath.Join(string(journal), run.ID+".jsonl"), noon(endDay), noon(endDay)))
}

func daysOf(t *testing.T, journal history.Journal) []int {
	t.Helper()
	runs, err := journal.List()
	Check(t, err)
	var days []int
	for _, run := range runs {
		days = append(days, run.Started.Day())
	}
	return days
}

func TestTrimRemovesTheOldestRunsThatHaveEnded(t *testing.T) {
	for name, test := range map[string]struct {
		outcomes string // of the runs of the days from 1 on
		endDays  map[int]int
		limit    int64
		want     string
	}{
		"all fit":                   {outcomes: "done done done", limit: 3 * runSize, want: "[1 2 3]"},
		"of any outcome":            {outcomes: "done failed halted aborted done done", limit: 2 * runSize, want: "[5 6]"},
		"the newest is too large":   {outcomes: "done done", limit: 1, want: "[2]"},
		"an old one is under way":   {outcomes: "unknown done done done", limit: 2 * runSize, want: "[1 3 4]"},
		"the newest is under way":   {outcomes: "done done unknown", limit: 1, want: "[2 3]"},
		"an old one has just ended": {outcomes: "done done done", endDays: map[int]int{1: 9}, limit: 1, want: "[1 3]"},
	} {
		t.Run(name, func(t *testing.T) {
			journal := history.Journal(t.TempDir())
			for i, outcome := range strings.Fields(test.outcomes) {
				record(t, journal, i+1, max(i+1, test.endDays[i+1]), outcome)
			}
			Check(t, journal.Trim(test.limit))
			Check(t, Equal(daysOf(t, journal), test.want))
		})
	}
}

func TestTrimRemovesNothingButItsOwnRecords(t *testing.T) {
	folder := t.TempDir()
	journal := history.Journal(folder)
	record(t, journal, 20, 20, "done")
	record(t, journal, 21, 21, "done")
	ended := func(version int, id string) string {
		return fmt.Sprintf(`{"version":%d,"run":{"run":%q,"started":"2027-01-01T12:00:00Z","outcome":"done"}}`+"\n", version, id)
	}
	foreign := map[string]string{
		"notes.txt":                     "mine",
		"incident.jsonl":                ended(1, "incident"),
		runOfDay(1) + ".jsonl":          ended(2, runOfDay(1)),
		runOfDay(2) + ".jsonl":          ended(1, runOfDay(2)) + `{"version":2,"result":{}}` + "\n",
		runOfDay(3) + ".jsonl":          ended(1, runOfDay(20)),
		runOfDay(4) + ".jsonl":          "not JSON",
		runOfDay(5) + ".jsonl":          "",
		runOfDay(6) + ".jsonl.bak":      ended(1, runOfDay(6)),
		runOfDay(7) + ".jsonl/in.jsonl": ended(1, runOfDay(7)),
	}
	for name, content := range foreign {
		path := Write(t, filepath.Join(folder, name), content)
		Check(t, os.Chtimes(path, noon(1), noon(1)))
	}
	link := runOfDay(8) + ".jsonl"
	foreign[link] = ended(1, runOfDay(8))
	Check(t, os.Symlink(Write(t, filepath.Join(t.TempDir(), "archived"), foreign[link]), filepath.Join(folder, link)))

	Check(t, journal.Trim(1))
	for name, content := range foreign {
		kept, err := os.ReadFile(filepath.Join(folder, name))
		Check(t, err)
		Check(t, Equal(string(kept), content))
	}
	_, err := journal.Read(runOfDay(20))
	Check(t, Equal(os.IsNotExist(err), "true"))
}

func TestSeveralTrimAtOnceWhileARunIsWritten(t *testing.T) {
	journal := history.Journal(t.TempDir())
	record(t, journal, 1, 1, "unknown")
	for day := 2; day <= 28; day++ {
		record(t, journal, day, day, "done")
	}
	const writers = 8
	var running sync.WaitGroup
	for range writers {
		running.Go(func() {
			change := history.Change{Members: []string{"eu"}}
			if err := journal.Append(history.Run{ID: runOfDay(1), Changes: []history.Change{change}}); err != nil {
				t.Error(err)
			}
			if err := journal.Trim(3 * runSize); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
	Check(t, Equal(daysOf(t, journal), "[1 26 27 28]"))
	underWay, err := journal.Read(runOfDay(1))
	Check(t, err)
	Check(t, Equal(len(underWay.Changes), fmt.Sprint(1+writers)))
}

func TestTrimOfAJournalThatDoesNotExistDoesNothing(t *testing.T) {
	Check(t, history.Journal(filepath.Join(t.TempDir(), "absent")).Trim(1))
}
