package manifest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fleetdeck/internal/textfile"
)

// readPath reads a file or a folder. above holds the real paths of the folders that lead to it.
func (r *reader) readPath(ctx context.Context, path string, above []string) {
	if r.full || ctx.Err() != nil {
		return
	}
	r.OnRead(path)
	info, err := os.Stat(path)
	if err != nil {
		r.fail(fmt.Errorf("%s: %w; give a file or a folder of manifests", path, textfile.Cause(err)))
		return
	}
	real := realPath(path)
	switch {
	case slices.Contains(above, real):
		r.fail(fmt.Errorf("%s: a symlink loop leads back to a folder above it", path))
	case r.visited[real]:
	case info.IsDir():
		r.visited[real] = true
		r.readFolder(ctx, path, append(slices.Clip(above), real))
	case isKustomization(filepath.Base(path)):
		r.readKustomization(ctx, filepath.Dir(path))
	case len(above) > 0 && !info.Mode().IsRegular():
		r.fail(fmt.Errorf("%s: is not an ordinary file", path))
	default:
		r.visited[real] = true
		text, err := textfile.Read(path)
		if r.fail(err); err == nil {
			r.readText(path, text, true)
		}
	}
}

func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	return path
}

func (r *reader) readFolder(ctx context.Context, folder string, above []string) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		r.fail(fmt.Errorf("%s: %w", folder, textfile.Cause(err)))
	}
	switch {
	case slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return isKustomization(entry.Name()) }):
		r.readKustomization(ctx, folder)
		return
	case slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return entry.Name() == "Chart.yaml" }):
		r.fail(fmt.Errorf("%s: is a Helm chart, whose files are still templates; list it under helm in fleetdeck.yaml", folder))
		return
	}
	files := 0
	for _, entry := range entries {
		if isManifestName(entry.Name()) && !textfile.Clutter(entry.Name()) {
			files++
		}
	}
	if len(r.Objects)+files > maxObjects { // before the cost of reading them
		r.overflow(folder)
	}
	for _, entry := range entries {
		if r.full {
			return
		}
		name, path := strings.ToLower(entry.Name()), filepath.Join(folder, entry.Name())
		if textfile.Clutter(name) || strings.HasSuffix("."+name, ".fleetdeck.yaml") || name == "fleetdeck.yml" {
			continue
		}
		// A link that leads nowhere may have led to a folder of manifests, so it is an error too.
		info, err := os.Stat(path)
		if isManifestName(name) || err == nil && info.IsDir() || err != nil && filepath.Ext(name) == "" {
			r.readPath(ctx, path, above)
		}
	}
}

func (r *reader) readRaw(name string, raw []byte) {
	text, err := textfile.Decode(raw)
	if err != nil {
		r.fail(fmt.Errorf("%s: %w", name, err))
		return
	}
	r.readText(name, text, true)
}

func isManifestName(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}
