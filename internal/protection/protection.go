// Package protection holds the rule that a cluster is protected if any name that it has, or may have, is protected.
package protection

import "fleetdeck/fleet"

// Protector returns the first protected one of a cluster's names, or nil. isCertain is false if that is an absent alias.
func Protector(aliases []*fleet.Member, absent []fleet.AbsentAlias) (protector *fleet.Member, isCertain bool) {
	for _, alias := range aliases {
		if alias.Protected {
			return alias, true
		}
	}
	for _, alias := range absent {
		if alias.Member.Protected {
			return alias.Member, false
		}
	}
	return nil, false
}
