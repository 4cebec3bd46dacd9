package diff

import (
	"cmp"
	"context"
	"net/url"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/object"
)

// Cascade is how many objects a delete takes with it on each of some members.
// It is kept apart from the reason, or the same delete would be a row for each count.
type Cascade struct {
	least, most int
	// incomplete is true if not all could be counted.
	incomplete bool
}

// Join returns the range that covers both. Either may be nil.
func (c *Cascade) Join(other *Cascade) *Cascade {
	if c == nil || other == nil {
		return cmp.Or(c, other)
	}
	return &Cascade{least: min(c.least, other.least), most: max(c.most, other.most), incomplete: c.incomplete || other.incomplete}
}

// String gives "3 to 5 objects would go with it", or "" for nil.
func (c *Cascade) String() string {
	if c == nil {
		return ""
	}
	amount := printable.Count(c.most, "object")
	if c.least < c.most {
		amount = strconv.Itoa(c.least) + " to " + amount
	}
	if c.incomplete {
		amount = "at least " + amount
	}
	return amount + " would go with it"
}

// checkCascade requires consent for the deletion of an object that takes others, or data, with it.
func checkCascade(
	ctx context.Context, client kube.Client, catalog *discovery.Catalog, op *Operation, live *unstructured.Unstructured,
) error {
	switch op.GroupKind() {
	case object.ClaimKind:
		size := object.StringAt(live.Object, "spec", "resources", "requests", "storage")
		op.require(object.AllowCascade, "the data in its volume ("+size+") may go with it")
		return nil
	case object.VolumeKind:
		size := object.StringAt(live.Object, "spec", "capacity", "storage")
		op.require(object.AllowCascade, "its data ("+size+") may go with it")
		return nil
	case object.NamespaceKind:
		op.Cascade = countObjects(ctx, client, collectionsInNamespace(catalog, op.Name))
		op.Cascade.incomplete = op.Cascade.incomplete || len(catalog.Failures()) > 0
	case object.CRDKind:
		op.Cascade = countObjects(ctx, client, collectionsOfCRD(catalog, live))
	default:
		return nil
	}
	op.Needs |= object.AllowCascade
	op.uncacheable = true // the count changes with other objects
	return ctx.Err()
}

// collectionsInNamespace has a path for each kind that a namespace can hold, other than events.
func collectionsInNamespace(catalog *discovery.Catalog, namespace string) []string {
	var paths []string
	for _, kind := range catalog.Kinds() {
		isPreferred := catalog.Versions(kind.GroupKind())[0].Version == kind.Version
		if isPreferred && kind.Namespaced && kind.Can("list") && kind.Can("delete") && kind.Kind != "Event" {
			paths = append(paths, kube.Path(kind.Resource, namespace, ""))
		}
	}
	return paths
}

// collectionsOfCRD has the path of a CRD's objects, or none if its kind is not served.
func collectionsOfCRD(catalog *discovery.Catalog, crd *unstructured.Unstructured) []string {
	versions := catalog.Versions(schema.GroupKind{
		Group: object.StringAt(crd.Object, "spec", "group"),
		Kind:  object.StringAt(crd.Object, "spec", "names", "kind"),
	})
	if len(versions) == 0 {
		return nil
	}
	return []string{kube.Path(versions[0].Resource, "", "")}
}

// countObjects reads one page of each collection.
func countObjects(ctx context.Context, client kube.Client, collections []string) *Cascade {
	client.Attempts = 3 // the count only describes
	count := 0
	incomplete := len(collections) == 0
	var mu sync.Mutex
	async.Each(collections, object.AtOnce, func(path string) {
		page, err := client.ListMetadata(ctx, path, url.Values{"limit": {"500"}})
		mu.Lock()
		defer mu.Unlock()
		count += len(page.Items)
		if rest := page.Metadata.RemainingItemCount; rest != nil {
			count += int(*rest)
		} else if err != nil || page.Metadata.Continue != "" {
			incomplete = true
		}
	})
	return &Cascade{least: count, most: count, incomplete: incomplete}
}
