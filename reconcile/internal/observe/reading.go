package observe

import (
	"context"
	"fmt"
	"net/url"
	"path"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile/internal/object"
)

// Request reads one object, or a collection. Saved plans store it.
type Request struct {
	Collection string `json:"collection"`
	// Name is empty for all that match Selector.
	Name     string `json:"name,omitempty"`
	Selector string `json:"selector,omitempty"`
	// MetadataOnly leaves out the bodies of a collection's objects.
	MetadataOnly bool `json:"metadataOnly,omitempty"`
}

func (r Request) query() url.Values {
	if r.Selector == "" {
		return nil
	}
	return kube.Labelled(r.Selector)
}

// send makes the request, and returns the body with a digest of it. The body is nil if the object does not exist.
func (r Request) send(ctx context.Context, client kube.Client) (body []byte, state string, err error) {
	request := kube.Request{Path: r.Collection, Query: r.query()}
	if r.Name != "" {
		request.Path += "/" + url.PathEscape(r.Name)
	}
	if r.MetadataOnly {
		request.Accept = kube.MetadataList
	}
	response, err := client.Do(ctx, request)
	if apierrors.IsNotFound(err) {
		return nil, object.DigestOf([]any{}).Hex(), nil
	}
	if err != nil {
		return nil, "", err
	}
	answer, err := kube.Decode(response.Body)
	if err != nil {
		return nil, "", err
	}
	return response.Body, r.stateOf(answer), nil
}

// volatilePaths change without meaning anything to a chart.
var volatilePaths = []fields.Path{
	fields.Named("metadata", "resourceVersion"), fields.Named("metadata", "managedFields"), fields.Named("status", "conditions"),
}

// stateOf returns a digest that changes with the answer. For Secrets it covers only the UID and the resource version, so that
// no value can be guessed from it.
func (r Request) stateOf(answer *unstructured.Unstructured) string {
	items := []any{answer.Object}
	if r.Name == "" {
		items, _ = answer.Object["items"].([]any)
	}
	states := []any{}
	for _, item := range items {
		content, _ := item.(map[string]any)
		if r.MetadataOnly || path.Base(r.Collection) == "secrets" || secret.HasValues(content) {
			live := unstructured.Unstructured{Object: content}
			states = append(states, string(live.GetUID())+" "+live.GetResourceVersion())
		} else {
			states = append(states, fields.WithoutAll(content, volatilePaths))
		}
	}
	return object.DigestOf(states).Hex()
}

// Reading is a request with a digest of its answer, by which a later change can be detected. Saved plans store it.
type Reading struct {
	Request
	// Subject says what was read, for the operator.
	Subject string `json:"subject"`
	State   string `json:"state"`
}

// WhyOutdated repeats the requests of some readings, and describes the first whose answer has
// changed. It returns "" if none has.
func WhyOutdated(ctx context.Context, client kube.Client, readings []Reading) (string, error) {
	for _, reading := range readings {
		_, state, err := reading.send(ctx, client)
		if err != nil {
			return "", fmt.Errorf("%s cannot be read again: %w", reading.Subject, err)
		}
		if state != reading.State {
			return reading.Subject + " has changed since the plan was made; plan again", nil
		}
	}
	return "", nil
}
