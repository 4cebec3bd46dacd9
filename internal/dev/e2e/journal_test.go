package e2e_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile/history"
)

const personalSettings = ".config/fleetdeck/config.yaml"

// recordLargeRun adds to the operator's journal a run of 1 MiB that has started and ended just now.
func recordLargeRun(o *operator) string {
	started := time.Now().UTC()
	run := history.Run{ID: started.Format("20060102-150405-") + "huge", Started: started, Outcome: "done"}
	run.Changes = []history.Change{{Manifest: strings.Repeat("x", 1<<20)}}
	Check(o.t, history.Journal(filepath.Join(o.home, ".local", "state", "fleetdeck", "journal")).Append(run))
	return run.ID
}

func TestTheJournalIsTrimmedAfterARunAndSaysWhatHasGone(t *testing.T) {
	o := newOperator(t, "eu")
	shop := Unique()
	namespace := "-n=" + string(o.Space)
	scaleTo := func(replicas string) result {
		return o.run(0, "scale", "deploy/web", namespace, "--replicas", replicas, "--all", "--yes")
	}
	o.save(shop+"/web.yaml", Deployment("web", "web:1"))
	applied := runName.FindString(o.run(0, o.namedBundleArgs(shop, "apply", "--yes")...).stdout)
	large := recordLargeRun(o)

	o.save(personalSettings, "journalLimit: unlimited")
	scaled := runName.FindString(scaleTo("3").stdout)
	o.save(personalSettings, "journalLimit: 1MB")
	scaleTo("4").complains("warning: the journal was not trimmed", "config.yaml:1", "journalLimit must be")
	o.save(personalSettings, "journalLimit: 1Mi")
	o.run(2, "undo", "absent")
	o.run(0, "history", "--local").prints(applied, large, scaled)

	scaleTo("5")
	gone := "note: this machine's journal goes back only to run " + scaled
	o.run(2, "history", "--local", large).complains(gone, "journalLimit", "no run "+large+" is in this machine's journal")
	o.run(2, "undo", large).complains(gone)
	o.run(0, "history", applied).prints("create Deployment").complains(gone)
	o.run(0, "undo", applied, "--yes", "--state-namespace", string(o.Space)).prints("delete Deployment", "1 done")
}

func TestTheDashboardTrimsTheJournalToo(t *testing.T) {
	o := newOperator(t, "eu")
	large := recordLargeRun(o)
	o.save(personalSettings, "journalLimit: 1Mi").save("site.yaml", ConfigMap("site", "1"))
	o.dashboard("-f", "site.yaml").Press("3").WaitFor("ConfigMap", "1 of 1").Press("A").Confirm().WaitFor("1 done").Quit()
	o.run(2, "history", "--local", large).complains("goes back only to run")
}
