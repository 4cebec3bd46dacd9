package manifest

import (
	"fmt"
	"path/filepath"
)

// boundary is the folder that a kustomization may not read beyond.
type boundary struct {
	// folder is a real path.
	folder string
	// reason completes "FILE is outside".
	reason string
}

// rootAdvice is for a file that kustomize's own rule refuses.
const rootAdvice = "to allow that, give the bundle `kustomize: {root: …}` with a folder that holds both"

func rootBoundary(root string) boundary {
	return boundary{folder: root, reason: fmt.Sprintf("%s, which the bundle names in `kustomize: {root: …}`", root)}
}

func cloneBoundary(remote *clone) boundary {
	return boundary{folder: remote.folder, reason: "the repository of this remote base"}
}

// folderBoundary is kustomize's own rule.
func folderBoundary(folder string) boundary {
	return boundary{folder: folder, reason: "the folder of its kustomization; " + rootAdvice}
}

// check takes a real path.
func (b boundary) check(path string) error {
	if isWithin(b.folder, path) {
		return nil
	}
	return fmt.Errorf("%s is outside %s", path, b.reason)
}

// isWithin reports whether a path is a folder or lies below it. Both are absolute.
func isWithin(folder, path string) bool {
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}
