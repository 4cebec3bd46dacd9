package manifest

import (
	"iter"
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
	folder string // what its paths are relative to
}

func secretGeneratorsIn(path string, document yamldoc.Document) []secretGenerator {
	var entries []yamldoc.Document
	switch {
	case document.Child("kind").Text() == "SecretGenerator":
		entries = []yamldoc.Document{document}
	case isKustomization(filepath.Base(path)):
		entries = document.Child("secretGenerator").Items()
	}
	generators := make([]secretGenerator, len(entries))
	for i, entry := range entries {
		generators[i] = secretGenerator{Document: entry, folder: filepath.Dir(path)}
	}
	return generators
}

// sources yields the real path of each file that the generator reads.
func (g secretGenerator) sources() iter.Seq2[string, sourceKind] {
	return func(yield func(string, sourceKind) bool) {
		for _, entry := range g.Child("files").Items() {
			if !yield(g.resolve(pathOfFileSource(entry.Text())), wholeFile) {
				return
			}
		}
		for _, entry := range append(g.Child("envs").Items(), g.Child("env")) {
			if entry.Text() != "" && !yield(g.resolve(entry.Text()), envFile) {
				return
			}
		}
	}
}

func (g secretGenerator) resolve(path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(g.folder, path)
	}
	return realpath.Of(path)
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
	_, err := os.Stat(g.resolve(path))
	return err == nil || isRemoteFile(path)
}

// pathOfFileSource takes "key=path", or a path alone.
func pathOfFileSource(source string) string {
	if _, path, hasKey := strings.Cut(source, "="); hasKey {
		return path
	}
	return source
}

func isRemoteFile(path string) bool {
	return strings.HasPrefix(path, "https://") || strings.HasPrefix(path, "http://")
}

// sourceExtensions are those by which a missing file is told from a value that stands in its place.
var sourceExtensions = []string{
	".conf", ".crt", ".env", ".ini", ".json", ".key", ".pem", ".properties", ".toml", ".txt", ".yaml", ".yml",
}

func looksLikeFile(text string) bool {
	return slices.Contains(sourceExtensions, filepath.Ext(text)) && !strings.ContainsAny(text, "=:@ \n")
}
