package store

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/object"
)

// ReadOtherInventories returns, by namespace, the inventories of the bundle's name in other
// namespaces than that of location. With an error, it still returns those that it could read.
func ReadOtherInventories(ctx context.Context, client kube.Client, location Location) (map[string]*Inventory, error) {
	selector := object.StateLabel + "=inventory," + object.OfLabel + "=" + location.Bundle
	page, err := client.ListMetadata(ctx, Location{Namespace: metav1.NamespaceAll}.configMaps(), kube.Labelled(selector))
	others := map[string]*Inventory{}
	for _, found := range page.Items {
		if found.Namespace == location.Namespace {
			continue
		}
		inventory, readErr := ReadInventory(ctx, client, Location{Bundle: location.Bundle, Namespace: found.Namespace})
		err = errors.Join(err, readErr)
		others[found.Namespace] = inventory
	}
	return others, err
}
