package manifest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fleetdeck/internal/base/realpath"
	"fleetdeck/internal/base/yamldoc"
)

// sourceKind says how a generator of Secrets reads a file.
type sourceKind int

const (
	notASource sourceKind = iota
	wholeFile
	envFile
)

// secretGenerator is an entry of a kustomization's secretGenerator, or an object of the kind SecretGenerator.
type secretGenerator struct {
	yamldoc.Document
	// folders are those of the kustomizations that may run it. Its paths are relative to that folder, and not to its own file.
	folders []string
}

// sources has the real path of each file that the generator may read.
func (g secretGenerator) sources() map[string]sourceKind {
	kinds := map[string]sourceKind{}
	for _, entry := range g.Child("files").Items() {
		for _, path := range g.resolve(pathOfFileSource(entry.Text())) {
			kinds[path] = wholeFile
		}
	}
	for _, entry := range append(g.Child("envs").Items(), g.Child("env")) {
		if entry.Text() == "" {
			continue
		}
		for _, path := range g.resolve(entry.Text()) {
			kinds[path] = envFile
		}
	}
	return kinds
}

// resolve returns the real paths that a path of the generator may mean.
func (g secretGenerator) resolve(path string) []string {
	if filepath.IsAbs(path) {
		return []string{realpath.Of(path)}
	}
	var resolved []string
	for _, folder := range g.folders {
		resolved = append(resolved, realpath.Of(filepath.Join(folder, path)))
	}
	return resolved
}

// check gives the line of each entry that kustomize will refuse, since its own message can show none of them.
func (g secretGenerator) check() []error {
	var faults []error
	for i, entry := range g.Child("literals").Items() {
		if key, _, hasValue := strings.Cut(entry.Text(), "="); key == "" || !hasValue {
			const fault = "secretGenerator: literals[%d] must be KEY=value; quote one that has a comma"
			faults = append(faults, entry.Errorf(fault, i))
		}
	}
	for i, entry := range g.Child("files").Items() {
		if !g.hasFile(pathOfFileSource(entry.Text())) {
			faults = append(faults, entry.Errorf("secretGenerator: files[%d] names no file; a value belongs under literals", i))
		}
	}
	for i, entry := range g.Child("envs").Items() {
		if !g.hasFile(entry.Text()) {
			faults = append(faults, entry.Errorf("secretGenerator: envs[%d] names no file; a value belongs under literals", i))
		}
	}
	return faults
}

func (g secretGenerator) hasFile(path string) bool {
	return isRemoteFile(path) || slices.ContainsFunc(g.resolve(path), func(resolved string) bool {
		_, err := os.Stat(resolved)
		return err == nil
	})
}

// pathOfFileSource takes "key=path", or a path alone.
func pathOfFileSource(source string) string {
	if _, path, hasKey := strings.Cut(source, "="); hasKey {
		return path
	}
	return source
}

func isRemoteFile(path string) bool {
	scheme, _, hasScheme := strings.Cut(path, "://")
	return hasScheme && (strings.EqualFold(scheme, "https") || strings.EqualFold(scheme, "http"))
}

// sourceExtensions are those by which a missing file is told from a value that stands in its place.
var sourceExtensions = []string{
	".conf", ".crt", ".env", ".ini", ".json", ".key", ".pem", ".properties", ".toml", ".txt", ".yaml", ".yml",
}

func looksLikeFile(text string) bool {
	return slices.Contains(sourceExtensions, filepath.Ext(text)) && !strings.ContainsAny(text, "=:@ \n")
}
