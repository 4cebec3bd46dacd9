package manifest

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"fleetdeck/internal/base/realpath"
)

// relativePaths turns the real paths by which a build knows its files into relative ones, as other errors have them.
// It has the working folder and those above it, the nearest first.
type relativePaths []nearFolder

// nearFolder is the working folder or one above it.
type nearFolder struct {
	// relative is ".", "..", "../.." and so on.
	relative string
	// below matches the start of a path below the folder, and itself the folder's own path.
	below, itself *regexp.Regexp
}

// relativePathsFor changes nothing for a kustomization that was given by an absolute path. It does not go
// up as far as the home folder or the root, since what lies beside a repository is clearer by its whole path.
func relativePathsFor(kustomization string) relativePaths {
	if filepath.IsAbs(kustomization) {
		return nil
	}
	home, _ := os.UserHomeDir() // without one, only the root ends the way up
	home = realpath.Of(home)
	var paths relativePaths
	relative := "."
	for folder := realpath.Of("."); folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if relative != "." && folder == home {
			break
		}
		start := `(^|[\s'"(])` + regexp.QuoteMeta(strings.ToValidUTF8(folder, "\uFFFD"))
		paths = append(paths, nearFolder{
			relative: relative,
			below:    regexp.MustCompile(start + regexp.QuoteMeta(string(filepath.Separator))),
			itself:   regexp.MustCompile(start + `($|[:,'")]| is )`),
		})
		relative = filepath.Join(relative, "..")
	}
	return paths
}

// shorten takes a path, or a message with paths in it.
func (p relativePaths) shorten(text string) string {
	for _, folder := range p {
		prefix := ""
		if folder.relative != "." {
			prefix = folder.relative + string(filepath.Separator)
		}
		text = folder.below.ReplaceAllString(text, "${1}"+prefix)
		text = folder.itself.ReplaceAllString(text, "${1}"+folder.relative+"${2}")
	}
	return text
}
