package write

import (
	"context"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
)

// Hook creates the object of a chart's hook. It sends a POST, since the server may have to make up the name.
type Hook struct {
	Object *desired.Object
}

func (h Hook) request(dryRun bool) kube.Request {
	query := writeQuery(dryRun)
	query.Del("fieldValidation") // Helm 3 lets an unknown field pass
	return kube.Request{
		Method:      http.MethodPost,
		Path:        kube.Path(h.Object.Resource, h.Object.Namespace, ""),
		Query:       query,
		ContentType: "application/json",
		Body:        kube.JSON(h.Object.Content),
	}
}

// DryRun implements Strategy. "Already exists" means valid.
func (h Hook) DryRun() kube.Request { return h.request(true) }

// Send implements Strategy. It applies over an object that exists, as Helm 4 does.
func (h Hook) Send(ctx context.Context, sender *Sender, _ Guard) (*unstructured.Unstructured, error) {
	if h.Object.Name == "" { // a second attempt could start the hook twice
		once := *sender
		once.Client.Attempts = 1
		return once.store(ctx, h.request(false))
	}
	live, err := sender.store(ctx, h.request(false))
	if apierrors.IsAlreadyExists(err) {
		return Overwrite{Object: h.Object, Content: h.Object.Content}.Send(ctx, sender, Guard{})
	}
	return live, err
}

// Remove deletes one life of the hook's object, and waits until that has gone.
func (h Hook) Remove(ctx context.Context, sender *Sender, live *unstructured.Unstructured) error {
	named := *h.Object
	named.Name = live.GetName()
	left, err := Delete{Object: &named}.Send(ctx, sender, Guard{UID: live.GetUID()})
	if apierrors.IsConflict(err) { // another has its name by now
		return nil
	}
	if err != nil {
		return err
	}
	return awaitGone(ctx, sender, &named, live.GetUID(), left)
}
