// Package boolsort compares booleans, which cmp.Compare does not, for use in the comparison functions of package slices.
package boolsort

// FalseFirst sorts false before true.
func FalseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// TrueFirst sorts true before false.
func TrueFirst(a, b bool) int { return FalseFirst(b, a) }
