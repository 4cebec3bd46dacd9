package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"fleetdeck/internal/app/config"
	"fleetdeck/internal/base/async"
	"fleetdeck/reconcile"
	"fleetdeck/reconcile/history"
)

// trimInterval is how often the journal is trimmed while a command lasts. The dashboard may stay open for weeks.
const trimInterval = 10 * time.Minute

// runTimeLayout is how the name of a run starts.
const runTimeLayout = "20060102-150405-"

func journal() history.Journal { return history.Journal(filepath.Join(stateFolder(), "journal")) }

type runFunc func(cmd *cobra.Command, args []string) error

// trimmingJournal wraps a command that can start runs. If it does, the journal is kept within its limit.
// A failure to trim is a warning, and leaves the command's exit status as it is.
func trimmingJournal(stderr *output, run runFunc) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		before := journalModified()
		trim := func() error {
			if journalModified().Equal(before) {
				return nil
			}
			return trimJournal()
		}
		running, stop := context.WithCancel(cmd.Context())
		defer stop()
		go async.Guard(func() {
			for async.Sleep(running, trimInterval) {
				_ = trim() // the last one reports what still fails, when the screen is free
			}
		})
		err := run(cmd, args)
		if trimErr := trim(); trimErr != nil {
			stderr.problems("warning", []reconcile.Problem{{Message: "the journal was not trimmed: " + trimErr.Error()}})
		}
		return err
	}
}

// journalModified returns when a run was last added to the journal or removed. It is zero if there is no journal.
func journalModified() time.Time {
	info, err := os.Stat(string(journal()))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// trimJournal removes nothing while the personal settings are broken, since they may lift the limit.
func trimJournal() error {
	personal, err := config.LoadPersonal(personalSettingsPath())
	if err != nil || personal.JournalLimit == 0 {
		return err
	}
	return journal().Trim(personal.JournalLimit)
}

// noteIfTrimmed says why the journal lacks a run, if that is older than all the ended runs that it has.
func noteIfTrimmed(stderr *output, id string) {
	started, err := time.Parse(runTimeLayout, id[:min(len(id), len(runTimeLayout))])
	if err != nil {
		return
	}
	runs, _ := journal().List() // the command reports a journal that cannot be read
	isListed := slices.ContainsFunc(runs, func(run history.Run) bool { return run.ID == id })
	ended := slices.DeleteFunc(runs, func(run history.Run) bool { return run.Outcome == string(reconcile.Unknown) })
	if isListed || len(ended) == 0 {
		return
	}
	oldest := slices.MinFunc(ended, func(a, b history.Run) int { return a.Started.Compare(b.Started) })
	if oldest.Started.Before(started) {
		return
	}
	const note = "this machine's journal goes back only to run %s\n" +
		"An older run is another machine's, or was dropped at the journal's size limit, with its diffs and any scale's undo.\n" +
		"journalLimit in %s changes the limit."
	stderr.problems("note", []reconcile.Problem{{Message: fmt.Sprintf(note, oldest.ID, personalSettingsPath())}})
}
