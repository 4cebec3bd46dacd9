package reconcile

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/history"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// undoPlanner gathers the plan that reverses one run.
type undoPlanner struct {
	run        string
	namespaces []string
	// journalled has the members that the journal has results of, and is true for those that may have been written to.
	journalled map[string]bool

	mu   sync.Mutex
	plan *Plan
	// named are the members that the revisions say the run had.
	named map[string]bool
}

func planUndo(ctx context.Context, env *environment, run string, namespaces []string) (*Plan, error) {
	if err := checkRunID(run); err != nil {
		return nil, err
	}
	plan := newPlan()
	plan.Settled = true
	plan.undoes = run
	plan.fixedCommit = new("")
	u := &undoPlanner{run: run, namespaces: namespaces, journalled: map[string]bool{}, plan: plan, named: map[string]bool{}}
	if err := u.readJournal(env.options.Journal); err != nil {
		return nil, err
	}
	planMember := func(member *fleet.Member, aliases []*fleet.Member) { u.planMember(ctx, member, aliases) }
	snapshot, err := env.eachCluster(ctx, planMember)
	if err != nil {
		return nil, err
	}
	plan.Errors = append(plan.Errors, sourceProblems(snapshot)...)
	for _, member := range snapshot.Members {
		if member.State != fleet.Ready && u.mayHaveReached(member.Name) {
			plan.Errors = append(plan.Errors, notReadyProblem(member))
		}
	}
	if len(plan.results) == 0 && len(plan.Errors) == 0 {
		return nil, fmt.Errorf("no cluster holds a revision of run %s: it wrote nothing there, or is older than the last %d; %s",
			run, store.RevisionsKept, "`fleetdeck history` lists runs")
	}
	return plan.finish(env.options.Allow), nil
}

// readJournal learns what it can from the journal. The run may be someone else's, and not be in it.
func (u *undoPlanner) readJournal(folder history.Journal) error {
	if folder == "" {
		return nil
	}
	run, err := folder.Read(u.run)
	if err != nil {
		return nil
	}
	if len(run.Bundles) == 0 {
		return fmt.Errorf("run %s had no named bundle, so nothing was kept to undo it with; "+
			"--name turns that on for later runs", u.run)
	}
	u.namespaces = slices.Concat(u.namespaces, run.Namespaces)
	for _, result := range run.Results {
		u.journalled[result.Member] = u.journalled[result.Member] || object.Outcome(result.Outcome).MayHaveWritten()
	}
	return nil
}

// mayHaveReached goes by the journal or else by the revisions. With neither, the run may have reached any member.
func (u *undoPlanner) mayHaveReached(member string) bool {
	if len(u.journalled) > 0 {
		return u.journalled[member]
	}
	return len(u.named) == 0 || u.named[member]
}

func (u *undoPlanner) planMember(ctx context.Context, member *fleet.Member, aliases []*fleet.Member) {
	client := kube.Client{Transport: member}
	revisions, err := store.ReadRevisions(ctx, client, u.namespaces, u.run)
	results := diff.Plan(ctx, undoTargets(member, aliases, revisions), diff.Options{Thorough: true})
	for i, result := range results {
		if result.Err == nil {
			results[i] = explainUndo(ctx, client, result, revisions[i])
		}
	}

	u.mu.Lock()
	defer u.mu.Unlock()
	plan := u.plan
	plan.Errors = append(plan.Errors, problemsOf(member.Name, err)...)
	wasWritten := slices.ContainsFunc(aliases, func(alias *fleet.Member) bool { return u.journalled[alias.Name] })
	if len(results) > 0 {
		plan.addResults(member.Name, results, Standing{})
	} else if err == nil && wasWritten {
		message := fmt.Sprintf("holds no revision of the run; each bundle keeps its last %d", store.RevisionsKept)
		plan.Errors = append(plan.Errors, Problem{Member: member.Name, Message: message})
	}
	for _, revision := range revisions {
		plan.Bundles = distinct.Append(plan.Bundles, revision.Location.Bundle)
		for _, name := range revision.Members {
			u.named[name] = true
		}
	}
}

