package desired

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"fleetdeck/internal/base/child"
	"fleetdeck/internal/base/faultlist"
	"fleetdeck/internal/base/textfile"
	"fleetdeck/reconcile/manifest"
)

// This file finds the kinds that a chart may ask for with .Capabilities.APIVersions.Has.
// An API group that is unknown does not tell its kinds, and helm does not tell what a chart has asked.

const (
	pullTimeout = 2 * time.Minute
	// maxChartDepth bounds how deep archives of subcharts and linked folders are followed.
	maxChartDepth = 10
	// maxChartText bounds all that is read of one chart.
	maxChartText = 4 * textfile.MaxSize
)

// kindAfterSlash matches the end of "metrics.k8s.io/v1beta1/PodMetrics", and of a format such as "%s/PodMetrics".
var kindAfterSlash = regexp.MustCompile(`(?:v\d+(?:(?:alpha|beta)\d+)?|%[sv]|["'])/([A-Z][A-Za-z0-9]*)`)

var errChartTooLarge = errors.New("it is too large or too deeply nested to be searched")

// kindSearch gathers the names of kinds in the files of one chart.
type kindSearch struct {
	kinds     map[string]bool
	bytesLeft int64
}

// kindsNamedIn searches a chart, its subcharts and its values files.
func kindsNamedIn(ctx context.Context, chart *manifest.Chart) (map[string]bool, error) {
	root := chart.Path
	if root == "" {
		var err error
		root, err = os.MkdirTemp("", "fleetdeck-chart-")
		if err != nil {
			return nil, err
		}
		defer func() { _ = os.RemoveAll(root) }()
		if err := pullChart(ctx, chart, root); err != nil {
			return nil, err
		}
	}
	search := &kindSearch{kinds: map[string]bool{}, bytesLeft: maxChartText}
	for _, path := range append([]string{root}, chart.Values...) {
		if err := search.addPath(path, 0); err != nil {
			return nil, fmt.Errorf("%s: %w", chart, err)
		}
	}
	return search.kinds, nil
}

// pullChart leaves out what helm says of a failure, which may quote a password in the repository's address.
func pullChart(ctx context.Context, chart *manifest.Chart, folder string) error {
	ctx, cancel := context.WithTimeout(ctx, pullTimeout)
	defer cancel()
	args := []string{
		"pull", "--destination=" + folder, "--repo=" + chart.Repository, "--version=" + chart.Version, "--", chart.Name,
	}
	if err := child.Command(ctx, "helm", args...).Run(); err != nil {
		return faultlist.Transient(fmt.Errorf("helm pull: %w", err))
	}
	return nil
}

// addPath searches a file or a folder. It follows links, as helm does.
func (s *kindSearch) addPath(root string, depth int) error {
	if depth > maxChartDepth {
		return errChartTooLarge
	}
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return err
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		isClutter := err == nil && path != root && textfile.Clutter(entry.Name())
		switch {
		case err != nil:
			return err
		case isClutter && entry.IsDir():
			return filepath.SkipDir
		case isClutter:
			return nil
		case entry.Type()&fs.ModeSymlink != 0:
			return s.addPath(path, depth+1)
		case entry.Type().IsRegular():
			return s.addFile(path, depth)
		}
		return nil
	})
}

func (s *kindSearch) addFile(path string, depth int) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return s.addContent(path, file, depth)
}

func (s *kindSearch) addContent(name string, file io.Reader, depth int) error {
	content, err := io.ReadAll(io.LimitReader(file, s.bytesLeft))
	if err != nil {
		return err
	}
	s.bytesLeft -= int64(len(content))
	if s.bytesLeft == 0 || depth > maxChartDepth {
		return errChartTooLarge
	}
	if strings.HasSuffix(name, ".tgz") || strings.HasSuffix(name, ".tar.gz") {
		return s.addArchive(content, depth+1)
	}
	for _, match := range kindAfterSlash.FindAllSubmatch(content, -1) {
		s.kinds[string(match[1])] = true
	}
	return nil
}

func (s *kindSearch) addArchive(content []byte, depth int) error {
	unzipped, err := gzip.NewReader(bytes.NewReader(content))
	if err != nil {
		return err
	}
	archive := tar.NewReader(unzipped)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := s.addContent(header.Name, archive, depth); err != nil {
			return err
		}
	}
}
