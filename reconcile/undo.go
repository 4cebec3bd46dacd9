package reconcile

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/manifest"
)

const createdByRun removal = "was created by the run"

// Undo plans the reverse of a run, from the revisions in the members. The plan has no
// waves: what is broken should not wait for a soak. See History for namespaces.
func (e *Engine) Undo(ctx context.Context, id string, namespaces []string) (*Plan, error) {
	selector, err := runSelector(id)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Members: map[string]Standing{}, Settled: true, undoes: id, fixedCommit: new("")}
	// wrote are the members that the journal says were written to; reached, those that the revisions name.
	wrote, reached := map[string]bool{}, map[string]bool{}
	if run, err := e.options.Journal.Read(id); e.options.Journal != "" && err == nil {
		if len(run.Bundles) == 0 {
			return nil, fmt.Errorf("run %s had no named bundle, so nothing was kept to undo it with; --name turns that on for later runs", id)
		}
		namespaces = slices.Concat(namespaces, run.Namespaces)
		for _, result := range run.Results {
			wrote[result.Member] = wrote[result.Member] || result.Outcome == string(Done) || result.Outcome == string(Unknown)
		}
	}
	var mu sync.Mutex
	snapshot, absent, err := e.eachCluster(ctx, func(snapshot *fleet.Snapshot, member *fleet.Member) {
		revisions, err := readRevisions(ctx, member, namespaces, selector)
		units := e.reverse(ctx, snapshot, member, revisions)
		mu.Lock()
		defer mu.Unlock()
		plan.Errors = append(plan.Errors, problems(member.Name, err)...)
		if len(units) > 0 {
			plan.addUnits(member, units, Standing{})
		} else if err == nil && slices.ContainsFunc(snapshot.Aliases(member), func(alias *fleet.Member) bool { return wrote[alias.Name] }) {
			plan.Errors = append(plan.Errors, Problem{member.Name, fmt.Sprintf("holds no revision of the run; each bundle keeps its last %d", revisionsKept)})
		}
		for _, read := range revisions {
			plan.Bundles = addMissing(plan.Bundles, read.head.Labels[ofLabel])
			for _, name := range read.Members {
				reached[name] = true
			}
		}
	})
	if err != nil {
		return nil, err
	}
	plan.Errors = append(plan.Errors, sourceProblems(snapshot)...)
	for _, member := range absent {
		if wrote[member.Name] || len(wrote) == 0 && (reached[member.Name] || len(reached) == 0) {
			plan.Errors = append(plan.Errors, Problem{member.Name, member.Problem()})
		}
	}
	if len(plan.units)+len(plan.Errors) == 0 {
		return nil, fmt.Errorf("no cluster holds a revision of run %s: it wrote nothing there, or is older than the last %d; `fleetdeck history` lists runs", id, revisionsKept)
	}
	return plan.finish(e.options.Allow), nil
}

// finish orders and groups a plan that was not made by a Live.
func (p *Plan) finish(allowed Consent) *Plan {
	slices.SortStableFunc(p.units, func(a, b *unit) int { return strings.Compare(a.member.Name, b.member.Name) })
	p.Errors, p.Notices = sortProblems(p.Errors), sortProblems(p.Notices)
	return p.groupAll(allowed)
}

func (e *Engine) reverse(ctx context.Context, snapshot *fleet.Snapshot, member *fleet.Member, revisions []*revision) []*unit {
	var units []*unit
	var foundations []key
	defined := map[schema.GroupVersionKind]discovery.Kind{}
	items := make([]map[key]*item, len(revisions))
	for i, read := range revisions {
		items[i] = read.items()
		for _, one := range items[i] {
			definedKinds([]*item{one}, defined)
		}
	}
	for i, read := range revisions {
		u := &unit{member: member, aliases: snapshot.Aliases(member), targeted: true, bundle: &Bundle{Name: read.head.Labels[ofLabel], StateNamespace: read.head.Namespace}}
		u.wants, units = read.wants(items[i], member.Catalog, defined), append(units, u)
		foundations = append(foundations, foundationsOf(u.wants)...)
	}
	for i, u := range units {
		u.foundations = foundations
		s := &survey{comparer: &comparer{client: kube.Client{Transport: member}, unit: u, options: &Options{Thorough: true}}, memory: map[key]*memo{}}
		if u.inventory, u.err = readInventory(ctx, s.client, u.bundle); u.err == nil {
			u.err = s.inspectAll(ctx)
		}
		if u.handEdits = nil; u.err == nil {
			s.explainUndo(ctx, revisions[i])
		}
	}
	return units
}

