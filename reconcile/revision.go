package reconcile

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
)

const (
	revisionVersion = 1
	revisionsKept   = 10

	runLabel = "fleetdeck/run"
	ofLabel  = "fleetdeck/of"
)

// revision is what undoing one run of one bundle on one member takes. It holds
// the values of Secrets, and so is itself kept in Secrets. docs/stored.md gives its format.
type revision struct {
	// Members are all of the run's, under the names that its operator had for them.
	Members []string       `json:"clusters"`
	Changes []revisedEntry `json:"changes"`

	head     metav1.ObjectMeta
	outcomes []Outcome
}

type revisedEntry struct {
	key
	Version string `json:"version"`
	Action  Action `json:"action"`
	// Before is the manifest that would bring the object back. A create has none.
	Before json.RawMessage `json:"before,omitempty"`
	// Adopted is true if the object was not the bundle's before; Foreign, if fleetdeck had never applied it.
	Adopted bool     `json:"adopted,omitempty"`
	Foreign bool     `json:"foreign,omitempty"`
	Ignore  []string `json:"ignore,omitempty"`
}

// remember notes what undoing an operation would apply: the fields that it touches
// or that were ours, as they are now. after is nil unless it is an update.
func (c *comparer) remember(op *operation, live, after *unstructured.Unstructured) {
	if c.unit.name() == "" {
		return
	}
	before := ourFields(live).Extract(live.Object)
	if after == nil && len(before) == 0 {
		before = withoutAllocated(&want{key: op.key}, fields.WithoutJobUID(fields.Content(live.Object))) // a server would refuse them
	}
	for _, manager := range fields.Managers(live.Object) {
		if op.patch != nil && manager.Subresource == "" && (clientSide(manager) && !op.byHand || op.byHand && slices.Contains(handTools, manager.Name)) {
			before = overlay(before, manager.Set.Extract(live.Object))
		}
	}
	if after != nil {
		for _, manager := range fields.Managers(after.Object) {
			if manager.Name == fieldManager {
				before = overlay(before, manager.Set.Extract(live.Object))
			}
		}
	}
	if op.patch != nil && !op.byHand {
		before = withLeftovers(before, op.want, op.send, live)
	}
	manifest := unstructured.Unstructured{Object: fields.Content(overlay(lastAppliedPath.Without(before), map[string]any{"metadata": map[string]any{}}))}
	manifest.SetGroupVersionKind(op.gvk())
	manifest.SetName(op.Name)
	manifest.SetNamespace(op.Namespace)
	op.undo = revisedEntry{Before: kube.JSON(manifest.Object), Adopted: !c.unit.entry(op.key).owns(live, c.unit.name()), Foreign: ourFields(live) == nil}
}

func secrets(namespace string) string { return kube.Path(kube.Core("secrets"), namespace, "") }

// storeRevision writes the further parts first, so that a revision whose head exists is whole.
func (l *ledger) storeRevision(ctx context.Context) error {
	if l.revision != nil { // a retry
		return nil
	}
	run, bundle := l.visit.run, l.unit.bundle
	content := revision{Members: run.head.Members}
	for _, t := range l.tasks {
		entry := t.undo
		entry.key, entry.Version, entry.Action, entry.Ignore = t.key, t.resource.Version, t.action, t.ignore
		content.Changes = append(content.Changes, entry)
	}
	chunks := slices.Collect(slices.Chunk(pack(kube.JSON(content)), partSize))
	for i, chunk := range slices.Backward(chunks) {
		secret := corev1.Secret{
			ObjectMeta: stateMetadata(bundle, "revision", fmt.Sprintf("%s.%s.%d", inventoryName(bundle), run.id, i)),
			Type:       "fleetdeck/revision", Data: map[string][]byte{"revision.gz": chunk},
		}
		secret.Labels[runLabel], secret.Annotations = run.id, map[string]string{
			"fleetdeck/version": strconv.Itoa(revisionVersion), "fleetdeck/part": strconv.Itoa(i), "fleetdeck/parts": strconv.Itoa(len(chunks)),
			"fleetdeck/started": run.head.Started.Format(time.RFC3339Nano), "fleetdeck/user": run.head.User,
			"fleetdeck/commit": run.head.Commit, "fleetdeck/undoes": run.head.Undoes, "fleetdeck/outcome": string(Unknown),
		}
		if _, err := put(ctx, l.visit.client, secrets(secret.Namespace), secret.ObjectMeta, secret); err != nil && !apierrors.IsAlreadyExists(err) {
			return stateError(bundle, "store a revision", err)
		}
		if i == 0 {
			l.revision = &secret
		}
	}
	return nil
}

