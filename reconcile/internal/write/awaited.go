package write

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
)

// Awaited is a write that the server refuses until another has taken effect, such as the update of a CRD.
type Awaited struct {
	Strategy
	// What completes the message "waiting for ...".
	What  string
	Limit time.Duration
}

// Send implements Strategy. It repeats the dry-run until that is accepted. Past the limit, the write itself meets the refusal.
func (a Awaited) Send(ctx context.Context, sender *Sender, guard Guard) (*unstructured.Unstructured, error) {
	deadline := time.Now().Add(a.Limit)
	for attempt := 1; time.Now().Before(deadline); attempt++ {
		err := a.try(ctx, sender.Client)
		sendMayMend := apierrors.IsConflict(err) || len(kube.RefusedNulls(err)) > 0
		if err == nil || !kube.Answered(err) || sendMayMend {
			break
		}
		sender.OnWait("waiting for " + a.What)
		if !async.Sleep(ctx, kube.Backoff(attempt, 50*time.Millisecond, time.Second)) {
			break
		}
	}
	sender.OnWait("")
	return a.Strategy.Send(ctx, sender, guard)
}

// try returns the server's refusal of the write. A server may accept a takeover's patch and drop the
// fields that its schema lacks so far, so the manifest is tried as an apply first.
func (a Awaited) try(ctx context.Context, client kube.Client) error {
	if takeover, isTakeover := a.Strategy.(Takeover); isTakeover {
		_, err := client.Do(ctx, Apply{Object: takeover.Patch.Object, Content: takeover.Content}.DryRun())
		if kube.IsUnreadableManifest(err) {
			return err
		}
	}
	_, err := client.Do(ctx, a.DryRun())
	return err
}
