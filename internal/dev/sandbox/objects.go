package sandbox

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/yamldoc"
	"fleetdeck/internal/k8s/kube"
)

// Apply writes each document of text as another tool would, under its field manager.
// Namespaced objects must name their namespace.
func (s *Server) Apply(ctx context.Context, manager, text string) error {
	for document, fault := range yamldoc.Parse("manifest", []byte(text)) {
		if fault != nil {
			return fault
		}
		content, _ := document.Value.(map[string]any)
		object := unstructured.Unstructured{Object: content}
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		request := kube.Request{
			Method: http.MethodPatch, Path: kube.Path(resource, object.GetNamespace(), object.GetName()), Body: kube.JSON(content),
			ContentType: string(types.ApplyPatchType), Query: url.Values{"fieldManager": {manager}, "force": {"true"}},
		}
		_, err := s.Client.Do(ctx, request)
		// A kind is served a moment after its CRD is stored.
		for tries := 0; apierrors.IsNotFound(err) && tries < 100 && async.Sleep(ctx, 50*time.Millisecond); tries++ {
			_, err = s.Client.Do(ctx, request)
		}
		if err != nil {
			return fmt.Errorf("%s: %s: %w", s.Name, request.Path, err)
		}
	}
	return nil
}

// Patch sends a patch, written as JSON, under a field manager.
func (s *Server) Patch(ctx context.Context, manager, path string, kind types.PatchType, patch string) error {
	_, err := s.Client.Do(ctx, kube.Request{
		Method: http.MethodPatch, Path: path, Body: []byte(patch), ContentType: string(kind), Query: url.Values{"fieldManager": {manager}},
	})
	return err
}
