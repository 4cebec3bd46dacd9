package review

import "fleetdeck/fleet"

// VariablesOn returns a member's values for the variables that the variants of a group refer to.
func VariablesOn(g *Group, member string) map[string]fleet.Variable { return g.content.values[member] }
