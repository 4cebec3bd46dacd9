package textfile

import (
	"errors"
	"os"
	"path/filepath"
)

// Replace writes a temporary file and renames it, so that a reader never sees half of the content.
func Replace(path string, content []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".fleetdeck-*.tmp")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }() // gone already if all went well
	_, writeErr := file.Write(content)
	closeErr := file.Close()
	if err := errors.Join(writeErr, closeErr); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
