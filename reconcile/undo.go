package reconcile

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/history"
	"fleetdeck/reconcile/internal/apply"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// undoPlanner gathers the plan that reverses one run.
type undoPlanner struct {
	run   string
	trust revisionTrust
	// mayBeWritten has an entry for each member with results in the journal, which is true if the run may have written there.
	// surelyWritten is true if it certainly has, so that the member must have had a revision.
	mayBeWritten, surelyWritten map[string]bool
	// writtenBundles has, by member, the named bundles that must have had a revision there.
	writtenBundles map[string][]string

	mu    sync.Mutex
	found []*memberRevisions
	plan  *Plan
	// named are the run's members, according to its revisions.
	named map[string]bool
}

// memberRevisions is what one cluster holds of a run.
type memberRevisions struct {
	member    *fleet.Member
	aliases   []*fleet.Member
	revisions []*store.Revision
	err       error
}

func planUndo(ctx context.Context, env *environment, run string, namespaces []string) (*Plan, error) {
	if err := checkRunID(run); err != nil {
		return nil, err
	}
	journalled, isJournalled := findInJournal(env.options.Journal, run)
	if journalled.Workload != nil {
		return planWorkloadUndo(ctx, env, journalled)
	}
	plan := newPlan()
	plan.Settled = true
	plan.undoes = run
	plan.fixedCommit = new("")
	u := &undoPlanner{
		run:            run,
		trust:          revisionTrust{given: namespaces, configured: env.options.StateNamespaces},
		mayBeWritten:   map[string]bool{},
		surelyWritten:  map[string]bool{},
		writtenBundles: writtenBundlesOf(journalled),
		plan:           plan,
		named:          map[string]bool{},
	}
	if isJournalled {
		if err := u.learnFrom(journalled); err != nil {
			return nil, err
		}
	}
	snapshot, err := env.eachCluster(ctx, func(member *fleet.Member, aliases []*fleet.Member) {
		u.readRevisions(ctx, member, aliases)
	})
	if err != nil {
		return nil, err
	}
	if err := u.dropUntrusted(); err != nil {
		return nil, err
	}
	options := diff.Options{Thorough: true, MaxDeletes: env.options.MaxDeletes}
	async.Each(u.found, env.options.Concurrency, func(found *memberRevisions) { u.planMember(ctx, found, options) })
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	plan.Errors = append(plan.Errors, sourceProblems(snapshot)...)
	for _, member := range snapshot.Members {
		if member.State != fleet.Ready && u.mayHaveReached(member.Name) {
			plan.Errors = append(plan.Errors, notReadyProblem(member))
		}
	}
	if len(plan.results) > 0 || len(plan.Errors) > 0 {
		return plan.finish(env.options.Allow), nil
	}
	if len(plan.Notices) > 0 {
		return nil, fmt.Errorf("run %s: %s", run, sortProblems(plan.Notices)[0])
	}
	return nil, fmt.Errorf("no cluster holds a revision of run %s: it wrote nothing there, or is older than the last %d; %s",
		run, store.RevisionsKept, "`fleetdeck history` lists runs")
}

// findInJournal looks a run up in the local journal, which lacks the runs of other machines.
func findInJournal(folder history.Journal, id string) (run history.Run, isFound bool) {
	if folder == "" {
		return run, false
	}
	run, err := folder.Read(id)
	return run, err == nil
}

// learnFrom takes the run's bundles, state namespaces and results from its journal entry.
func (u *undoPlanner) learnFrom(run history.Run) error {
	if len(run.Bundles) == 0 {
		return fmt.Errorf("run %s had no named bundle, so nothing was kept to undo it with; "+
			"--name turns that on for later runs", u.run)
	}
	u.trust.journalledBundles = run.Bundles
	u.trust.journalledNamespaces = run.Namespaces
	for _, result := range run.Results {
		u.mayBeWritten[result.Member] = u.mayBeWritten[result.Member] || object.Outcome(result.Outcome).MayHaveWritten()
		u.surelyWritten[result.Member] = u.surelyWritten[result.Member] || surelyChanged(result)
	}
	return nil
}

