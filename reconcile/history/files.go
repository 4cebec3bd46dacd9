package history

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
)

// runFileName matches the names that runs get. Its groups are the run's ID, and within that the second of its start.
var runFileName = regexp.MustCompile(`^((\d{8}-\d{6})-[a-z0-9]{4})` + regexp.QuoteMeta(extension) + `$`)

// runFile is a regular file that is named as the record of a run. It may hold anything.
type runFile struct {
	id string
	// started sorts by time.
	started  string
	modified time.Time
	size     int64
}

// listRunFiles returns those of a folder, the run that started last first. A folder that does not exist has none.
func listRunFiles(folder string) ([]runFile, error) {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var files []runFile
	for _, entry := range entries {
		parts := runFileName.FindStringSubmatch(entry.Name())
		if parts == nil || !entry.Type().IsRegular() {
			continue
		}
		if info, err := entry.Info(); err == nil { // another process may have just removed it
			files = append(files, runFile{id: parts[1], started: parts[2], modified: info.ModTime(), size: info.Size()})
		}
	}
	slices.SortFunc(files, func(a, b runFile) int {
		return cmp.Or(strings.Compare(b.started, a.started), lastModifiedFirst(a, b), strings.Compare(b.id, a.id))
	})
	return files, err
}

func lastModifiedFirst(a, b runFile) int { return b.modified.Compare(a.modified) }

// beyondLimit returns the files that are left over once the first ones have filled a limit in bytes.
func beyondLimit(files []runFile, limit int64) []runFile {
	var total int64
	for i, file := range files {
		total += file.size
		if total > limit {
			return files[i:]
		}
	}
	return nil
}
