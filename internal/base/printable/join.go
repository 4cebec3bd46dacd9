package printable

import (
	"slices"
	"strings"
)

// Join is strings.Join without the parts that are empty.
func Join(separator string, parts ...string) string {
	filled := slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" })
	return strings.Join(filled, separator)
}
