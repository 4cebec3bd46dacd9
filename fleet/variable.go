package fleet

import "maps"

// NameVariable is the variable that holds a member's name. No label or rule takes its place.
const NameVariable = "cluster"

// Variable is a value for ${name} in a bundle.
type Variable struct {
	// Text is the value as it was written.
	Text string
	// Typed is true if Text is the YAML of a number or a boolean.
	Typed bool
}

// withVariables returns the variables of both sets, and changes neither. Those of later win.
func withVariables(earlier, later map[string]Variable) map[string]Variable {
	if len(earlier) == 0 {
		return later
	}
	if len(later) == 0 {
		return earlier
	}
	joined := maps.Clone(earlier)
	maps.Copy(joined, later)
	return joined
}