// writtenBundlesOf returns, by member, the named bundles of which a run has certainly changed something.
func writtenBundlesOf(run history.Run) map[string][]string {
	type write struct {
		member, action string
		object         history.Object
	}
	isSure := map[write]bool{}
	for _, result := range run.Results {
		isSure[write{member: result.Member, action: result.Action, object: result.Object}] = surelyChanged(result)
	}
	written := map[string][]string{}
	for _, change := range run.Changes {
		for _, member := range change.Members {
			if change.Bundle != "" && isSure[write{member: member, action: change.Action, object: change.Object}] {
				written[member] = distinct.Append(written[member], change.Bundle)
			}
		}
	}
	return written
}

// surelyChanged reports whether a result proves that the run wrote a revision. A delete that a finalizer holds up does
// not, since an earlier run may have sent it. Nor does a new Namespace or CRD, since revisions omit those of
// createNamespace and of a chart's crds folder.
func surelyChanged(result history.Result) bool {
	isHeldUp := result.Action == string(Delete) && result.Message != ""
	isDefinition := result.Kind == object.NamespaceKind.Kind || result.Kind == object.CRDKind.Kind
	mayBeUnowned := result.Action == string(Create) && isDefinition
	return result.Outcome == string(Done) && result.Message != apply.AlreadyAsPlanned && !isHeldUp && !mayBeUnowned
}

// mayHaveReached reports whether the run may have written to a member, according to the journal or else the revisions.
// Without either, it is true for every member.
func (u *undoPlanner) mayHaveReached(member string) bool {
	if len(u.mayBeWritten) > 0 {
		return u.mayBeWritten[member]
	}
	return len(u.named) == 0 || u.named[member]
}

func (u *undoPlanner) readRevisions(ctx context.Context, member *fleet.Member, aliases []*fleet.Member) {
	revisions, err := store.ReadRevisions(ctx, kube.Client{Transport: member}, u.trust.namespaces(), u.run)
	u.mu.Lock()
	defer u.mu.Unlock()
	u.found = append(u.found, &memberRevisions{member: member, aliases: aliases, revisions: revisions, err: err})
}

// dropUntrusted leaves out, with a notice, each revision that is not in its bundle's state namespace.
func (u *undoPlanner) dropUntrusted() error {
	var locations []store.Location
	for _, found := range u.found {
		for _, revision := range found.revisions {
			locations = distinct.Append(locations, revision.Location)
		}
	}
	trusted, err := u.trust.choose(locations)
	if err != nil {
		return fmt.Errorf("run %s: %w", u.run, err)
	}
	for _, found := range u.found {
		var kept []*store.Revision
		for _, revision := range found.revisions {
			if slices.Contains(trusted, revision.Location) {
				kept = append(kept, revision)
				continue
			}
			const unused = "the revision of bundle %s in namespace %s is not used, " +
				"since that is not the bundle's state namespace; " +
				"if it is, undo again with --state-namespace %[2]s"
			u.plan.addNotice(found.member.Name, fmt.Sprintf(unused, revision.Location.Bundle, revision.Location.Namespace))
		}
		found.revisions = kept
	}
	return nil
}

func (u *undoPlanner) planMember(ctx context.Context, found *memberRevisions, options diff.Options) {
	name := found.member.Name
	results := diff.Plan(ctx, undoTargets(ctx, found.member, found.aliases, found.revisions), options)
	later, laterErr := laterRuns(ctx, kube.Client{Transport: found.member}, found.revisions)
	for i, result := range results {
		results[i] = explainUndo(result, later)
	}

	u.mu.Lock()
	defer u.mu.Unlock()
	plan := u.plan
	plan.Errors = append(plan.Errors, problemsOf(name, found.err)...)
	if laterErr != nil {
		plan.addNotice(name, "what later runs have touched is not fully known: "+laterErr.Error())
	}
	wasWritten := slices.ContainsFunc(found.aliases, func(alias *fleet.Member) bool { return u.surelyWritten[alias.Name] })
	if len(results) > 0 {
		plan.addResults(name, results, Standing{})
		plan.Errors = append(plan.Errors, u.lostRevisions(found)...)
	} else if found.err == nil && wasWritten {
		message := fmt.Sprintf("holds no revision of the run; each bundle keeps its last %d", store.RevisionsKept)
		plan.Errors = append(plan.Errors, Problem{Member: name, Message: message})
	}
	for _, revision := range found.revisions {
		plan.Bundles = distinct.Append(plan.Bundles, revision.Location.Bundle)
		for _, member := range revision.Members {
			u.named[member] = true
		}
	}
}

