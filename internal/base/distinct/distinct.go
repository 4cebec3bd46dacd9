// Package distinct builds short lists that keep their order and hold no value twice.
package distinct

import "slices"

// Append adds those of items that list lacks.
func Append[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
