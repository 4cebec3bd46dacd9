// Package realpath gives a file one name, however it was reached.
package realpath

import "path/filepath"

// Of makes a path absolute, and follows its links if it exists.
func Of(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
