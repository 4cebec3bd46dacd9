package diff

import (
	"slices"

	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// maxEarlierNames bounds the names that an inventory keeps beside the current ones, since CI may make up a name for each job.
const maxEarlierNames = 32

// RecordNames notes in an inventory under which names its cluster is applied to. The newest come first.
// consent is what the writes of the run have needed. AllowEmpty among it confirms that the doubted names are gone.
func RecordNames(inventory *store.Inventory, target *desired.Target, consent object.Consent) {
	if !target.MemberLeft || inventory.Member == "" {
		inventory.Member = target.Member.Name
	}
	dropped := slices.Clone(target.Names.Former)
	if consent&object.AllowEmpty != 0 {
		dropped = append(dropped, target.Names.Doubted...)
	}
	if slices.Contains(dropped, inventory.Member) {
		inventory.Member = target.Member.Name
	}
	for _, current := range target.Names.Current {
		dropped = append(dropped, current.Name)
	}
	earlier := slices.DeleteFunc(slices.Clone(inventory.Names), func(name object.ClusterName) bool {
		return slices.Contains(dropped, name.Name)
	})
	inventory.Names = slices.Concat(target.Names.Current, earlier[:min(len(earlier), maxEarlierNames)])
}

// RecordedNames returns the names that the inventories of one member's results have for its cluster.
func RecordedNames(results []*Result) []object.ClusterName {
	var names []object.ClusterName
	for _, result := range results {
		if result.Inventory != nil {
			names = append(names, result.Inventory.Names...)
		}
	}
	return names
}
