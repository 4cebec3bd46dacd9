// Package store reads and writes the records that a named bundle keeps in a cluster:
// its inventory, its lock and its revisions. docs/stored.md gives their formats.
package store

import (
	"context"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/object"
)

// Location is where one bundle keeps its records in a cluster.
type Location struct {
	Bundle    string
	Namespace string
}

// name is that of the inventory and of the lock, and starts the names of all other records.
func (l Location) name() string { return "fleetdeck-" + l.Bundle }

// Inventory returns the address of the inventory's ConfigMap.
func (l Location) Inventory() object.Address {
	return object.Address{
		Key:      object.Key{Kind: "ConfigMap", Namespace: l.Namespace, Name: l.name()},
		Resource: kube.Core("configmaps"),
	}
}

func (l Location) configMaps() string { return kube.Path(kube.Core("configmaps"), l.Namespace, "") }

func (l Location) secrets() string { return kube.Path(kube.Core("secrets"), l.Namespace, "") }

// metadata marks an object as a record. It lacks the bundle's label, so that it is never taken for a part of the bundle.
func (l Location) metadata(role, name string) metav1.ObjectMeta {
	labels := map[string]string{object.StateLabel: role, object.OfLabel: l.Bundle}
	return metav1.ObjectMeta{Name: name, Namespace: l.Namespace, Labels: labels}
}

// LastWrite returns the run that wrote the inventory last, and the resource version. Both are "" if there is no inventory.
func (l Location) LastWrite(ctx context.Context, client kube.Client) (run, resourceVersion string, err error) {
	head, err := kube.Into[corev1.ConfigMap](ctx, client, kube.Request{Path: l.Inventory().Path()})
	if err != nil && !apierrors.IsNotFound(err) {
		return "", "", l.explain("read its inventory", err)
	}
	return head.Data["run"], head.ResourceVersion, nil
}

// ChartSummaryOf takes the answer to a request for the inventory, which has no body if there is none.
func (l Location) ChartSummaryOf(body []byte, err error) (ChartSummary, error) {
	if err != nil {
		return ChartSummary{}, l.explain("read its inventory", err)
	}
	return chartSummaryOf(body), nil
}

// explain wraps the error of a request, and says what to do about the usual causes.
func (l Location) explain(doing string, err error) error {
	advice := ""
	switch {
	case kube.QuotaShortfall(err) > 0:
		advice = "; a ResourceQuota there leaves no room for the bundle's records: raise it, or delete what is not needed"
	case kube.IsDeniedByAdmission(err):
		advice = "; exempt objects with the label " + object.StateLabel + " from that rule, for instance with an objectSelector"
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		advice = "; once it has gone, create it again"
	case apierrors.IsForbidden(err):
		advice = "; grant that, or choose another namespace with stateNamespace or --state-namespace"
	case apierrors.IsNotFound(err):
		advice = "; create it, or choose another with stateNamespace or --state-namespace"
	}
	return fmt.Errorf("bundle %s: cannot %s in namespace %q: %w%s", l.Bundle, doing, l.Namespace, err, advice)
}

// put creates a record in a collection or, if it has a resource version, replaces that version.
func put(ctx context.Context, client kube.Client, collection string, record metav1.Object) (metav1.ObjectMeta, error) {
	request := kube.Request{Method: http.MethodPost, Path: collection, ContentType: "application/json", Body: kube.JSON(record)}
	if record.GetResourceVersion() != "" {
		request.Method = http.MethodPut
		request.Path = collection + "/" + record.GetName()
	}
	stored, err := kube.Into[metav1.PartialObjectMetadata](ctx, client, request)
	return stored.ObjectMeta, err
}

// lostRace reports whether a write of some resource version failed because another came first,
// which may have been its own first attempt.
func lostRace(err error, resourceVersion string) bool {
	deletedMeanwhile := apierrors.IsNotFound(err) && resourceVersion != ""
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || deletedMeanwhile
}
