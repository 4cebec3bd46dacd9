package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/history"
	"fleetdeck/reconcile/internal/store"
)

// Past is the runs that the journal and the members' revisions tell of, the newest first.
type Past struct {
	Runs []history.Run
	// Errors are members that did not answer, and records that cannot be read.
	// Notices are members whose revisions may not be listed.
	Errors, Notices []Problem
}

func listRuns(ctx context.Context, env *environment, namespaces []string) (*Past, error) {
	past := &Past{}
	runs := map[string]*history.Run{}
	var mu sync.Mutex
	snapshot, err := env.eachCluster(ctx, func(member *fleet.Member, _ []*fleet.Member) {
		heads, err := store.ListRevisions(ctx, kube.Client{Transport: member}, namespaces)
		mu.Lock()
		defer mu.Unlock()
		if apierrors.IsForbidden(err) {
			const notice = "may not list Secrets, so the runs of others are missing"
			past.Notices = append(past.Notices, Problem{Member: member.Name, Message: notice})
		} else {
			past.Errors = append(past.Errors, problemsOf(member.Name, err)...)
		}
		for _, head := range heads {
			runs[head.Run.ID] = withRevision(runs[head.Run.ID], member.Name, head)
		}
	})
	if err != nil {
		return nil, err
	}
	past.Errors = append(past.Errors, sourceProblems(snapshot)...)
	for _, member := range snapshot.Members {
		if member.State != fleet.Ready {
			past.Errors = append(past.Errors, notReadyProblem(member))
		}
	}
	if env.options.Journal != "" {
		journalled, err := env.options.Journal.List()
		past.Errors = append(past.Errors, problemsOf("", err)...)
		for _, run := range journalled { // the journal knows more than the revisions
			runs[run.ID] = &run
		}
	}
	for _, run := range runs {
		past.Runs = append(past.Runs, *run)
	}
	slices.SortFunc(past.Runs, func(a, b history.Run) int {
		return cmp.Or(b.Started.Compare(a.Started), strings.Compare(b.ID, a.ID))
	})
	past.Errors = sortProblems(past.Errors)
	past.Notices = sortProblems(past.Notices)
	return past, nil
}

// withRevision adds what one revision tells to a run, which is nil for the first. The run is done if all its revisions are.
func withRevision(run *history.Run, member string, head store.RevisionHead) *history.Run {
	if run == nil {
		run = &history.Run{
			ID:      head.Run.ID,
			Started: head.Run.Started,
			User:    head.Run.User,
			Commit:  head.Run.Commit,
			Undoes:  head.Run.Undoes,
			Outcome: string(Done),
		}
	}
	if run.Outcome == string(Done) {
		run.Outcome = string(head.Outcome)
	}
	run.Members = distinct.Append(run.Members, member)
	run.Bundles = distinct.Append(run.Bundles, head.Location.Bundle)
	slices.Sort(run.Members)
	slices.Sort(run.Bundles)
	return run
}

// checkRunID refuses text that could not stand in a label selector, or would lead out of the journal's folder.
func checkRunID(id string) error {
	if id == "" || len(validation.IsValidLabelValue(id)) > 0 {
		return fmt.Errorf("%q is not the name of a run; `fleetdeck history` lists them", id)
	}
	return nil
}

// readRun asks the journal, and only then the members.
func readRun(ctx context.Context, env *environment, id string, namespaces []string) (history.Run, error) {
	if err := checkRunID(id); err != nil {
		return history.Run{}, err
	}
	if env.options.Journal != "" {
		if run, err := env.options.Journal.Read(id); !errors.Is(err, fs.ErrNotExist) {
			return run, err
		}
	}
	var run *history.Run
	var faults []error
	var mu sync.Mutex
	_, err := env.eachCluster(ctx, func(member *fleet.Member, _ []*fleet.Member) {
		revisions, err := store.ReadRevisions(ctx, kube.Client{Transport: member}, namespaces, id)
		mu.Lock()
		defer mu.Unlock()
		faults = append(faults, err)
		for _, revision := range revisions {
			run = withRevision(run, member.Name, revision.RevisionHead)
			for _, change := range revision.Changes {
				run.Results = append(run.Results, recordedResult(member.Name, change))
			}
		}
	})
	if run == nil {
		notFound := fmt.Errorf("no run %s is in the journal, or on a cluster that answered; `fleetdeck history` lists them", id)
		return history.Run{}, errors.Join(append(faults, err, notFound)...)
	}
	slices.SortStableFunc(run.Results, func(a, b history.Result) int { return strings.Compare(a.Member, b.Member) })
	return *run, err
}

func recordedResult(member string, change store.Change) history.Result {
	apiVersion := change.GroupKind().WithVersion(change.Version).GroupVersion().String()
	return history.Result{
		Member:  member,
		Action:  string(change.Action),
		Object:  history.Object{APIVersion: apiVersion, Kind: change.Kind, Namespace: change.Namespace, Name: change.Name},
		Outcome: string(change.Outcome),
	}
}
