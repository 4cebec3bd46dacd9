package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/object"
)

// The versions of a revision. Only one with a ReleaseChange needs the last.
const (
	revisionVersion        = 2
	releaseRevisionVersion = 3
)

// The metadata and the keys of a revision's Secrets.
const (
	runLabel = "fleetdeck/run"

	versionAnnotation = "fleetdeck/version"
	partAnnotation    = "fleetdeck/part"
	partsAnnotation   = "fleetdeck/parts"
	startedAnnotation = "fleetdeck/started"
	userAnnotation    = "fleetdeck/user"
	commitAnnotation  = "fleetdeck/commit"
	undoesAnnotation  = "fleetdeck/undoes"
	outcomeAnnotation = "fleetdeck/outcome"

	contentKey  = "revision.gz"
	outcomesKey = "outcomes"

	revisionSelector = object.StateLabel + "=revision"
)

// Run is what the records say of the run that wrote them.
type Run struct {
	ID      string
	Started time.Time
	User    string
	Commit  string
	// Undoes names the run that this one reverses.
	Undoes string
}

// RevisionHead is what the metadata of a revision tells.
type RevisionHead struct {
	Location Location
	Run      Run
	// Outcome is Done if every change was, Failed if not, and Unknown until the run has ended.
	Outcome object.Outcome

	created time.Time
}

func headOf(metadata metav1.ObjectMeta) RevisionHead {
	annotations := metadata.Annotations
	started, _ := time.Parse(time.RFC3339Nano, annotations[startedAnnotation]) // without it, the revision sorts first
	return RevisionHead{
		Location: Location{Bundle: metadata.Labels[object.OfLabel], Namespace: metadata.Namespace},
		Run: Run{
			ID:      metadata.Labels[runLabel],
			Started: started,
			User:    annotations[userAnnotation],
			Commit:  annotations[commitAnnotation],
			Undoes:  annotations[undoesAnnotation],
		},
		Outcome: object.Outcome(annotations[outcomeAnnotation]),
		created: metadata.CreationTimestamp.Time,
	}
}

// Compare orders revisions by age, the oldest first. It goes by the server's clock, and within one second by the operators'.
func (h RevisionHead) Compare(other RevisionHead) int {
	return cmp.Or(h.created.Compare(other.created), h.Run.Started.Compare(other.Run.Started))
}

// Revision is what it takes to undo one run of one bundle in one cluster.
// It holds the values of Secrets, and so is itself kept in Secrets.
type Revision struct {
	RevisionHead `json:"-"`
	// Members are all of the run's, under the names that its operator had for them.
	Members []string `json:"clusters"`
	// Protected is true if writing to the cluster took consent, which undoing the run then takes too.
	Protected bool `json:"protected,omitempty"`
	// Order is the bundle's place among those that depend on each other, which an undo keeps to.
	Order   object.BundleOrder `json:"order,omitzero"`
	Changes []Change           `json:"changes"`
	// Taken are the bundle's objects that go with a delete among Changes. One that is there too has no Previous here.
	Taken []Change `json:"taken,omitempty"`
}

// ReleaseChange returns the entry of the Helm release, if the run may have changed one.
func (r *Revision) ReleaseChange() *ReleaseChange {
	for _, change := range r.Changes {
		if change.Release != nil && change.Outcome.MayHaveWritten() {
			return change.Release
		}
	}
	return nil
}

// formatVersion keeps a reader that knows no releases from undoing the objects of one, and leaving its records untrue.
func (r *Revision) formatVersion() int {
	if slices.ContainsFunc(r.Changes, func(change Change) bool { return change.Release != nil }) {
		return releaseRevisionVersion
	}
	return revisionVersion
}

// Change is one object's entry in a revision.
type Change struct {
	object.Key
	Version string        `json:"version"`
	Action  object.Action `json:"action"`
	Previous
	Ignore []string `json:"ignore,omitempty"`
	// Release is set on the entry that stands for a Helm release.
	Release *ReleaseChange `json:"release,omitempty"`
	// Outcome is stored apart from the rest, after the run.
	Outcome object.Outcome `json:"-"`
}

