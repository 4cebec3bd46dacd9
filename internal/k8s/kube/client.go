// Package kube makes requests to one API server: it retries after transient errors,
// and tells a write that failed from one whose outcome is unknown.
package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metascheme "k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"fleetdeck/internal/base/async"
)

// Client sends requests to one API server. It is a value; copy it to change a setting.
type Client struct {
	// Transport completes a URL that is only a path, and signs the request.
	Transport http.RoundTripper
	// Writable allows requests that change objects. Only an approved run sets it; dry-runs do not need it.
	Writable bool
	// Attempts overrides how often a request is tried. Unless it is 1, a server that answers 429 is still waited for.
	Attempts int
	// ServerErrorAttempts lowers how often a request is tried that is answered with a 5xx, for a path that may stay down.
	// Such a path may also answer 429 for good, and so is not waited for.
	ServerErrorAttempts int
	// OutageWait is how long a request is tried again while the server is out of reach. It has no effect with Attempts.
	OutageWait time.Duration
	// OnRetry is called before each pause between attempts.
	OnRetry func(cause error, pause time.Duration)
}

// Scoped is a transport whose credentials may work in some namespaces only.
type Scoped interface {
	// NamespacesOf returns the namespaces in which to list a resource. "" stands for all at once.
	NamespacesOf(resource schema.GroupVersionResource) []string
}

// Request is one request to an API server. It is a GET unless it has a Method.
type Request struct {
	Method      string
	Path        string // escaped
	Query       url.Values
	Accept      string
	ContentType string
	ETag        string
	Body        []byte
}

func (r Request) writes() bool {
	return r.Method != "" && r.Query.Get("dryRun") != "All"
}

// Response is a server's whole answer. It is also filled in when the server rejects a request.
type Response struct {
	Code   int
	Header http.Header
	Body   []byte
}

// Warnings returns what the server said in Warning headers, such as deprecations.
func (r Response) Warnings() []string {
	headers, _ := utilnet.ParseWarningHeaders(r.Header.Values("Warning")) // a malformed one is dropped
	var texts []string
	for _, header := range headers {
		texts = append(texts, header.Text)
	}
	return texts
}

// Do sends a request until it succeeds, is rejected, or has had its attempts.
// If it is a write that some attempt may have carried out, the error is Uncertain.
func (c Client) Do(ctx context.Context, request Request) (Response, error) {
	if request.writes() && !c.Writable {
		return Response{}, errors.New("refused to write outside an approved run")
	}
	budget := retryBudget{client: c, started: time.Now()}
	uncertain := false
	for attempt := 1; ; attempt++ {
		response, sent, err := c.doOnce(ctx, request)
		if err == nil {
			return response, nil
		}
		if request.writes() && sent && mayHaveLanded(response, err) {
			uncertain = true
		}
		triesAgain := budget.spend(response, err, time.Now())
		if triesAgain && ctx.Err() == nil {
			pause := retryPause(response, attempt)
			if c.OnRetry != nil {
				c.OnRetry(err, pause)
			}
			if async.Sleep(ctx, pause) {
				continue
			}
			response = Response{}
			err = context.Cause(ctx)
		}
		if uncertain {
			err = uncertainError{err}
		}
		return response, err
	}
}

// doOnce makes one attempt. For a write, sent is false only if the request cannot have reached the server.
func (c Client) doOnce(ctx context.Context, request Request) (response Response, sent bool, err error) {
	var connected atomic.Bool
	if request.writes() {
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
			GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
		})
	}
	answer, err := c.send(ctx, request)
	if err != nil {
		return Response{}, connected.Load(), err
	}
	response, err = readResponse(answer)
	return response, true, err
}

// send returns as soon as the headers of the answer have arrived. The caller closes its body.
func (c Client) send(ctx context.Context, request Request) (*http.Response, error) {
	out, err := http.NewRequestWithContext(ctx, request.Method, request.Path, nil)
	if err != nil {
		return nil, err
	}
	if len(request.Body) > 0 {
		out.ContentLength = int64(len(request.Body))
		out.Body = newRequestBody(request.Body)
		out.GetBody = func() (io.ReadCloser, error) { return newRequestBody(request.Body), nil }
	}
	out.URL.RawQuery = request.Query.Encode()
	out.Header.Set("Accept", cmp.Or(request.Accept, "application/json"))
	if request.ContentType != "" {
		out.Header.Set("Content-Type", request.ContentType)
	}
	if request.ETag != "" {
		out.Header.Set("If-None-Match", request.ETag)
	}
	return c.Transport.RoundTrip(out)
}

// readResponse reads and closes the body. It returns a rejection as both a Response and an error.
func readResponse(answer *http.Response) (Response, error) {
	defer func() { _ = answer.Body.Close() }()
	body, err := io.ReadAll(answer.Body)
	if err != nil {
		return Response{}, err
	}
	response := Response{Code: answer.StatusCode, Header: answer.Header, Body: body}
	if response.Code >= http.StatusMultipleChoices && response.Code != http.StatusNotModified {
		return response, statusError(response)
	}
	return response, nil
}

