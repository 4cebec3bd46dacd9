package reconcile

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
)

// comparer plans single objects on one member. Its errors mean that the member did not answer.
type comparer struct {
	client  kube.Client
	unit    *unit
	options *Options
}

// errExists says that an object which was thought missing is there.
var errExists = errors.New("the object exists")

// inspect reads an object and plans it. It returns no operation if nothing would change.
func (c *comparer) inspect(ctx context.Context, w *want) (*operation, *unstructured.Unstructured, error) {
	if w.obstacle != "" {
		return blocked(w, w.obstacle), nil, nil
	}
	if w.awaitsCRD {
		return unvalidated(w, w.object.Object, "its CRD does not exist yet"), nil, nil
	}
	for attempt := 1; ; attempt++ {
		live, err := c.client.Get(ctx, w.path())
		if err != nil {
			op, err := rejected(w, nil, err)
			return op, nil, err
		}
		op, err := c.compare(ctx, w, live)
		switch {
		case !errors.Is(err, errExists):
			return op, live, err
		case attempt == 3:
			return blocked(w, "someone else keeps creating and deleting it"), nil, nil
		}
	}
}

// compare plans w against live, which is nil for a missing object.
func (c *comparer) compare(ctx context.Context, w *want, live *unstructured.Unstructured) (*operation, error) {
	if w.removal != "" {
		return c.planRemoval(ctx, w, live)
	}
	if live == nil {
		return c.planCreate(ctx, w)
	}
	if live.GetDeletionTimestamp() != nil {
		return blocked(w, "is being deleted"+heldBy(live)+"; it can be created again once it is gone"), nil
	}
	return c.planUpdate(ctx, w, live)
}

func heldBy(live *unstructured.Unstructured) string {
	finalizers, _, _ := unstructured.NestedStringSlice(live.Object, "spec", "finalizers") // a Namespace keeps its own there
	if finalizers = append(live.GetFinalizers(), finalizers...); len(finalizers) == 0 {
		return ""
	}
	return ", held up by finalizer " + strings.Join(finalizers, ", ")
}

func (c *comparer) planCreate(ctx context.Context, w *want) (*operation, error) {
	response, err := c.client.Do(ctx, applyRequest(w, w.object.Object, guard{version: onlyCreate}, true))
	if apierrors.IsConflict(err) {
		return nil, errExists
	}
	if missing, ok := c.missingFoundation(err); ok {
		return unvalidated(w, w.object.Object, missing.String()+" does not exist yet"), nil
	}
	if err != nil {
		return rejected(w, nil, c.blameCRD(w, err))
	}
	op := creation(w, w.object.Object)
	op.warnings = warnings(response, w, nil)
	return op, nil
}

// missingFoundation finds out whether a dry-run failed only for want of something that the plan creates.
func (c *comparer) missingFoundation(err error) (key, bool) {
	if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return key{}, false
	}
	message := strings.ToLower(err.Error())
	i := slices.IndexFunc(c.unit.foundations, func(k key) bool {
		kind, name := strings.ToLower(k.Kind), strings.ToLower(k.Name)
		return strings.Contains(message, kind) && (strings.Contains(message, `"`+name+`" not found`) || strings.Contains(message, name+" was found"))
	})
	if i < 0 {
		return key{}, false
	}
	return c.unit.foundations[i], true
}

// blameCRD says what to do where a field may be unknown only because the bundle's newer CRD is not there yet.
func (c *comparer) blameCRD(w *want, err error) error {
	if !strings.Contains(err.Error(), "field not declared in schema") ||
		!slices.Contains(c.unit.foundations, key{Group: crdKind.Group, Kind: crdKind.Kind, Name: w.resource.GroupResource().String()}) {
		return err
	}
	return fmt.Errorf("%w; if an update of its CRD adds the field, apply that, then plan again", err)
}

// creation is shown as its manifest, since defaults differ between versions.
func creation(w *want, send map[string]any) *operation {
	op := &operation{want: w, action: Create, send: send, after: masked(withoutOwnerUIDs(send)), change: w.digest}
	if _, owned := ownersPath.Get(send); owned {
		op.change = digestOf(withoutOwnerUIDs(send))
	}
	return op
}