// items are the manifests that bring objects back. Two changes to one object give one manifest.
func (r *revision) items() map[key]*item {
	items := map[key]*item{}
	for i, change := range r.Changes {
		before, err := kube.Decode(change.Before)
		if err != nil || !r.mayHaveHappened(i) {
			continue
		}
		if other := items[change.key]; other != nil {
			before.Object = overlay(other.Unstructured.Object, before.Object)
		}
		same := func() form { return formOf(before.Object) }
		items[change.key] = &item{Object: manifest.Object{Unstructured: before, File: "the revision"}, namespaced: same, clusterWide: same}
	}
	return items
}

func (r *revision) wants(items map[key]*item, catalog *discovery.Catalog, defined map[schema.GroupVersionKind]discovery.Kind) []*want {
	var wants []*want
	seen := map[key]bool{}
	for i, change := range r.Changes {
		if !r.mayHaveHappened(i) || seen[change.key] {
			continue
		}
		seen[change.key] = true
		w := removalOf(change.key, catalog, createdByRun)
		if one := items[change.key]; one != nil {
			w = newWant(one, catalog, defined)
			w.ignore, w.undoing = change.Ignore, &change
		}
		if w != nil {
			wants = append(wants, w)
		}
	}
	return wants
}

// releases reports whether the object is to be given back to whoever had it before the run.
func (w *want) releases() bool { return w.undoing != nil && w.undoing.Adopted }

// explainUndo says what cannot be brought back, and what later runs have touched.
func (s *survey) explainUndo(ctx context.Context, undone *revision) {
	u := s.unit
	all, err := readRevisions(ctx, u.member, []string{u.bundle.StateNamespace}, "")
	if err != nil {
		u.notices = append(u.notices, "what later runs have touched is not fully known: "+err.Error())
	}
	later := map[key][]string{}
	for _, other := range all {
		for i, change := range other.Changes {
			if run := other.head.Labels[runLabel]; run != undone.head.Labels[runLabel] && compareRevisions(other.head, undone.head) > 0 && other.mayHaveHappened(i) {
				later[change.key] = addMissing(later[change.key], run)
			}
		}
	}
	for _, w := range u.wants {
		if kept := s.memory[w.key].kept; kept != "" {
			u.notices = append(u.notices, w.String()+" stays: it "+kept)
		}
	}
	for i, op := range u.operations {
		if op.releases() && op.action == Create && op.undoing.Action != Delete {
			op = blocked(op.want, "was adopted by the run and has been deleted since; only the fields that the run changed were kept")
			u.operations[i] = op
		} else if op.releases() && op.action == Update {
			op.notes = append(op.notes, "was adopted by the run, and is released, not deleted")
		}
		if runs := later[op.key]; len(runs) > 0 {
			op.notes = append(op.notes, "a later run has touched it too, and that is undone with it: "+strings.Join(runs, ", "))
		}
		if op.undoing != nil && op.undoing.Action != Update && slices.Contains([]schema.GroupKind{namespaceKind, crdKind, claimKind, volumeKind}, op.groupKind()) {
			op.notes = append(op.notes, "what was in it cannot be brought back, other than the bundle's own objects")
		}
	}
}

// release ends our claim on the fields of an object that we had never applied before the run.
func (v *visit) release(t *task, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return v.followUp(t, live, func(live *unstructured.Unstructured) writer {
		body := withoutManagers(live, func(m fields.Manager) bool { return m.Name == fieldManager })
		return (&patch{types.MergePatchType, body}).to(t.want)
	})
}
