package kube

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/base/async"
)

// ObjectWatch follows one object of a collection from a known state. Unlike a Watch it never lists,
// so it sees every state that follows, also the last one of an object that is deleted at once.
type ObjectWatch struct {
	Collection, Name string
	// ResourceVersion is that of the known state. Without one, the watch starts with the present state.
	ResourceVersion string
	Changed         func(object *unstructured.Unstructured, deleted bool)
}

// Run watches until ctx ends or the server refuses. If the server has dropped the events, it goes on from the present.
func (o ObjectWatch) Run(ctx context.Context, client Client) {
	stream := watcher{client: client}
	stream.Query = Named(o.Name)
	stream.Changed = func(content json.RawMessage, deleted bool) {
		if object, err := Decode(content); err == nil {
			o.Changed(object, deleted)
		}
	}
	resourceVersion := o.ResourceVersion
	for failures := 1; ; failures++ {
		var err error
		resourceVersion, err = stream.stream(ctx, o.Collection, resourceVersion)
		if err == nil {
			failures = 1
		}
		if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
			resourceVersion = ""
		}
		isRefused := apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err)
		if isRefused || !async.Sleep(ctx, watchPause(err, failures)) {
			return
		}
	}
}