func unvalidated(w *want, send map[string]any, why string) *operation {
	op := creation(w, send)
	op.notes, op.shaky = []string{"not validated where " + why}, true
	return op
}

func (c *comparer) planUpdate(ctx context.Context, w *want, live *unstructured.Unstructured) (*operation, error) {
	send, err := c.transit(w, live)
	if err != nil {
		return blocked(w, scrub(err.Error(), w, live)), nil
	}
	if send == nil || c.unchanged(w, send, live) {
		return nil, nil
	}
	op := &operation{want: w, action: Update, send: send}
	response, after, err := c.dryRun(ctx, op, live)
	if immutable := immutableFields(err); len(immutable) > 0 {
		return c.planReplace(ctx, op, live, immutable)
	}
	if err != nil {
		return rejected(w, live, c.blameCRD(w, err))
	}
	found := differences(w, live.Object, after.Object)
	if recorded := c.unit.entry(w.key); len(found) == 0 {
		if c.unit.name() == "" || recorded.UID == live.GetUID() || w.releases() {
			return nil, nil
		}
		op.reason = "is as it should be, and only has to be recorded in the bundle's inventory"
	}
	op.describe(live, after.Object, found)
	op.warnings = warnings(response, w, live)
	c.checkOwner(op, live)
	c.remember(op, live, after)
	return op, nil
}

// dryRun returns what an update would make of an object. Where an apply would leave fields behind, it gives op a patch.
func (c *comparer) dryRun(ctx context.Context, op *operation, live *unstructured.Unstructured) (response kube.Response, after *unstructured.Unstructured, err error) {
	if !appliedByKubectl(live) && len(leftovers(op.want, op.send, live)) == 0 {
		if response, err = c.client.Do(ctx, applyRequest(op.want, op.send, guard{}, true)); err == nil {
			after, err = kube.Decode(response.Body)
		}
		if err != nil || !lingers(live, after) {
			return response, after, err
		}
	}
	if response, err = c.planTakeover(ctx, op, live); err == nil {
		after, err = kube.Decode(response.Body)
	}
	return response, after, err
}

// rejected turns the server's refusal into a blocked operation, and passes on any other error.
func rejected(w *want, live *unstructured.Unstructured, err error) (*operation, error) {
	if !kube.Answered(err) || apierrors.IsUnauthorized(err) {
		return nil, err
	}
	op := blocked(w, scrub(err.Error(), w, live))
	op.passing = apierrors.IsInternalError(err) && !strings.Contains(err.Error(), "typed") || apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err)
	return op, nil
}

func scrub(message string, w *want, live *unstructured.Unstructured) string {
	for _, object := range []*unstructured.Unstructured{w.object, live} {
		if object != nil {
			message = secret.Scrub(message, object.Object)
		}
	}
	return message
}

func warnings(response kube.Response, w *want, live *unstructured.Unstructured) []string {
	texts := response.Warnings()
	for i := range texts {
		texts[i] = scrub(texts[i], w, live)
	}
	return texts
}

// onlyCreate is a resource version that no stored object has, so an apply that carries it creates or conflicts.
const onlyCreate = "1"

func guarded(object map[string]any, g guard) map[string]any {
	if g.version != "" {
		object = fields.Named("metadata", "resourceVersion").With(object, g.version)
	}
	if g.uid != "" { // with the version alone, a deleted object would be created again
		object = fields.Named("metadata", "uid").With(object, string(g.uid))
	}
	return object
}

func writeQuery(dryRun bool) url.Values {
	query := url.Values{"fieldManager": {fieldManager}, "fieldValidation": {"Strict"}}
	if dryRun {
		query.Set("dryRun", "All")
	}
	return query
}

func patchRequest(w *want, kind types.PatchType, body []byte, dryRun bool) kube.Request {
	return kube.Request{Method: http.MethodPatch, Path: w.path(), Query: writeQuery(dryRun), ContentType: string(kind), Body: body}
}

// applyRequest forces ownership: the diff has named each manager that loses a field.
func applyRequest(w *want, object map[string]any, g guard, dryRun bool) kube.Request {
	request := patchRequest(w, types.ApplyPatchType, kube.JSON(guarded(object, g)), dryRun)
	request.Query.Set("force", "true")
	return request
}
