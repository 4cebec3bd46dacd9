package diff

import (
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/store"
)

// RecordNames notes in an inventory under which name its cluster is applied to.
func RecordNames(inventory *store.Inventory, target *desired.Target) {
	if !target.MemberLeft || inventory.Member == "" {
		inventory.Member = target.Member.Name
	}
}
