package write

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
)

const (
	// onlyCreate is a resource version that no stored object has, so an apply that carries it creates or conflicts.
	onlyCreate = "1"
	// newKindAttempts is how often an object is sent to a server that does not know its new CRD yet.
	newKindAttempts = 6
)

// Create makes an object that does not exist, and conflicts if it does. It is a server-side
// apply and no POST, or later applies would conflict with the fields of this first write.
type Create struct {
	Object  *desired.Object
	Content map[string]any
	Owners  Owners
}

func (c Create) request(dryRun bool) kube.Request {
	return applyRequest(c.Object.Address, c.Content, Guard{ResourceVersion: onlyCreate}, dryRun)
}

// DryRun implements Strategy.
func (c Create) DryRun() kube.Request { return c.request(true) }

// Send implements Strategy.
func (c Create) Send(ctx context.Context, sender *Sender, _ Guard) (*unstructured.Unstructured, error) {
	for attempt := 1; ; attempt++ {
		live, err := sender.store(ctx, c.request(false))
		if err == nil {
			return c.Owners.move(ctx, sender, c.Object, live)
		}
		if content, hadNulls := WithoutRefusedNulls(c.Content, err); hadNulls { // no dry-run may have found them
			c.Content = content
			return c.Send(ctx, sender, Guard{})
		}
		// Each of several API servers learns of a new CRD in its own time.
		kindUnknown := c.Object.AwaitsCRD && apierrors.IsNotFound(err)
		if !kindUnknown || attempt == newKindAttempts {
			return nil, err
		}
		if !async.Sleep(ctx, kube.Backoff(attempt, 100*time.Millisecond, 2*time.Second)) {
			return nil, err
		}
	}
}

// Apply updates an object with a server-side apply.
type Apply struct {
	Object  *desired.Object
	Content map[string]any
	Owners  Owners
}

func (a Apply) request(guard Guard, dryRun bool) kube.Request {
	return applyRequest(a.Object.Address, a.Content, guard, dryRun)
}

// DryRun implements Strategy.
func (a Apply) DryRun() kube.Request { return a.request(Guard{}, true) }

// Send implements Strategy.
func (a Apply) Send(ctx context.Context, sender *Sender, guard Guard) (*unstructured.Unstructured, error) {
	live, err := sender.update(ctx, a.Object, guard, a.request)
	if err != nil {
		return nil, err
	}
	return a.Owners.move(ctx, sender, a.Object, live)
}

// Overwrite applies a manifest whatever is there. It is for an object that a hook of the same name has just replaced.
type Overwrite struct {
	Object  *desired.Object
	Content map[string]any
}

// DryRun implements Strategy.
func (o Overwrite) DryRun() kube.Request {
	return applyRequest(o.Object.Address, o.Content, Guard{}, true)
}

// Send implements Strategy.
func (o Overwrite) Send(ctx context.Context, sender *Sender, _ Guard) (*unstructured.Unstructured, error) {
	return sender.store(ctx, applyRequest(o.Object.Address, o.Content, Guard{}, false))
}
