package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/object"
)

// This file finds the inventories of a cluster, whatever bundles they are of.

const inventorySelector = object.StateLabel + "=inventory"

// InventoryHead is what an inventory tells without its entries.
type InventoryHead struct {
	Location Location
	// Objects counts the entries.
	Objects int
	// Run is the one that wrote the inventory last.
	Run string
	// Release is the Helm release that the bundle keeps, or zero.
	Release helm.ID
	// Err says why Objects or Release is not known.
	Err error
}

// InventoryList has the inventories that were found in a cluster.
type InventoryList struct {
	Heads []InventoryHead
	// Partial is true if ConfigMaps may not be listed in all namespaces, so that there may be others.
	Partial bool
}

// Has reports whether an inventory was found at a location.
func (l InventoryList) Has(location Location) bool {
	return slices.ContainsFunc(l.Heads, func(head InventoryHead) bool { return head.Location == location })
}

// ListInventories looks in all namespaces. Where that is forbidden it lists the namespaces of expected, and where that is
// too it reads those of expected that name a bundle. It returns the server's refusal only if nothing at all may be read.
func ListInventories(ctx context.Context, client kube.Client, expected []Location) (InventoryList, error) {
	heads, refusal := listInventoriesIn(ctx, client, metav1.NamespaceAll)
	if !apierrors.IsForbidden(refusal) {
		return InventoryList{Heads: heads}, refusal
	}
	list := InventoryList{Partial: true}
	for _, namespace := range namespacesToSearch(client, expected) {
		heads, err := listInventoriesIn(ctx, client, namespace)
		if apierrors.IsForbidden(err) {
			heads, err = getInventoriesIn(ctx, client, namespace, expected, err)
		}
		if apierrors.IsForbidden(err) {
			continue
		}
		if err != nil {
			return list, err
		}
		list.Heads = append(list.Heads, heads...)
		refusal = nil
	}
	return list, refusal
}

func namespacesToSearch(client kube.Client, expected []Location) []string {
	namespaces := []string{metav1.NamespaceDefault}
	for _, location := range expected {
		namespaces = distinct.Append(namespaces, location.Namespace)
	}
	if scoped, isScoped := client.Transport.(kube.Scoped); isScoped {
		namespaces = distinct.Append(namespaces, scoped.NamespacesOf(kube.Core("configmaps"))...)
	}
	return slices.DeleteFunc(namespaces, func(namespace string) bool { return namespace == metav1.NamespaceAll })
}

func listInventoriesIn(ctx context.Context, client kube.Client, namespace string) ([]InventoryHead, error) {
	request := kube.Request{Path: Location{Namespace: namespace}.configMaps(), Query: kube.Labelled(inventorySelector)}
	page, err := kube.Into[kube.Page[corev1.ConfigMap]](ctx, client, request)
	return inventoryHeads(page.Items), err
}

// getInventoriesIn reads the expected inventories of a namespace by name. It returns refusal if it may read none.
func getInventoriesIn(
	ctx context.Context, client kube.Client, namespace string, expected []Location, refusal error,
) ([]InventoryHead, error) {
	var found []corev1.ConfigMap
	for _, location := range distinct.Append(nil, expected...) {
		if location.Namespace != namespace || location.Bundle == "" {
			continue
		}
		stored, err := kube.Into[corev1.ConfigMap](ctx, client, kube.Request{Path: location.Inventory().Path()})
		switch {
		case apierrors.IsForbidden(err):
			continue
		case err == nil:
			found = append(found, stored)
		case !apierrors.IsNotFound(err):
			return nil, err
		}
		refusal = nil
	}
	return inventoryHeads(found), refusal
}

func inventoryHeads(stored []corev1.ConfigMap) []InventoryHead {
	var heads []InventoryHead
	for _, configMap := range stored {
		location, isInventory := InventoryLocation(configMap.ObjectMeta)
		if !isInventory {
			continue
		}
		head := InventoryHead{Location: location, Run: configMap.Data["run"]}
		count, countErr := entryCount(configMap)
		release, releaseErr := keptRelease(configMap)
		if err := cmp.Or(countErr, releaseErr); err != nil {
			const unreadable = "bundle %s: its inventory, ConfigMap %s/%s, %w"
			head.Err = fmt.Errorf(unreadable, location.Bundle, configMap.Namespace, configMap.Name, err)
		}
		head.Objects = count
		head.Release = release
		heads = append(heads, head)
	}
	return heads
}

func entryCount(head corev1.ConfigMap) (int, error) {
	if err := CheckVersion(head.Data["version"], inventoryVersion); err != nil {
		return 0, err
	}
	count, err := strconv.Atoi(head.Data["count"])
	if err != nil || count < 0 {
		return 0, errors.New(`is damaged in its key "count"`)
	}
	return count, nil
}

func keptRelease(head corev1.ConfigMap) (helm.ID, error) {
	var release helm.ID
	if err := decodeKey(head, "release", &release); err != nil {
		return helm.ID{}, err
	}
	return release, nil
}

// InventoryLocation tells which bundle a ConfigMap is the inventory of. A copy under another name is that of none.
func InventoryLocation(metadata metav1.ObjectMeta) (location Location, isInventory bool) {
	location = Location{Bundle: metadata.Labels[object.OfLabel], Namespace: metadata.Namespace}
	isBundleName := len(validation.IsDNS1123Label(location.Bundle)) == 0
	return location, isBundleName && metadata.Name == location.name()
}

// InventoryWatch describes the metadata of the inventories in one namespace. The caller adds the functions to call.
func InventoryWatch(namespace string) kube.Watch {
	path := Location{Namespace: namespace}.configMaps()
	return kube.Watch{Path: path, Query: kube.Labelled(inventorySelector), MetadataOnly: true}
}