// Previous is the state of an object before a change. A create has none.
type Previous struct {
	// Object is the whole object but its status. Patch is the merge patch of what an update or a replace does to it.
	Object json.RawMessage `json:"object,omitempty"`
	Patch  json.RawMessage `json:"patch,omitempty"`
	// Before stands in their place in version 1. It is a manifest of the fields that were fleetdeck's or were changed.
	Before json.RawMessage `json:"before,omitempty"`
	// Adopted is true if the object was not the bundle's.
	Adopted bool `json:"adopted,omitempty"`
	// Foreign is true if fleetdeck had never applied it.
	Foreign bool `json:"foreign,omitempty"`
}

// ListRevisions returns the heads of a cluster's revisions, without reading their content.
// It looks in all namespaces or, without the right to, in "default", those that are given, and those of a kube.Scoped.
func ListRevisions(ctx context.Context, client kube.Client, namespaces []string) ([]RevisionHead, error) {
	request := kube.Request{Query: kube.Labelled(revisionSelector), Accept: kube.MetadataList}
	secrets, err := listSecrets[metav1.PartialObjectMetadata](ctx, client, namespaces, request)
	var heads []RevisionHead
	for _, secret := range secrets {
		if secret.Annotations[partAnnotation] == "0" {
			heads = append(heads, headOf(secret.ObjectMeta))
		}
	}
	return heads, err
}

// ReadRevisions returns the revisions of one run, or with "" of all, the oldest first. It looks where
// ListRevisions does. With an error, it still returns those that it could read.
func ReadRevisions(ctx context.Context, client kube.Client, namespaces []string, run string) ([]*Revision, error) {
	selector := revisionSelector
	if run != "" {
		selector += "," + runLabel + "=" + run
	}
	secrets, err := listSecrets[corev1.Secret](ctx, client, namespaces, kube.Request{Query: kube.Labelled(selector)})
	revisions, decodeErr := decodeRevisions(secrets)
	return revisions, errors.Join(err, decodeErr)
}

// ReadChosenRevisions lists the heads in one namespace, and reads the revisions of those that are chosen, in one request.
func ReadChosenRevisions(
	ctx context.Context, client kube.Client, namespace string, isChosen func(RevisionHead) bool,
) ([]*Revision, error) {
	request := kube.Request{Path: Location{Namespace: namespace}.secrets(), Query: kube.Labelled(revisionSelector)}
	listed, err := client.ListMetadata(ctx, request.Path, request.Query)
	if err != nil {
		return nil, err
	}
	var runs, bundles []string
	for _, secret := range listed.Items {
		if head := headOf(secret.ObjectMeta); secret.Annotations[partAnnotation] == "0" && isChosen(head) {
			runs = distinct.Append(runs, head.Run.ID)
			bundles = distinct.Append(bundles, head.Location.Bundle)
		}
	}
	if len(runs) == 0 {
		return nil, nil
	}
	request.Query = kube.Labelled(fmt.Sprintf("%s,%s in (%s),%s in (%s)",
		revisionSelector, runLabel, strings.Join(runs, ","), object.OfLabel, strings.Join(bundles, ",")))
	page, err := kube.Into[kube.Page[corev1.Secret]](ctx, client, request)
	if err != nil {
		return nil, err
	}
	revisions, _ := decodeRevisions(page.Items) // a run that left a part missing has written no object
	return slices.DeleteFunc(revisions, func(revision *Revision) bool { return !isChosen(revision.RevisionHead) }), nil
}

