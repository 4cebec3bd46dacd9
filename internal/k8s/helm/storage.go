package helm

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetdeck/internal/k8s/kube"
)

const (
	secretType = "helm.sh/release.v1"
	dataKey    = "release"
	jsonType   = "application/json"
)

// RevisionsKept is how many records a release keeps, as by Helm's default.
const RevisionsKept = 10

// Storage reads and writes the records of one release, in the Secrets where Helm keeps them by default.
type Storage struct {
	Client  kube.Client
	Release ID
}

// Collection is the path of the Secrets.
func (s Storage) Collection() string { return kube.Path(kube.Core("secrets"), s.Release.Namespace, "") }

// Selector matches the release's records there.
func (s Storage) Selector() string { return Selector + ",name=" + s.Release.Name }

// Heads lists the records without reading them.
func (s Storage) Heads(ctx context.Context) (Heads, error) {
	page, err := s.Client.ListMetadata(ctx, s.Collection(), kube.Labelled(s.Selector()))
	return HeadsOf(page.Items), err
}

// Read returns the record of a head.
func (s Storage) Read(ctx context.Context, head Head) (*Record, error) {
	secret, err := kube.Into[corev1.Secret](ctx, s.Client, kube.Request{Path: s.pathOf(head)})
	if err != nil {
		return nil, err
	}
	return Decode(secret.Data[dataKey])
}

func (s Storage) pathOf(head Head) string {
	return s.Collection() + "/" + url.PathEscape(head.Metadata.Name)
}

// Create stores a new revision, and fails if that exists. It takes the user's own labels from last, which may be zero.
func (s Storage) Create(ctx context.Context, record *Record, last Head) (Head, error) {
	return s.send(ctx, s.createRequest(record, last))
}

// TryCreate finds out whether a revision may be created. It sends a dry-run, and no part of the chart or the values.
func (s Storage) TryCreate(ctx context.Context, revision int, last Head) error {
	request := s.createRequest(&Record{Revision: revision}, last)
	request.Query = url.Values{"dryRun": {metav1.DryRunAll}}
	_, err := s.Client.Do(ctx, request)
	return err
}

func (s Storage) createRequest(record *Record, last Head) kube.Request {
	metadata := metav1.ObjectMeta{
		Name:   fmt.Sprintf("sh.helm.release.v1.%s.v%d", s.Release.Name, record.Revision),
		Labels: maps.Clone(last.Metadata.Labels),
	}
	delete(metadata.Labels, "modifiedAt")
	body := s.secretOf(record, metadata, "createdAt")
	return kube.Request{Method: http.MethodPost, Path: s.Collection(), ContentType: jsonType, Body: body}
}

// Replace stores another state of a revision, and conflicts if anyone has written it since its head was read.
func (s Storage) Replace(ctx context.Context, record *Record, head Head) (Head, error) {
	body := s.secretOf(record, head.Metadata, "modifiedAt")
	return s.send(ctx, kube.Request{Method: http.MethodPut, Path: s.pathOf(head), ContentType: jsonType, Body: body})
}

// Delete removes a revision, unless anyone has written it since its head was read.
func (s Storage) Delete(ctx context.Context, head Head) error {
	deletion := kube.Deletion{Path: s.pathOf(head), UID: head.Metadata.UID, ResourceVersion: head.Metadata.ResourceVersion}
	if _, err := s.Client.Do(ctx, deletion.Request()); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

func (s Storage) secretOf(record *Record, metadata metav1.ObjectMeta, timeLabel string) []byte {
	labels := map[string]string{}
	maps.Copy(labels, metadata.Labels)
	labels["owner"] = "helm"
	labels["name"] = s.Release.Name
	labels["status"] = string(record.Info.Status)
	labels["version"] = strconv.Itoa(record.Revision)
	labels[timeLabel] = strconv.FormatInt(time.Now().Unix(), 10)
	metadata.Labels = labels
	return kube.JSON(corev1.Secret{ObjectMeta: metadata, Type: secretType, Data: map[string][]byte{dataKey: record.Encode()}})
}

func (s Storage) send(ctx context.Context, request kube.Request) (Head, error) {
	stored, err := kube.Into[metav1.PartialObjectMetadata](ctx, s.Client, request)
	return HeadOf(stored.ObjectMeta), err
}
