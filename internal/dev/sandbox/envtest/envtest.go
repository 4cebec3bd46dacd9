// Package envtest downloads the Kubernetes project's prebuilt test servers, from the index that setup-envtest reads.
package envtest

import (
	"bytes"
	"context"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/url"
	"runtime"
	"strconv"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"fleetdeck/internal/dev/sandbox/meter"
)

// The most bytes that are read. The real files have less than a tenth.
const (
	maxIndexSize   = 16 << 20
	maxArchiveSize = 1 << 30
)

// index is the content of envtest-releases.yaml.
type index struct {
	// Releases has the archives by version, such as v1.34.0, and then by file name.
	Releases map[string]map[string]archive `json:"releases"`
}

// archive is a gzipped tar file with the programs of one version for one platform.
type archive struct {
	// Hash is its SHA-512, in hexadecimal.
	Hash string `json:"hash"`
	// SelfLink is its address, which in a mirror may be relative to that of the index.
	SelfLink string `json:"selfLink"`

	version string
}

// Source is an index and the archives that it lists. It reads the index when that is first needed.
type Source struct {
	IndexURL string
	// MaxSilence is how long a server may send nothing, before its answer or within it.
	MaxSilence time.Duration
	Progress   io.Writer

	index *index
	// failure is why the source has been given up.
	failure error
}

// Fetch puts some programs of the latest patch of a minor version, such as "1.34", into a new folder.
// Nothing is unpacked unless the archive has the SHA-512 that the index gives.
//
// Once a download has failed, later calls fail alike and at once, so that a missing network is waited for only once.
func (s *Source) Fetch(ctx context.Context, minor, folder string, programs ...string) error {
	if s.index == nil && s.failure == nil {
		s.index, s.failure = s.readIndex(ctx)
	}
	if s.failure != nil {
		return s.failure
	}
	latest, isListed := s.index.latest(minor)
	if !isListed {
		return fmt.Errorf("the index has no archive of %s for %s/%s", minor, runtime.GOOS, runtime.GOARCH)
	}
	s.failure = s.fetchArchive(ctx, latest, folder, programs)
	return s.failure
}

func (s *Source) readIndex(ctx context.Context) (*index, error) {
	address, err := s.resolve("")
	if err != nil {
		return nil, err
	}
	_, _ = fmt.Fprintf(s.Progress, "Looking for prebuilt Kubernetes test servers at %s...\n", address.Host)
	content, err := download{address: address, maxSize: maxIndexSize, maxSilence: s.MaxSilence}.run(ctx)
	if err != nil {
		return nil, err
	}
	var read index
	if err := yaml.Unmarshal(content, &read); err != nil || len(read.Releases) == 0 {
		return nil, fmt.Errorf("%s is not an index of envtest releases", address.Redacted())
	}
	return &read, nil
}

// resolve returns the address of a link in the index. That of the empty link is the index's own.
func (s *Source) resolve(link string) (*url.URL, error) {
	base, err := url.Parse(s.IndexURL)
	if err != nil || base.Host == "" {
		return nil, errors.New("the address of the index is not an http or https URL")
	}
	return base.Parse(link)
}

func (s *Source) fetchArchive(ctx context.Context, listed archive, folder string, programs []string) error {
	address, err := s.resolve(listed.SelfLink)
	if err != nil {
		return err
	}
	shown := meter.Start(s.Progress, "Downloading Kubernetes "+listed.version)
	content, err := download{address: address, maxSize: maxArchiveSize, maxSilence: s.MaxSilence, meter: shown}.run(ctx)
	shown.End(err)
	if err != nil {
		return err
	}
	hash := sha512.Sum512(content)
	if !strings.EqualFold(hex.EncodeToString(hash[:]), listed.Hash) {
		return fmt.Errorf("%s does not have the SHA-512 that the index gives", address.Redacted())
	}
	if err := unpack(bytes.NewReader(content), folder, programs); err != nil {
		return fmt.Errorf("%s: %w", address.Redacted(), err)
	}
	return nil
}

// latest finds this platform's archive of the highest patch of a minor version. It passes over alphas and betas.
func (i *index) latest(minor string) (found archive, isListed bool) {
	highest := -1
	for version, archives := range i.Releases {
		patch, err := strconv.Atoi(strings.TrimPrefix(version, "v"+minor+"."))
		candidate, hasPlatform := archives[fmt.Sprintf("envtest-%s-%s-%s.tar.gz", version, runtime.GOOS, runtime.GOARCH)]
		if err == nil && hasPlatform && patch > highest {
			highest = patch
			found = candidate
			found.version = version
		}
	}
	return found, highest >= 0
}