// lostRevisions names each bundle that the run has written on a cluster, and whose revision has since been dropped there.
func (u *undoPlanner) lostRevisions(found *memberRevisions) []Problem {
	if found.err != nil {
		return nil
	}
	var lost []Problem
	for _, alias := range found.aliases {
		for _, bundle := range u.writtenBundles[alias.Name] {
			isOfBundle := func(revision *store.Revision) bool { return revision.Location.Bundle == bundle }
			if !slices.ContainsFunc(found.revisions, isOfBundle) {
				const gone = "bundle %s cannot be undone, since its revision of the run is gone; each bundle keeps its last %d"
				lost = append(lost, Problem{Member: found.member.Name, Message: fmt.Sprintf(gone, bundle, store.RevisionsKept)})
			}
		}
	}
	return lost
}

// laterRuns lists, for each object, the runs of the same bundles that may have changed it since some revisions.
func laterRuns(ctx context.Context, client kube.Client, undone []*store.Revision) (map[object.Key][]string, error) {
	heads := map[store.Location]store.RevisionHead{}
	var namespaces []string
	for _, revision := range undone {
		heads[revision.Location] = revision.RevisionHead
		namespaces = distinct.Append(namespaces, revision.Location.Namespace)
	}
	isLater := func(head store.RevisionHead) bool {
		since, isUndone := heads[head.Location]
		return isUndone && head.Run.ID != since.Run.ID && head.Compare(since) > 0
	}
	runs := map[object.Key][]string{}
	for _, namespace := range namespaces {
		revisions, err := store.ReadChosenRevisions(ctx, client, namespace, isLater)
		if err != nil {
			return runs, err
		}
		for _, revision := range revisions {
			for _, change := range revision.Changes {
				if change.Outcome.MayHaveWritten() {
					runs[change.Key] = distinct.Append(runs[change.Key], revision.Run.ID)
				}
			}
		}
	}
	return runs, nil
}

// explainUndo returns a result that also says what cannot be brought back, and what later runs have touched.
func explainUndo(planned *diff.Result, later map[object.Key][]string) *diff.Result {
	result := *planned
	for _, kept := range result.Kept {
		result.Notices = append(result.Notices, kept.String()+" stays: it "+kept.Reason)
	}
	result.Operations = nil
	for _, op := range planned.Operations {
		result.Operations = append(result.Operations, withUndoNotes(op, later))
	}
	return &result
}

func withUndoNotes(planned *diff.Operation, later map[object.Key][]string) *diff.Operation {
	op := *planned
	op.Notes = slices.Clone(op.Notes)
	isPartial := op.Undo != nil && !op.RestoresWhole() && !op.Undo.IsRollback
	if isPartial && op.IsReleased() && op.Action == object.Create && op.Undo.Action != object.Delete {
		const why = "was adopted by the run and has been deleted since; only the fields that the run changed were kept"
		op = *diff.Blocked(op.Object, why)
	}
	if op.IsReleased() && op.Action == object.Update && op.Release == nil {
		op.Notes = append(op.Notes, "was adopted by the run, and is released, not deleted")
	}
	if runs := later[op.Key]; len(runs) > 0 {
		const touched = "a later run has touched it too, and loses what the diff shows: "
		op.Notes = append(op.Notes, touched+strings.Join(runs, ", "))
	} else if op.Action == object.Delete && len(later) > 0 {
		op.Notes = append(op.Notes, "later runs have changed the bundle, and what they wrote may need it")
	}
	if op.Action == object.Create && op.GroupKind() == object.ClaimKind && op.RestoresWhole() {
		if volume := object.StringAt(op.Undo.Object, "spec", "volumeName"); volume != "" {
			op.Notes = append(op.Notes, "was bound to PersistentVolume "+volume+"; if that was retained, bind it again by hand")
		}
	}
	if op.Undo != nil && op.Undo.Action != object.Update && diff.HoldsData(op.GroupKind()) {
		op.Notes = append(op.Notes, "what was in it cannot be brought back, other than the bundle's own objects")
	}
	return &op
}