// WasProtected reports whether the cluster was protected during the last run of a bundle whose revision is whole.
func WasProtected(ctx context.Context, client kube.Client, location Location) (bool, error) {
	parts, err := listRevisionSecrets(ctx, client, location)
	if err != nil {
		return false, location.explain("read its revisions", err)
	}
	for _, run := range otherRuns(parts, "") {
		revisions, err := ReadChosenRevisions(ctx, client, location.Namespace, func(head RevisionHead) bool {
			return head.Location == location && head.Run.ID == run
		})
		if err != nil {
			return false, location.explain("read its revisions", err)
		}
		if len(revisions) > 0 {
			return revisions[0].Protected, nil
		}
	}
	return false, nil
}

// decodeRevisions returns those that are whole, the oldest first.
func decodeRevisions(secrets []corev1.Secret) ([]*Revision, error) {
	var err error
	type identity struct{ namespace, bundle, run string }
	partsOf := map[identity][]corev1.Secret{}
	for _, secret := range secrets {
		id := identity{namespace: secret.Namespace, bundle: secret.Labels[object.OfLabel], run: secret.Labels[runLabel]}
		partsOf[id] = append(partsOf[id], secret)
	}
	var revisions []*Revision
	for _, parts := range partsOf {
		slices.SortFunc(parts, func(a, b corev1.Secret) int { return partIndex(a) - partIndex(b) })
		revision, decodeErr := decodeRevision(parts)
		if decodeErr != nil {
			err = errors.Join(err, fmt.Errorf("the revision in Secret %s/%s %w", parts[0].Namespace, parts[0].Name, decodeErr))
			continue
		}
		revisions = append(revisions, revision)
	}
	slices.SortFunc(revisions, func(a, b *Revision) int { return a.Compare(b.RevisionHead) })
	return revisions, err
}

// listSecrets returns the server's refusal only if no namespace at all may be listed.
func listSecrets[T any](ctx context.Context, client kube.Client, namespaces []string, request kube.Request) ([]T, error) {
	list := func(namespace string) (kube.Page[T], error) {
		request.Path = Location{Namespace: namespace}.secrets()
		return kube.Into[kube.Page[T]](ctx, client, request)
	}
	all, refusal := list(metav1.NamespaceAll)
	if !apierrors.IsForbidden(refusal) {
		return all.Items, refusal
	}
	if scoped, isScoped := client.Transport.(kube.Scoped); isScoped {
		namespaces = slices.Concat(namespaces, scoped.NamespacesOf(kube.Core("secrets")))
	}
	for _, namespace := range distinct.Append([]string{metav1.NamespaceDefault}, namespaces...) {
		page, err := list(namespace)
		if apierrors.IsForbidden(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		all.Items = append(all.Items, page.Items...)
		refusal = nil
	}
	return all.Items, refusal
}

func partIndex(part corev1.Secret) int {
	index, _ := strconv.Atoi(part.Annotations[partAnnotation]) // a wrong one shows when the parts are unpacked
	return index
}

// outcomeByLetter reads the stored outcomes. Stale shares its letter with Skipped; neither wrote anything.
var outcomeByLetter = map[byte]object.Outcome{'d': object.Done, 's': object.Skipped, 'f': object.Failed}

// decodeRevision joins the Secrets of one revision, which are in order.
func decodeRevision(parts []corev1.Secret) (*Revision, error) {
	head := parts[0]
	if err := CheckVersion(head.Annotations[versionAnnotation], releaseRevisionVersion); err != nil {
		return nil, err
	}
	var packed []byte
	for _, part := range parts {
		packed = append(packed, part.Data[contentKey]...)
	}
	revision := &Revision{RevisionHead: headOf(head.ObjectMeta)}
	text, err := unpack(packed)
	if err == nil {
		err = json.Unmarshal(text, revision)
	}
	if err != nil {
		return nil, fmt.Errorf("is damaged; %d of its %s parts are there", len(parts), head.Annotations[partsAnnotation])
	}
	letters := head.Data[outcomesKey]
	for i := range revision.Changes {
		revision.Changes[i].Outcome = object.Unknown
		if i < len(letters) {
			revision.Changes[i].Outcome = cmp.Or(outcomeByLetter[letters[i]], object.Unknown)
		}
	}
	return revision, nil
}
