package reconcile

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"slices"
	"sync/atomic"
	"time"

	"fleetdeck/internal/base/distinct"
	"fleetdeck/reconcile/history"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// journal keeps the record of one run on this machine. Only the run's goroutine changes summary, and never while
// members are being written. Their goroutines may read it, and call recordResult.
type journal struct {
	runID string
	// folder is empty if no journal is kept.
	folder history.Journal
	// summary is all that is known of the run, without its changes and results.
	summary history.Run
	// broken is true once a line could not be written.
	broken atomic.Bool
}

func newJournal(folder history.Journal) *journal {
	started := time.Now().UTC()
	id := newRunName(started)
	summary := history.Run{ID: id, Started: started, User: operatorName(), Outcome: string(Unknown)}
	return &journal{runID: id, folder: folder, summary: summary}
}

// operatorName gives "user@host".
func operatorName() string {
	name := os.Getenv("USER")
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname() // it only describes
	return cmp.Or(name, "unknown") + "@" + cmp.Or(host, "unknown")
}

// forRecords returns what the records in the clusters say of the run.
func (j *journal) forRecords() store.Run {
	summary := j.summary
	return store.Run{ID: summary.ID, Started: summary.Started, User: summary.User, Commit: summary.Commit, Undoes: summary.Undoes}
}

// recordApproval comes before any of the approval is written.
func (j *journal) recordApproval(approval Approval) error {
	if len(approval.Changes) == 0 {
		return nil
	}
	summary := &j.summary
	var changes []history.Change
	for _, change := range approval.Changes {
		changes = append(changes, journalChange(change, approval.Allow))
		summary.Members = append(summary.Members, change.Members...)
		if change.Bundle != "" && len(change.operations) > 0 {
			bundle := change.operations[0].result.Target.Bundle
			summary.Bundles = distinct.Append(summary.Bundles, change.Bundle)
			summary.Namespaces = distinct.Append(summary.Namespaces, bundle.RecordNamespace())
		}
	}
	slices.Sort(summary.Bundles)
	slices.Sort(summary.Members)
	summary.Members = slices.Compact(summary.Members)
	summary.Commit = approval.Plan.commit(approval.Changes)
	summary.Undoes = approval.Plan.undoes
	if verb := approval.Plan.verb; verb != "" {
		summary.Workload = &history.Workload{Verb: verb, Object: changes[0].Object}
	}
	entry := *summary
	entry.Changes = changes
	return j.write(entry)
}

// journalChange gives a change as it was shown, with the action that consent makes of it.
func journalChange(change *Change, consent Consent) history.Change {
	recorded := history.Change{
		Action:  string(change.Action),
		Bundle:  change.Bundle,
		Object:  history.Object(change.Ref),
		Members: change.Members,
		Reason:  change.Reason,
	}
	if change.Needs != 0 && change.Needs&^consent == 0 {
		recorded.Action = string(change.Held)
	}
	for _, field := range change.Fields {
		recorded.Fields = append(recorded.Fields, history.Field(field))
	}
	for _, op := range change.operations {
		if op.Scale != nil && op.Action != object.Blocked {
			scaled := history.Scaled{Member: op.member(), UID: string(op.Guard.UID), Protected: op.result.Target.Protected()}
			recorded.Scaled = append(recorded.Scaled, scaled)
		}
	}
	if (recorded.Action == string(Create) || recorded.Action == string(Replace)) && len(change.Members) > 0 {
		if before, after := change.YAML(change.Members[0]); before == "" {
			recorded.Manifest = after
		}
	}
	return recorded
}

// recordResult returns an error only the first time that the journal cannot be written.
func (j *journal) recordResult(result Result) error {
	if j.broken.Load() {
		return nil
	}
	recorded := history.Result{
		Member:  result.Member,
		Action:  string(result.Action),
		Object:  history.Object(result.Ref),
		Outcome: string(result.Outcome),
		Message: result.Message,
	}
	return j.write(history.Run{ID: j.runID, Results: []history.Result{recorded}})
}

// recordEnd does nothing for a run that had no changes.
func (j *journal) recordEnd(progress Progress, aborted bool) error {
	if len(j.summary.Members) == 0 || j.broken.Load() {
		return nil
	}
	progress.Finished = true
	switch {
	case progress.Succeeded():
		j.summary.Outcome = "done"
	case progress.Halted != "":
		j.summary.Outcome = "halted"
	case aborted:
		j.summary.Outcome = "aborted"
	default:
		j.summary.Outcome = "failed"
	}
	for _, problem := range progress.Errors {
		j.summary.Errors = append(j.summary.Errors, problem.String())
	}
	return j.write(j.summary)
}

func (j *journal) write(entry history.Run) error {
	if j.folder == "" {
		return nil
	}
	if err := j.folder.Append(entry); err != nil {
		j.broken.Store(true)
		return fmt.Errorf("the journal cannot be written: %w", err)
	}
	return nil
}
