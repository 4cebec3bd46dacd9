package manifest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"fleetdeck/internal/base/realpath"
	"fleetdeck/internal/base/textfile"
	"fleetdeck/internal/base/yamldoc"
)

// walker goes through files and folders, and lists in order what there is to parse or build.
type walker struct {
	onRead func(string)
	// exclude has globs that are relative to top, the path that is being walked.
	exclude []string
	top     string
	visited map[string]bool // by real path
	inputs  []input
	// minObjects is a lower bound on the number of objects in the files so far.
	minObjects int
	// estimate is what the files so far would cost, and overLimit says that this is too much.
	estimate  yamldoc.Budget
	overLimit *yamldoc.Error
}

// input is a file with its text, a folder with a kustomization, or an error in their place.
type input struct {
	path            string
	text            []byte
	isKustomization bool
	err             error
}

func (w *walker) fail(format string, args ...any) {
	w.inputs = append(w.inputs, input{err: fmt.Errorf(format, args...)})
}

// visit adds a file or a folder. resolved is its real path, and parents are those of the folders that lead to it.
func (w *walker) visit(ctx context.Context, path, resolved string, parents []string) {
	if w.minObjects > maxObjects || w.overLimit != nil || ctx.Err() != nil {
		return
	}
	w.onRead(path)
	info, err := os.Stat(path)
	switch {
	case err != nil:
		w.fail("%s: %w; give a file or a folder of manifests", path, textfile.Cause(err))
	case slices.Contains(parents, resolved):
		w.fail("%s: a symlink loop leads back to a folder above it", path)
	case w.visited[resolved]:
	case info.IsDir():
		w.visited[resolved] = true
		w.visitFolder(ctx, path, append(slices.Clip(parents), resolved))
	case isKustomization(filepath.Base(path)):
		w.inputs = append(w.inputs, input{path: filepath.Dir(path), isKustomization: true})
	case len(parents) > 0 && !info.Mode().IsRegular(): // a pipe is read only if the user names it
		w.fail("%s: is not an ordinary file", path)
	default:
		w.visited[resolved] = true
		text, err := textfile.Read(path)
		w.inputs = append(w.inputs, input{path: path, text: text, err: err})
		w.minObjects += minObjectCount(text)
		w.overLimit = w.estimate.Estimate(path, text)
	}
}

// visitFolder adds the entries of a folder, whose own real path is the last of parents.
func (w *walker) visitFolder(ctx context.Context, folder string, parents []string) {
	entries, err := os.ReadDir(folder)
	switch {
	case err != nil:
		w.fail("%s: %w", folder, textfile.Cause(err))
		return
	case slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return isKustomization(entry.Name()) }):
		w.inputs = append(w.inputs, input{path: folder, isKustomization: true})
		return
	case slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return entry.Name() == "Chart.yaml" }):
		w.fail("%s: is a Helm chart, whose files are still templates; list it under helm in fleetdeck.yaml", folder)
		return
	}
	for _, entry := range entries {
		name := strings.ToLower(entry.Name())
		if textfile.Clutter(name) || isSettingsName(name) {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		resolved := filepath.Join(parents[len(parents)-1], entry.Name())
		wanted := isManifestName(name) || entry.IsDir()
		if mayBeLink := !entry.Type().IsRegular() && !entry.IsDir(); mayBeLink {
			resolved = realpath.Of(path)
			wanted = wanted || mayLeadToFolder(path)
		}
		if wanted && !w.isExcluded(path) {
			w.visit(ctx, path, resolved, parents)
		}
	}
}

func (w *walker) isExcluded(path string) bool {
	if len(w.exclude) == 0 {
		return false
	}
	relative, _ := filepath.Rel(w.top, path) // the path has been joined to top
	return slices.ContainsFunc(w.exclude, func(glob string) bool {
		glob = strings.TrimSuffix(glob, "/")
		if !strings.Contains(glob, "/") {
			glob = "**/" + glob
		}
		return doublestar.MatchUnvalidated(strings.TrimPrefix(glob, "./"), filepath.ToSlash(relative))
	})
}

// mayLeadToFolder is also true for a broken link without an extension. It may have
// led to a folder of manifests, so it must be an error and not be passed over.
func mayLeadToFolder(link string) bool {
	info, err := os.Stat(link)
	if err != nil {
		return filepath.Ext(link) == ""
	}
	return info.IsDir()
}

func isSettingsName(name string) bool {
	return name == "fleetdeck.yaml" || name == "fleetdeck.yml" || strings.HasSuffix(name, ".fleetdeck.yaml")
}

func isManifestName(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}