// undoTargets returns a target for each revision, with the objects as they were before its run.
func undoTargets(member *fleet.Member, aliases []*fleet.Member, revisions []*store.Revision) []*desired.Target {
	kinds := desired.NewKinds(member.Catalog)
	items := make([]map[object.Key]*desired.Item, len(revisions))
	for i, revision := range revisions {
		items[i] = previousItems(revision)
		for _, item := range items[i] {
			kinds.Define(item)
		}
	}
	targets := make([]*desired.Target, len(revisions))
	var prerequisites []object.Key
	for i, revision := range revisions {
		targets[i] = &desired.Target{
			Member:  member,
			Aliases: aliases,
			Bundle:  &desired.Bundle{Name: revision.Location.Bundle, StateNamespace: revision.Location.Namespace},
			Objects: previousObjects(member, revision, items[i], kinds),
		}
		prerequisites = append(prerequisites, desired.Prerequisites(targets[i].Objects)...)
	}
	for _, target := range targets {
		target.Prerequisites = prerequisites
	}
	return targets
}

// previousItems are the manifests that bring objects back. Two changes to one object give one manifest.
func previousItems(revision *store.Revision) map[object.Key]*desired.Item {
	contents := map[object.Key]map[string]any{}
	for _, change := range revision.Changes {
		before, err := kube.Decode(change.Before)
		if err != nil || !change.Outcome.MayHaveWritten() {
			continue
		}
		contents[change.Key] = fields.Overlay(contents[change.Key], before.Object)
	}
	items := map[object.Key]*desired.Item{}
	for key, content := range contents {
		items[key] = desired.StoredItem(content, "the revision")
	}
	return items
}

// previousObjects has each object that the run may have changed. One without a previous manifest is to be deleted.
func previousObjects(
	member *fleet.Member, revision *store.Revision, items map[object.Key]*desired.Item, kinds *desired.Kinds,
) []*desired.Object {
	var objects []*desired.Object
	seen := map[object.Key]bool{}
	for _, change := range revision.Changes {
		if !change.Outcome.MayHaveWritten() || seen[change.Key] {
			continue
		}
		seen[change.Key] = true
		if item := items[change.Key]; item != nil {
			wanted := kinds.Resolve(item)
			wanted.Ignore = change.Ignore
			wanted.Undo = &desired.Undo{Action: change.Action, Adopted: change.Adopted, Foreign: change.Foreign}
			objects = append(objects, wanted)
		} else if removal := desired.NewRemoval(change.Key, member.Catalog, desired.CreatedByRun); removal != nil {
			objects = append(objects, removal)
		}
	}
	return objects
}

// explainUndo returns a result that also says what cannot be brought back, and what later runs have touched.
func explainUndo(ctx context.Context, client kube.Client, planned *diff.Result, undone *store.Revision) *diff.Result {
	result := *planned
	all, err := store.ReadRevisions(ctx, client, []string{undone.Location.Namespace}, "")
	if err != nil {
		result.Notices = append(result.Notices, "what later runs have touched is not fully known: "+err.Error())
	}
	for _, kept := range result.Kept {
		result.Notices = append(result.Notices, kept.String()+" stays: it "+kept.Reason)
	}
	later := laterRuns(all, undone)
	result.Operations = nil
	for _, op := range planned.Operations {
		result.Operations = append(result.Operations, withUndoNotes(op, later[op.Key]))
	}
	return &result
}

// laterRuns lists, for each object, the runs that may have changed it since a revision.
func laterRuns(all []*store.Revision, since *store.Revision) map[object.Key][]string {
	runs := map[object.Key][]string{}
	for _, other := range all {
		if other.Run.ID == since.Run.ID || other.Compare(since.RevisionHead) <= 0 {
			continue
		}
		for _, change := range other.Changes {
			if change.Outcome.MayHaveWritten() {
				runs[change.Key] = distinct.Append(runs[change.Key], other.Run.ID)
			}
		}
	}
	return runs
}

// containerKinds hold other objects or data, which no revision has.
var containerKinds = []schema.GroupKind{object.NamespaceKind, object.CRDKind, object.ClaimKind, object.VolumeKind}

func withUndoNotes(planned *diff.Operation, laterRuns []string) *diff.Operation {
	op := *planned
	op.Notes = slices.Clone(op.Notes)
	if op.IsReleased() && op.Action == object.Create && op.Undo.Action != object.Delete {
		const why = "was adopted by the run and has been deleted since; only the fields that the run changed were kept"
		op = *diff.Blocked(op.Object, why)
	}
	if op.IsReleased() && op.Action == object.Update {
		op.Notes = append(op.Notes, "was adopted by the run, and is released, not deleted")
	}
	if len(laterRuns) > 0 {
		op.Notes = append(op.Notes, "a later run has touched it too, and that is undone with it: "+strings.Join(laterRuns, ", "))
	}
	if op.Undo != nil && op.Undo.Action != object.Update && slices.Contains(containerKinds, op.GroupKind()) {
		op.Notes = append(op.Notes, "what was in it cannot be brought back, other than the bundle's own objects")
	}
	return &op
}
