package reconcile

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// This file reads what the records in a cluster tell of its protection, for a restart or a scale.

// recordedProtection is what a cluster's records say about its protection, which the current settings may not show.
type recordedProtection struct {
	// names are those that the cluster had in earlier runs. One that is not selected now may be protected.
	names []object.ClusterName
	// wasProtected is true if the workload's bundle is not in the settings, and its last run found the cluster protected.
	wasProtected bool
}

// protectionReader finds the records that concern one workload on one member.
type protectionReader struct {
	client   kube.Client
	workload object.Key
	// bundle is the one that the workload's label names, if it has one.
	bundle string
	// inSettings are the locations of the settings' bundles. alsoSearched are further places to look in.
	inSettings, alsoSearched []store.Location
}

// read takes the protection from the inventory of the workload's bundle, or else of any bundle in the settings. It ignores
// records that it may not read, since a user who may restart a workload need not have that right.
func (r protectionReader) read(ctx context.Context) (recordedProtection, error) {
	if r.bundle == "" && len(r.inSettings) == 0 {
		return recordedProtection{}, nil
	}
	location, inventory, err := r.findInventory(ctx)
	if inventory == nil {
		return recordedProtection{}, unlessForbidden(err)
	}
	recorded := recordedProtection{names: inventory.Names}
	if !slices.Contains(r.inSettings, location) {
		recorded.wasProtected, err = store.WasProtected(ctx, r.client, location)
	}
	return recorded, unlessForbidden(err)
}

// findInventory returns no inventory if there is none, or none could be read.
func (r protectionReader) findInventory(ctx context.Context) (store.Location, *store.Inventory, error) {
	list, err := store.ListInventories(ctx, r.client, slices.Concat(r.inSettings, r.alsoSearched))
	if err != nil {
		return store.Location{}, nil, err
	}
	var ofBundle, others []store.Location
	for _, head := range list.Heads {
		switch isInSettings := slices.Contains(r.inSettings, head.Location); {
		case head.Location.Bundle == r.bundle && isInSettings:
			ofBundle = slices.Insert(ofBundle, 0, head.Location)
		case head.Location.Bundle == r.bundle:
			ofBundle = append(ofBundle, head.Location)
		case isInSettings:
			others = append(others, head.Location)
		}
	}
	for _, location := range slices.Concat(ofBundle, others) {
		inventory, readErr := store.ReadInventory(ctx, r.client, location)
		if readErr != nil {
			err = readErr
			continue
		}
		// A bundle of the same name in another state namespace may be another team's.
		if slices.Contains(r.inSettings, location) || !inventory.Entry(r.workload).IsZero() {
			return location, inventory, nil
		}
	}
	return store.Location{}, nil, err
}

func unlessForbidden(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}
