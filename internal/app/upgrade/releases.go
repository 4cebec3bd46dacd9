package upgrade

import (
	"context"
	"encoding/base64"
	"errors"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/yamldoc"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/kube"
)

// recordPageSize is small, since a record may have a megabyte.
const recordPageSize = "20"

// errBadManifest does not quote the manifest, since a record holds the release's values and Secrets.
var errBadManifest = errors.New("a manifest in its record is not valid YAML")

var documentSeparator = regexp.MustCompile(`(?m)^---`)

// helmStorage is a kind of object in which Helm keeps its release records.
type helmStorage struct {
	title, resource string
	// isBase64 is true if the server encodes the data, on top of Helm's own encoding.
	isBase64 bool
}

var (
	secretStorage    = helmStorage{title: "Helm's Secrets", resource: "secrets", isBase64: true}
	configMapStorage = helmStorage{title: "Helm's ConfigMaps", resource: "configmaps"}
)

// storedRecord is a Secret or a ConfigMap of Helm.
type storedRecord struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Data     struct {
		Release string `json:"release"`
	} `json:"data"`
}

// readReleases reads the deployed record of each release. An upgrade that was cut off can leave two, and the later counts.
func readReleases(ctx context.Context, member *fleet.Member, storage helmStorage) Reading {
	request := kube.Request{
		Path:  kube.Path(kube.Core(storage.resource), "", ""),
		Query: url.Values{"labelSelector": {helm.Selector + ",status=deployed"}, "limit": {recordPageSize}},
	}
	revisions := map[types.NamespacedName]int{}
	readings := map[types.NamespacedName]Reading{}
	err := eachListed(ctx, member, request, func(stored *storedRecord) {
		release := types.NamespacedName{Namespace: stored.Metadata.Namespace, Name: stored.Metadata.Labels["name"]}
		revision, _ := strconv.Atoi(stored.Metadata.Labels["version"]) // one without a number counts as the oldest
		if revision >= revisions[release] {
			revisions[release] = revision
			readings[release] = readRecord(release, stored.Data.Release, storage, member.Catalog)
		}
	})
	var all Reading
	for _, reading := range readings {
		all.add(reading)
	}
	if err != nil {
		all.Gaps = append(all.Gaps, newGap(storage.title, err))
	}
	return all
}

func readRecord(release types.NamespacedName, encoded string, storage helmStorage, catalog *discovery.Catalog) Reading {
	var reading Reading
	var manifests []*unstructured.Unstructured
	record, err := storage.decode(encoded)
	if err == nil {
		manifests, err = prereleaseManifests(record)
	}
	if err != nil {
		reading.Gaps = append(reading.Gaps, Gap{Subject: "release " + release.String(), Cause: err.Error()})
	} else {
		reading.releases = append(reading.releases, release)
	}
	for _, use := range usesInManifests(manifests, catalog, release.Namespace) {
		use.Evidence = InRelease
		use.By = release.Name
		use.ReleaseNamespace = release.Namespace
		reading.Uses = append(reading.Uses, use)
	}
	return reading
}

// decode takes the text under the key "release" as the server sends it.
func (s helmStorage) decode(text string) (*helm.Record, error) {
	if !s.isBase64 {
		return helm.Decode([]byte(text))
	}
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, helm.ErrNotARecord
	}
	return helm.Decode(data)
}

// prereleaseManifests parses only the manifests and hooks that may have an alpha or beta version, as only those are removed.
// With an error it still returns those that it could parse.
func prereleaseManifests(record *helm.Record) (manifests []*unstructured.Unstructured, err error) {
	texts := documentSeparator.Split(record.Manifest, -1)
	for _, hook := range record.Hooks {
		texts = append(texts, hook.Manifest)
	}
	for _, text := range texts {
		if !strings.Contains(text, "alpha") && !strings.Contains(text, "beta") {
			continue
		}
		for document, fault := range yamldoc.ParseLastKeyWins("", []byte(text)) {
			if fault != nil {
				err = errBadManifest
				continue
			}
			for _, object := range helm.ObjectsIn(document.Value) {
				manifests = append(manifests, &unstructured.Unstructured{Object: object})
			}
		}
	}
	return manifests, err
}
