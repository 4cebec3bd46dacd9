package reconcile

import (
	"cmp"
	"context"
	"net/url"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/kube"
)

var (
	claimKind  = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	volumeKind = schema.GroupKind{Kind: "PersistentVolume"}
)

// checkCascade holds back the deletion of an object that takes others, or data, with it.
func (c *comparer) checkCascade(ctx context.Context, op *operation, live *unstructured.Unstructured) error {
	text := func(path ...string) string {
		value, _, _ := unstructured.NestedString(live.Object, path...) // it only describes
		return value
	}
	catalog := c.unit.member.Catalog
	var paths []string
	switch op.groupKind() {
	case claimKind:
		op.require(AllowCascade, "the data in its volume ("+text("spec", "resources", "requests", "storage")+") may go with it")
		return nil
	case volumeKind:
		op.require(AllowCascade, "its data ("+text("spec", "capacity", "storage")+") may go with it")
		return nil
	case namespaceKind:
		for _, kind := range catalog.Kinds() {
			if kind.Namespaced && kind.Can("list") && kind.Can("delete") && kind.Kind != "Event" && catalog.Versions(kind.GroupKind())[0].Version == kind.Version {
				paths = append(paths, kube.Path(kind.Resource, op.Name, ""))
			}
		}
	case crdKind:
		if versions := catalog.Versions(schema.GroupKind{Group: text("spec", "group"), Kind: text("spec", "names", "kind")}); len(versions) > 0 {
			paths = append(paths, kube.Path(versions[0].Resource, "", ""))
		}
	default:
		return nil
	}
	count, complete := c.count(ctx, paths)
	op.contents = &contents{count, count, !complete || len(paths) == 0 || op.groupKind() == namespaceKind && len(catalog.Failures()) > 0}
	op.needs, op.shaky = op.needs|AllowCascade, true
	return ctx.Err()
}

// contents is how many objects a delete takes with it on each of some members.
// It is kept apart from the reason, or the same delete would be a row for each count.
type contents struct {
	least, most int
	partial     bool
}

func (c *contents) join(other *contents) *contents {
	if c == nil || other == nil {
		return cmp.Or(c, other)
	}
	return &contents{min(c.least, other.least), max(c.most, other.most), c.partial || other.partial}
}

func (c *contents) String() string {
	if c == nil {
		return ""
	}
	amount := printable.Count(c.most, "object")
	if c.least < c.most {
		amount = strconv.Itoa(c.least) + " to " + amount
	}
	if c.partial {
		amount = "at least " + amount
	}
	return amount + " would go with it"
}

func (c *comparer) count(ctx context.Context, paths []string) (count int, complete bool) {
	var mu sync.Mutex
	complete = true
	client := c.client
	client.Attempts = 3
	async.Each(paths, objectsAtOnce, func(path string) {
		page, err := client.ListMetadata(ctx, path, url.Values{"limit": {"500"}})
		mu.Lock()
		defer mu.Unlock()
		count += len(page.Items)
		if rest := page.Metadata.RemainingItemCount; rest != nil {
			count += int(*rest)
		} else if err != nil || page.Metadata.Continue != "" {
			complete = false
		}
	})
	return count, complete
}
