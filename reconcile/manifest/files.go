package manifest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fleetdeck/internal/base/textfile"
)

// readPaths finds all files before it parses any, so that too many objects are refused without the cost of parsing them.
func (r *reader) readPaths(ctx context.Context, paths []string) {
	w := walker{onRead: r.OnRead, visited: map[string]bool{}}
	for _, path := range paths {
		if w.visit(ctx, path, realPath(path), nil); w.objects > maxObjects {
			r.overflow(path)
			return
		}
	}
	for i, f := range w.found {
		w.found[i].text = nil // so that each text can be freed once it is parsed
		switch {
		case r.full || ctx.Err() != nil:
			return
		case f.err != nil:
			r.fail(f.err)
		case f.kustomization:
			r.readKustomization(ctx, f.path)
		default:
			r.readText(f.path, f.text, true)
		}
	}
}

// walker lists what there is to read, in order.
type walker struct {
	onRead  func(string)
	visited map[string]bool
	found   []found
	// objects is how many the files hold at least.
	objects int
}

type found struct {
	path          string
	text          []byte
	kustomization bool
	err           error
}

func (w *walker) fail(format string, args ...any) {
	w.found = append(w.found, found{err: fmt.Errorf(format, args...)})
}

// visit takes a file or a folder. above holds the real paths of the folders that lead to it.
func (w *walker) visit(ctx context.Context, path, real string, above []string) {
	if w.objects > maxObjects || ctx.Err() != nil {
		return
	}
	w.onRead(path)
	info, err := os.Stat(path)
	switch {
	case err != nil:
		w.fail("%s: %w; give a file or a folder of manifests", path, textfile.Cause(err))
	case slices.Contains(above, real):
		w.fail("%s: a symlink loop leads back to a folder above it", path)
	case w.visited[real]:
	case info.IsDir():
		w.visited[real] = true
		w.visitFolder(ctx, path, append(slices.Clip(above), real))
	case isKustomization(filepath.Base(path)):
		w.found = append(w.found, found{path: filepath.Dir(path), kustomization: true})
	case len(above) > 0 && !info.Mode().IsRegular():
		w.fail("%s: is not an ordinary file", path)
	default:
		w.visited[real] = true
		text, err := textfile.Read(path)
		w.found = append(w.found, found{path: path, text: text, err: err})
		w.objects += surelyHolds(text)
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

func (w *walker) visitFolder(ctx context.Context, folder string, above []string) {
	entries, err := os.ReadDir(folder)
	switch {
	case err != nil:
		w.fail("%s: %w", folder, textfile.Cause(err))
		return
	case slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return isKustomization(entry.Name()) }):
		w.found = append(w.found, found{path: folder, kustomization: true})
		return
	case slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return entry.Name() == "Chart.yaml" }):
		w.fail("%s: is a Helm chart, whose files are still templates; list it under helm in fleetdeck.yaml", folder)
		return
	}
	for _, entry := range entries {
		name, path := strings.ToLower(entry.Name()), filepath.Join(folder, entry.Name())
		if textfile.Clutter(name) || strings.HasSuffix("."+name, ".fleetdeck.yaml") || name == "fleetdeck.yml" {
			continue
		}
		real, wanted := filepath.Join(above[len(above)-1], entry.Name()), isManifestName(name) || entry.IsDir()
		if !entry.Type().IsRegular() && !entry.IsDir() {
			// A link that leads nowhere may have led to a folder of manifests, so it is an error too.
			info, err := os.Stat(path)
			real, wanted = realPath(path), wanted || err == nil && info.IsDir() || err != nil && filepath.Ext(name) == ""
		}
		if wanted {
			w.visit(ctx, path, real, above)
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
