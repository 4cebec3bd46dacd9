package envtest

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// unpack saves some programs of a gzipped tar file in a new folder, wherever they lie in it. It follows and makes no link.
func unpack(compressed io.Reader, folder string, programs []string) error {
	plain, err := gzip.NewReader(compressed)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	missing := slices.Clone(programs)
	entries := tar.NewReader(plain)
	for {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if !filepath.IsLocal(entry.Name) {
			return fmt.Errorf("its entry %q would land outside the folder", entry.Name)
		}
		place := slices.Index(missing, path.Base(entry.Name))
		if place < 0 || entry.Typeflag != tar.TypeReg {
			continue
		}
		if err := saveProgram(filepath.Join(folder, missing[place]), entries); err != nil {
			return err
		}
		missing = slices.Delete(missing, place, place+1)
	}
	if len(missing) > 0 {
		return fmt.Errorf("it holds no %s", missing[0])
	}
	return nil
}

func saveProgram(name string, content io.Reader) error {
	file, err := os.OpenFile(name, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
