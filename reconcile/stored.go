package reconcile

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetdeck/internal/k8s/kube"
)

// partSize keeps one ConfigMap or Secret well under the server's limit of 1 MiB.
const partSize = 768 << 10

func pack(content []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(content) // a buffer cannot fail
	_ = writer.Close()
	return packed.Bytes()
}

func unpack(packed []byte) ([]byte, error) {
	const most = 512 << 20
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(reader, most))
}

var errNewer = errors.New("was written by a newer fleetdeck; upgrade this one")

// checkVersion accepts the format versions from 1 to newest.
func checkVersion(text string, newest int) error {
	switch version, err := strconv.Atoi(text); {
	case err != nil || version < 1:
		return errors.New("is damaged: it has no format version")
	case version > newest:
		return fmt.Errorf("has format version %d and %w", version, errNewer)
	}
	return nil
}

// stateMetadata marks an object as fleetdeck's own record. It lacks the bundle's label, so that it is never taken for a part of it.
func stateMetadata(bundle *Bundle, role, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Namespace: bundle.stateNamespace(), Labels: map[string]string{stateLabel: role, ofLabel: bundle.Name}}
}

// put creates an object in a collection or, if it has a resource version, replaces that version.
func put[T any](ctx context.Context, client kube.Client, collection string, metadata metav1.ObjectMeta, object T) (metav1.ObjectMeta, error) {
	request := kube.Request{Method: http.MethodPost, Path: collection, ContentType: "application/json", Body: kube.JSON(object)}
	if metadata.ResourceVersion != "" {
		request.Method, request.Path = http.MethodPut, collection+"/"+metadata.Name
	}
	stored, err := kube.Into[metav1.PartialObjectMetadata](ctx, client, request)
	return stored.ObjectMeta, err
}

// raced reports whether put lost against another writer, or against its own first attempt.
func raced(err error, metadata metav1.ObjectMeta) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) && metadata.ResourceVersion != ""
}

func deleteRequest(path string, g guard) kube.Request {
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground), Preconditions: &metav1.Preconditions{}}
	if g.uid != "" {
		options.Preconditions.UID = &g.uid
	}
	if g.version != "" {
		options.Preconditions.ResourceVersion = &g.version
	}
	return kube.Request{Method: http.MethodDelete, Path: path, ContentType: "application/json", Body: kube.JSON(options)}
}

// stateError says what to do about the two usual reasons why a bundle's records cannot be reached.
func stateError(bundle *Bundle, doing string, err error) error {
	advice := ""
	switch {
	case apierrors.IsForbidden(err):
		advice = "; grant that, or choose another namespace with stateNamespace or --state-namespace"
	case apierrors.IsNotFound(err):
		advice = "; create it, or choose another with stateNamespace or --state-namespace"
	}
	return fmt.Errorf("bundle %s: cannot %s in namespace %q: %w%s", bundle.Name, doing, bundle.stateNamespace(), err, advice)
}
