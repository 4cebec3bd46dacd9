package manifest

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"fleetdeck/internal/base/faultlist"
	"fleetdeck/internal/base/textfile"
	"fleetdeck/internal/base/variables"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/secret"
)

// This file gets remote charts through the user's `helm pull`, which has their repositories and logins.

// exactVersion matches a version that is no range, and so always names the same chart.
var exactVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+([-+][0-9A-Za-z.+-]+)?$`)

// archiveKey tells apart the downloads of chart archives.
type archiveKey struct{ repository, name, version string }

// cachedPath is where a chart's archive stays between processes. It is empty for a chart that is not cached:
// one without an exact version, and one of a repository that only helm's own settings name, since those may change.
func cachedPath(chart *Chart) string {
	folder, err := os.UserCacheDir()
	hasAddress := chart.Repository != "" || strings.Contains(chart.Name, "://")
	if err != nil || !hasAddress || !exactVersion.MatchString(chart.Version) {
		return ""
	}
	address := fmt.Appendf(nil, "%q %q", secret.WithoutCredentials(chart.Repository), secret.WithoutCredentials(chart.Name))
	return filepath.Join(folder, "fleetdeck", "charts", fmt.Sprintf("%x-%s.tgz", sha256.Sum256(address), chart.Version))
}

func isCached(chart *Chart) bool {
	_, err := os.Stat(cachedPath(chart))
	return err == nil
}

// checkPullable lets a version with a variable pass, since that may turn out to be cached.
func checkPullable(chart *Chart) error {
	if _, err := exec.LookPath("helm"); err == nil || isCached(chart) || variables.MayBeIn(chart.Version) {
		return nil
	}
	return faultlist.Transient(fmt.Errorf("%s needs helm, which is not on PATH; install Helm 3 or later", chart))
}

// pullChart pulls a chart once for a cache and, if its version is exact, once for this user.
func pullChart(ctx context.Context, chart *Chart, cache *Cache) (*helm.Files, error) {
	if isCached(chart) {
		if files, err := cache.charts.load(cachedPath(chart), nil); err == nil { // a damaged one is pulled again
			return files, nil
		}
	}
	set := cache.downloads.acquire()
	defer cache.downloads.release(set)
	key := archiveKey{repository: chart.Repository, name: chart.Name, version: chart.Version}
	folder, err := set.getFolder(ctx, key, func(ctx context.Context, folder string) error { return pullInto(ctx, chart, folder) })
	if err != nil {
		return nil, err
	}
	return cache.charts.load(archiveIn(folder), nil)
}

func pullInto(ctx context.Context, chart *Chart, folder string) error {
	args := []string{"pull", "--destination=" + folder, "--repo=" + chart.Repository, "--version=" + chart.Version}
	if _, err := runHelm(ctx, append(args, "--", chart.Name), nil); err != nil {
		return err
	}
	archive := archiveIn(folder)
	if archive == "" {
		return errors.New("what it has pulled is not one chart")
	}
	if cached := cachedPath(chart); cached != "" {
		_ = cacheArchive(archive, cached) // without a cache folder, the next process pulls it again
	}
	return nil
}

// archiveIn returns the path of a folder's only file, or "".
func archiveIn(folder string) string {
	entries, _ := os.ReadDir(folder) // one that cannot be read has none
	if len(entries) != 1 {
		return ""
	}
	return filepath.Join(folder, entries[0].Name())
}

// cacheArchive copies an archive so that no other process sees a part of it.
func cacheArchive(from, to string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	return textfile.Replace(to, content)
}
