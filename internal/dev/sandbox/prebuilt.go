package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/dev/sandbox/envtest"
)

// indexVariable has the address of envtest's index. Only `make demo` gives it a default, so no test reaches the real one.
const indexVariable = "ENVTEST_INDEX"

// maxSilence is how long a download waits for a server that sends nothing.
var maxSilence = 8 * time.Second

// prebuiltServers has, for each version, the folder with envtest's etcd and API server. It is empty if there are none.
type prebuiltServers map[string]string

// fetchPrebuilt gets the servers of $ENVTEST_INDEX, unless $KUBEBUILDER_ASSETS or conda-forge supplies them.
// A version that is not to be had gets the newest that is. What is missing is reported, and only an interruption is an error.
func fetchPrebuilt(ctx context.Context, progress io.Writer) (prebuiltServers, error) {
	folders := prebuiltServers{}
	source := &envtest.Source{IndexURL: os.Getenv(indexVariable), MaxSilence: maxSilence, Progress: progress}
	if source.IndexURL == "" || os.Getenv(assetsVariable) != "" || hasMicromamba() {
		return folders, nil
	}
	var newest string
	var firstErr error
	var missing []string
	for _, version := range allVersions {
		minor := minorOf(version)
		path, err := cached("envtest-"+minor, apiServer, func(prefix string) error {
			return source.Fetch(ctx, minor, filepath.Join(prefix, "bin"), etcd, apiServer)
		})
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err != nil {
			firstErr = cmp.Or(firstErr, err)
			missing = append(missing, version)
			continue
		}
		folders[version] = filepath.Dir(path)
		newest = cmp.Or(newest, version)
	}
	if firstErr == nil {
		return folders, nil
	}
	cause := printable.Line(firstErr.Error())
	if newest == "" {
		_, _ = fmt.Fprintf(progress, "No prebuilt servers, so compiled ones are used: %s\n", cause)
		return folders, nil
	}
	var minors []string
	for _, version := range missing {
		folders[version] = folders[newest]
		minors = append(minors, minorOf(version))
	}
	_, _ = fmt.Fprintf(progress, "Kubernetes %s is used in place of %s: %s\n",
		minorOf(newest), strings.Join(minors, " and "), cause)
	return folders, nil
}

// minorOf gives "1.34" for "1.34.3".
func minorOf(version string) string { return version[:strings.LastIndex(version, ".")] }

// binary finds etcd or the API server of a version: the prebuilt one if there is one, and else as serverBinary does.
func (p prebuiltServers) binary(ctx context.Context, progress io.Writer, name, version string) (string, error) {
	if folder, isFetched := p[version]; isFetched {
		return filepath.Join(folder, name), nil
	}
	return serverBinary(ctx, progress, name, version)
}
