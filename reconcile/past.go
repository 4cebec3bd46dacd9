package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/history"
)

// Past is the runs that the journal and the members' revisions tell of, the newest first.
type Past struct {
	Runs []history.Run
	// Errors are members that did not answer and records that cannot be read. Notices are members whose revisions may not be listed.
	Errors, Notices []Problem
}

// findRevisions looks in all namespaces or, without the right to, in those where bundles are known to keep state.
func findRevisions[T any](ctx context.Context, member *fleet.Member, namespaces []string, selector, accept string) ([]T, error) {
	list := func(namespace string) (kube.Page[T], error) {
		return kube.Into[kube.Page[T]](ctx, kube.Client{Transport: member}, kube.Request{Path: secrets(namespace), Query: kube.Labelled(stateLabel + "=revision" + selector), Accept: accept})
	}
	all, refusal := list("")
	if !apierrors.IsForbidden(refusal) {
		return all.Items, refusal
	}
	for _, namespace := range addMissing([]string{"default"}, namespaces...) {
		page, err := list(namespace)
		if err == nil {
			all.Items, refusal = append(all.Items, page.Items...), nil
		} else if !apierrors.IsForbidden(err) {
			return nil, err
		}
	}
	return all.Items, refusal
}

// readRevisions decodes those that match, the oldest first.
func readRevisions(ctx context.Context, member *fleet.Member, namespaces []string, selector string) ([]*revision, error) {
	found, err := findRevisions[corev1.Secret](ctx, member, namespaces, selector, "")
	parts := map[[3]string][]corev1.Secret{}
	for _, secret := range found {
		id := [3]string{secret.Namespace, secret.Labels[ofLabel], secret.Labels[runLabel]}
		parts[id] = append(parts[id], secret)
	}
	var revisions []*revision
	for _, secrets := range parts {
		read, fault := decodeRevision(secrets)
		if err = errors.Join(err, fault); fault == nil {
			revisions = append(revisions, read)
		}
	}
	slices.SortFunc(revisions, func(a, b *revision) int { return compareRevisions(a.head, b.head) })
	return revisions, err
}

// eachCluster calls work for each ready cluster, under one of its names, and returns the members that are not ready.
func (e *Engine) eachCluster(ctx context.Context, work func(*fleet.Snapshot, *fleet.Member)) (*fleet.Snapshot, []*fleet.Member, error) {
	snapshot, err := e.fleet.Settled(ctx)
	if err != nil {
		return nil, nil, err
	}
	var ready, absent []*fleet.Member
	for _, member := range snapshot.Members {
		if member.State != fleet.Ready {
			absent = append(absent, member)
		} else if snapshot.Aliases(member)[0] == member {
			ready = append(ready, member)
		}
	}
	async.Each(ready, e.options.Concurrency, func(member *fleet.Member) { work(snapshot, member) })
	return snapshot, absent, ctx.Err()
}

// History lists runs. namespaces are where to look for revisions on a member that does not let us look everywhere.
func (e *Engine) History(ctx context.Context, namespaces []string) (*Past, error) {
	past, runs := &Past{}, map[string]*history.Run{}
	var mu sync.Mutex
	snapshot, absent, err := e.eachCluster(ctx, func(_ *fleet.Snapshot, member *fleet.Member) {
		found, err := findRevisions[metav1.PartialObjectMetadata](ctx, member, namespaces, "", kube.MetadataList)
		mu.Lock()
		defer mu.Unlock()
		if apierrors.IsForbidden(err) {
			past.Notices = append(past.Notices, Problem{member.Name, "may not list Secrets, so the runs of others are missing"})
		} else {
			past.Errors = append(past.Errors, problems(member.Name, err)...)
		}
		for _, secret := range found {
			if id := secret.Labels[runLabel]; secret.Annotations["fleetdeck/part"] == "0" {
				runs[id] = addRevision(runs[id], member.Name, secret.ObjectMeta)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	past.Errors = append(past.Errors, sourceProblems(snapshot)...)
	for _, member := range absent {
		past.Errors = append(past.Errors, Problem{member.Name, member.Problem()})
	}
	if e.options.Journal != "" {
		journalled, err := e.options.Journal.List()
		past.Errors = append(past.Errors, problems("", err)...)
		for i := range journalled {
			runs[journalled[i].ID] = &journalled[i]
		}
	}
	for run := range maps.Values(runs) {
		past.Runs = append(past.Runs, *run)
	}
	slices.SortFunc(past.Runs, func(a, b history.Run) int { return cmp.Or(b.Started.Compare(a.Started), strings.Compare(b.ID, a.ID)) })
	past.Errors, past.Notices = sortProblems(past.Errors), sortProblems(past.Notices)
	return past, nil
}

func addRevision(run *history.Run, member string, head metav1.ObjectMeta) *history.Run {
	notes := head.Annotations
	if run == nil {
		run = &history.Run{
			ID: head.Labels[runLabel], Started: startOf(head), User: notes["fleetdeck/user"], Commit: notes["fleetdeck/commit"], Undoes: notes["fleetdeck/undoes"], Outcome: string(Done),
		}
	}
	if run.Outcome == string(Done) {
		run.Outcome = notes["fleetdeck/outcome"]
	}
	run.Members, run.Bundles = addMissing(run.Members, member), addMissing(run.Bundles, head.Labels[ofLabel])
	slices.Sort(run.Members)
	slices.Sort(run.Bundles)
	return run
}

func runSelector(id string) (string, error) {
	if id == "" || len(validation.IsValidLabelValue(id)) > 0 {
		return "", fmt.Errorf("%q is not the name of a run; `fleetdeck history` lists them", id)
	}
	return "," + runLabel + "=" + id, nil
}

// Recall returns one run. One that only the members know of has its results, but no diffs.
func (e *Engine) Recall(ctx context.Context, id string, namespaces []string) (history.Run, error) {
	selector, err := runSelector(id)
	if err != nil {
		return history.Run{}, err
	}
	if e.options.Journal != "" {
		if run, err := e.options.Journal.Read(id); !errors.Is(err, fs.ErrNotExist) {
			return run, err
		}
	}
	var run *history.Run
	var faults []error
	var mu sync.Mutex
	_, _, err = e.eachCluster(ctx, func(_ *fleet.Snapshot, member *fleet.Member) {
		revisions, err := readRevisions(ctx, member, namespaces, selector)
		mu.Lock()
		defer mu.Unlock()
		faults = append(faults, err)
		for _, read := range revisions {
			run = addRevision(run, member.Name, read.head)
			for i, change := range read.Changes {
				object := history.Object{APIVersion: change.groupKind().WithVersion(change.Version).GroupVersion().String(), Kind: change.Kind, Namespace: change.Namespace, Name: change.Name}
				run.Results = append(run.Results, history.Result{Member: member.Name, Action: string(change.Action), Object: object, Outcome: string(read.outcomes[i])})
			}
		}
	})
	if run == nil {
		return history.Run{}, errors.Join(append(faults, err, fmt.Errorf("no run %s is in the journal, or on a cluster that answered; `fleetdeck history` lists them", id))...)
	}
	slices.SortStableFunc(run.Results, func(a, b history.Result) int { return strings.Compare(a.Member, b.Member) })
	return *run, err
}
