package fleet

import (
	"encoding/json"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
)

var clusterAPIKind = schema.GroupKind{Group: "cluster.x-k8s.io", Kind: "Cluster"}

// clusterAPIStatus says whether a hub serves Cluster API's Clusters.
type clusterAPIStatus struct {
	// resource is empty if it does not, or if that is unknown.
	resource schema.GroupVersionResource
	unknown  bool
}

func clusterAPIStatusOf(catalog *discovery.Catalog) clusterAPIStatus {
	if versions := catalog.Versions(clusterAPIKind); len(versions) > 0 {
		return clusterAPIStatus{resource: versions[0].Resource}
	}
	return clusterAPIStatus{unknown: catalog.Support(clusterAPIKind.WithVersion("")) == discovery.Unknown}
}

// clusterLabels are the labels of a hub's Cluster objects, which Cluster API does not copy to their Secrets.
type clusterLabels struct {
	// byCluster holds them by "namespace/name". It is nil until they are listed.
	byCluster map[string]map[string]string
	fault     error
}

// newClusterLabels is settled from the start if there is nothing to list.
func newClusterLabels(status clusterAPIStatus) clusterLabels {
	switch {
	case status.unknown:
		return clusterLabels{fault: errors.New("API group " + clusterAPIKind.Group + " is unknown")}
	case status.resource.Empty():
		return clusterLabels{byCluster: map[string]map[string]string{}}
	}
	return clusterLabels{}
}

func (l *clusterLabels) isSettled() bool { return l.byCluster != nil || l.fault != nil }

func (l *clusterLabels) replace(items []json.RawMessage) {
	l.byCluster = map[string]map[string]string{}
	l.fault = nil
	for _, item := range items {
		l.change(item, false)
	}
}

func (l *clusterLabels) change(item json.RawMessage, deleted bool) {
	var cluster metav1.PartialObjectMetadata
	if err := json.Unmarshal(item, &cluster); err != nil {
		return
	}
	id := cluster.Namespace + "/" + cluster.Name
	if deleted {
		delete(l.byCluster, id)
	} else {
		l.byCluster[id] = cluster.Labels
	}
}

// addTo gives the candidates of Cluster API the labels of their Clusters, and the report what is amiss with those.
// While the labels are unknown such a candidate is invalid, since they may be what selects or protects it.
// Without the right to read them they never will be known, so that is only a warning.
func (l *clusterLabels) addTo(r *report, hub string) {
	isForbidden := apierrors.IsForbidden(l.fault)
	concerned := false
	for i := range r.candidates {
		c := &r.candidates[i]
		if c.clusterObject == "" {
			continue
		}
		concerned = true
		c.labels = labels.Merge(c.labels, l.byCluster[c.clusterObject])
		if l.byCluster == nil && !isForbidden {
			c.settings = invalidSettings(fmt.Errorf("the labels of its Cluster cannot be read: %w", l.fault))
		}
	}
	switch {
	case !concerned || l.fault == nil:
	case isForbidden:
		const warning = "hub %s: may not list or watch clusters.%s, so the labels of its Clusters may select and protect nothing"
		r.warnings = append(r.warnings, fmt.Sprintf(warning, hub, clusterAPIKind.Group))
	default:
		r.problems = append(r.problems, fmt.Sprintf("hub %s: cannot read its Clusters: %v", hub, l.fault))
	}
}
