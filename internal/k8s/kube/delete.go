package kube

import (
	"net/http"
	"net/url"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Deletion deletes one object, and leaves its dependents to the garbage collector.
type Deletion struct {
	Path string
	// UID and ResourceVersion are preconditions, where they are set.
	UID             types.UID
	ResourceVersion string
	DryRun          bool
	// Orphan keeps the object's dependents, which the garbage collector otherwise deletes.
	Orphan bool
}

// Request returns the request to send.
func (d Deletion) Request() Request {
	request := Request{Method: http.MethodDelete, Path: d.Path, ContentType: "application/json"}
	options := metav1.DeleteOptions{
		PropagationPolicy: new(metav1.DeletePropagationBackground),
		Preconditions:     &metav1.Preconditions{},
	}
	if d.Orphan {
		options.PropagationPolicy = new(metav1.DeletePropagationOrphan)
	}
	if d.UID != "" {
		options.Preconditions.UID = &d.UID
	}
	if d.ResourceVersion != "" {
		options.Preconditions.ResourceVersion = &d.ResourceVersion
	}
	if d.DryRun {
		// The server goes by the body, and Client by the query.
		options.DryRun = []string{metav1.DryRunAll}
		request.Query = url.Values{"dryRun": options.DryRun}
	}
	request.Body = JSON(options)
	return request
}