// closeRevision adds the outcomes, and deletes the revisions that are too old. One of a run that wrote nothing is not kept.
func (l *ledger) closeRevision(ctx context.Context) error {
	if l.revision == nil {
		return nil
	}
	client, head := l.visit.client, l.revision
	var outcomes []string
	overall, wrote := Done, false
	for _, t := range l.tasks {
		outcome := l.visit.run.outcome(t)
		if t.touched && outcome != Done || t.written != nil && outcome != Done {
			outcome = Unknown
		}
		if outcomes, wrote = append(outcomes, string(outcome[:1])), wrote || outcome == Done || outcome == Unknown; outcome != Done {
			overall = Failed
		}
	}
	var stored kube.Page[metav1.PartialObjectMetadata]
	err := async.Both(func() (err error) {
		stored, err = client.ListMetadata(ctx, secrets(head.Namespace), kube.Labelled(stateLabel+"=revision,"+ofLabel+"="+l.unit.name()))
		return err
	}, func() error {
		head.Data["outcomes"], head.Annotations["fleetdeck/outcome"] = []byte(strings.Join(outcomes, "")), string(overall)
		_, err := client.Do(ctx, kube.Request{Method: http.MethodPut, Path: secrets(head.Namespace) + "/" + head.Name, ContentType: "application/json", Body: kube.JSON(head)})
		return err
	})
	if err != nil {
		return stateError(l.unit.bundle, "complete its revision", err)
	}
	slices.SortFunc(stored.Items, func(a, b metav1.PartialObjectMetadata) int { return compareRevisions(b.ObjectMeta, a.ObjectMeta) })
	var kept []string
	if wrote {
		kept = []string{l.visit.run.id}
	} else {
		l.revision = nil
	}
	for _, secret := range stored.Items {
		run := secret.Labels[runLabel]
		if len(kept) < revisionsKept && run != l.visit.run.id {
			kept = addMissing(kept, run)
		}
		if !slices.Contains(kept, run) {
			_, _ = client.Do(ctx, deleteRequest(secrets(secret.Namespace)+"/"+secret.Name, guard{uid: secret.UID})) // the next run tries again
		}
	}
	return nil
}

// compareRevisions goes by the server's clock, and within one of its seconds by the operators'.
func compareRevisions(a, b metav1.ObjectMeta) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), startOf(a).Compare(startOf(b)))
}

func startOf(revision metav1.ObjectMeta) time.Time {
	started, _ := time.Parse(time.RFC3339Nano, revision.Annotations["fleetdeck/started"]) // without it, it sorts first
	return started
}

// decodeRevision joins the Secrets of one revision.
func decodeRevision(parts []corev1.Secret) (*revision, error) {
	index := func(s corev1.Secret) int {
		i, _ := strconv.Atoi(s.Annotations["fleetdeck/part"]) // a wrong one shows when it is unpacked
		return i
	}
	slices.SortFunc(parts, func(a, b corev1.Secret) int { return index(a) - index(b) })
	head := parts[0]
	fail := func(err error) (*revision, error) {
		return nil, fmt.Errorf("the revision in Secret %s/%s %w", head.Namespace, head.Name, err)
	}
	if err := checkVersion(head.Annotations["fleetdeck/version"], revisionVersion); err != nil {
		return fail(err)
	}
	var packed []byte
	for _, part := range parts {
		packed = append(packed, part.Data["revision.gz"]...)
	}
	read := &revision{head: head.ObjectMeta}
	if text, err := unpack(packed); err != nil || json.Unmarshal(text, read) != nil {
		return fail(fmt.Errorf("is damaged; %d of its %s parts are there", len(parts), head.Annotations["fleetdeck/parts"]))
	}
	letters := map[byte]Outcome{'d': Done, 's': Skipped, 'f': Failed}
	for i := range read.Changes {
		if read.outcomes = append(read.outcomes, Unknown); i < len(head.Data["outcomes"]) {
			read.outcomes[i] = cmp.Or(letters[head.Data["outcomes"][i]], Unknown)
		}
	}
	return read, nil
}

// mayHaveHappened is false for a change that is known to have written nothing.
func (r *revision) mayHaveHappened(i int) bool {
	return r.outcomes[i] == Done || r.outcomes[i] == Unknown
}