// Stream sends a GET one time, and returns its body as soon as the server has accepted it. The caller closes the body.
func (c Client) Stream(ctx context.Context, path string, query url.Values) (io.ReadCloser, error) {
	answer, err := c.send(ctx, Request{Path: path, Query: query, Accept: "application/json, */*"})
	if err != nil {
		return nil, err
	}
	if answer.StatusCode == http.StatusOK {
		return answer.Body, nil
	}
	_, err = readResponse(answer)
	if err != nil {
		return nil, err
	}
	return http.NoBody, nil // as for a 204
}

// Get returns an object, or nil if it does not exist.
func (c Client) Get(ctx context.Context, path string) (*unstructured.Unstructured, error) {
	response, err := c.Do(ctx, Request{Path: path})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return Decode(response.Body)
}

// Into sends a request, and decodes the answer into a concrete type.
func Into[T any](ctx context.Context, c Client, request Request) (T, error) {
	var value T
	response, err := c.Do(ctx, request)
	if err != nil {
		return value, err
	}
	if err := utiljson.Unmarshal(response.Body, &value); err != nil {
		return value, unreadableAnswer(request.Path)
	}
	return value, nil
}

func unreadableAnswer(path string) error {
	return fmt.Errorf("the answer to %s is not what an API server sends", path)
}

// List returns whole objects of one kind.
func (c Client) List(
	ctx context.Context, kind schema.GroupVersionKind, path string, query url.Values,
) ([]*unstructured.Unstructured, error) {
	page, err := Into[Page[map[string]any]](ctx, c, Request{Path: path, Query: query})
	objects := make([]*unstructured.Unstructured, len(page.Items))
	for i, item := range page.Items {
		objects[i] = &unstructured.Unstructured{Object: item}
		objects[i].SetGroupVersionKind(kind) // the items of a list leave it out
	}
	return objects, err
}

// ListMetadata returns objects without their bodies. It asks for protobuf, which costs both sides far less than JSON.
// A server words its refusals in JSON all the same, since they are no lists of metadata.
func (c Client) ListMetadata(ctx context.Context, path string, query url.Values) (Page[metav1.PartialObjectMetadata], error) {
	response, err := c.Do(ctx, Request{Path: path, Query: query, Accept: protobufMetadataList + "," + MetadataList})
	if err != nil {
		return Page[metav1.PartialObjectMetadata]{}, err
	}
	var list metav1.PartialObjectMetadataList
	if strings.HasPrefix(response.Header.Get("Content-Type"), runtime.ContentTypeProtobuf) {
		_, _, err = protobuf.NewSerializer(metascheme.Scheme, metascheme.Scheme).Decode(response.Body, nil, &list)
	} else {
		err = utiljson.Unmarshal(response.Body, &list)
	}
	if err != nil {
		return Page[metav1.PartialObjectMetadata]{}, unreadableAnswer(path)
	}
	return Page[metav1.PartialObjectMetadata]{Metadata: list.ListMeta, Items: list.Items}, nil
}

// Events returns the events about an object, the newest first.
func (c Client) Events(ctx context.Context, object *unstructured.Unstructured) ([]corev1.Event, error) {
	page, err := Into[Page[corev1.Event]](ctx, c, Request{
		Path:  Path(Core("events"), object.GetNamespace(), ""),
		Query: url.Values{"fieldSelector": {"involvedObject.uid=" + string(object.GetUID())}},
	})
	slices.SortStableFunc(page.Items, func(a, b corev1.Event) int { return LastSeen(b).Compare(LastSeen(a)) })
	return page.Items, err
}

// Follow lists a collection and watches it until ctx ends.
func (c Client) Follow(ctx context.Context, watch Watch) {
	(&watcher{client: c, Watch: watch}).run(ctx)
}

// ListOnce lists a collection as Follow does, without watching it. It returns the list's
// resource version, or "" if the list was put together from those of several namespaces.
func (c Client) ListOnce(ctx context.Context, watch Watch) (string, error) {
	versions, err := (&watcher{client: c, Watch: watch}).list(ctx)
	return versions[watch.Path], err
}

// CollectionPaths returns the paths at which a collection is read. That is its own, unless
// it spans all namespaces and the transport is Scoped.
func (c Client) CollectionPaths(path string) []string {
	scoped, isScoped := c.Transport.(Scoped)
	resource, spansNamespaces := resourceOfCollection(path)
	if !isScoped || !spansNamespaces {
		return []string{path}
	}
	var paths []string
	for _, namespace := range scoped.NamespacesOf(resource) {
		paths = append(paths, Path(resource, namespace, ""))
	}
	return paths
}
