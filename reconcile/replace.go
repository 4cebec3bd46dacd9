package reconcile

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
)

// The server has no code for this, only words.
var immutableWords = regexp.MustCompile(`immutable|(may not|cannot|must not) (change|be (changed|updated|modified))|updates to .* are forbidden`)

// immutableFields names what the server refused to change in place.
func immutableFields(err error) []string {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) || status.ErrStatus.Details == nil {
		return nil
	}
	var names []string
	for _, cause := range status.ErrStatus.Details.Causes {
		// The message starts with the refused value, which could hold any word.
		if immutableWords.MatchString(cause.Message[max(strings.LastIndex(cause.Message, `": `), strings.LastIndex(cause.Message, `}: `), 0):]) ||
			strings.HasPrefix(cause.Message, "Forbidden: ") && immutableWords.MatchString(cause.Message) {
			// Older servers start some with a capital, which would make one change two rows.
			first := min(1, len(cause.Field))
			names = addMissing(names, strings.ToLower(cause.Field[:first])+cause.Field[first:])
		}
	}
	return names
}

func (c *comparer) planReplace(ctx context.Context, op *operation, live *unstructured.Unstructured, immutable []string) (*operation, error) {
	op.action, op.patch, op.notes = Replace, nil, nil
	for _, path := range op.ignoredIn(live.Object) {
		if value, present := path.Get(live.Object); present {
			op.send = path.With(op.send, value)
		}
	}
	// Nothing is deleted unless its successor is valid. The server validates before it notices the name.
	request := kube.Request{Method: http.MethodPost, Path: kube.Path(op.resource, op.Namespace, ""), Query: writeQuery(true), ContentType: "application/json", Body: kube.JSON(op.send)}
	if _, err := c.client.Do(ctx, request); err != nil && !apierrors.IsAlreadyExists(err) && !strings.Contains(err.Error(), "already allocated") {
		return rejected(op.want, live, err)
	}
	// No dry-run can show the result, so this is the manifest against live, less what the server will fill in again.
	managers := fields.Managers(live.Object)
	found := slices.DeleteFunc(differences(op.want, live.Object, op.send), func(d fields.Difference) bool {
		if list, isList := d.To.([]any); isList && len(list) == 0 {
			return true
		}
		return d.To == nil && !slices.ContainsFunc(managers, func(m fields.Manager) bool {
			return (m.Applies || slices.Contains(handTools, m.Name)) && m.Set.Holds(live.Object, d.Path)
		})
	})
	op.describe(live, op.send, found)
	op.require(AllowReplace, strings.Join(immutable, ", ")+" cannot be changed in place, so the object is deleted and created again")
	c.checkOwner(op, live)
	c.remember(op, live, nil)
	return op, c.checkCascade(ctx, op, live)
}

func (v *visit) replace(t *task, op *operation) (*unstructured.Unstructured, error) {
	live, err := v.remove(op)
	if err != nil {
		return nil, err
	}
	t.touched = true
	const patience = time.Minute
	for started, attempt := time.Now(), 1; live != nil && live.GetUID() == op.guard.uid; attempt++ {
		if time.Since(started) > patience {
			return nil, fmt.Errorf("it is still there%s; apply again once it is gone", heldBy(live))
		}
		v.run.waiting(v.member.Name, fmt.Sprintf("waiting for %s to go%s", op.key, heldBy(live)))
		async.Sleep(v.ctx, kube.Backoff(attempt, 100*time.Millisecond, 2*time.Second))
		if live, err = v.client.Get(v.ctx, op.path()); err != nil {
			return nil, err
		}
	}
	v.run.waiting(v.member.Name, "")
	return v.create(op)
}
