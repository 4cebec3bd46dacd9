package matrix

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
)

// documentsAtOnce is how many documents of one member are read at a time.
const documentsAtOnce = 4

// SchemaReader reads the schemas of custom resources from /openapi/v3, and each distinct document only once.
// Its zero value is ready for use, by several goroutines.
type SchemaReader struct {
	mu        sync.Mutex
	downloads map[documentID]*download
	schemas   map[string]*Schema
	readings  []*Reading
}

// document has the schema of each kind of a group version. It is nil for a kind that no CRD defines.
type document map[string]*Schema

// ReadAll reads several members, atOnce at a time. It reads only the kinds that isWanted accepts.
func (r *SchemaReader) ReadAll(
	ctx context.Context, members []*fleet.Member, atOnce int, isWanted func(schema.GroupVersionKind) bool,
) Readings {
	readings := Readings{}
	var mu sync.Mutex
	async.Each(members, atOnce, func(member *fleet.Member) {
		reading := r.read(ctx, member, isWanted)
		mu.Lock()
		defer mu.Unlock()
		readings[member.Name] = reading
	})
	return readings
}

// read sends no request to a member that serves none of the wanted kinds.
func (r *SchemaReader) read(ctx context.Context, member *fleet.Member, isWanted func(schema.GroupVersionKind) bool) *Reading {
	kindsByVersion := customKinds(member.Catalog, isWanted)
	reading := &Reading{kinds: map[schema.GroupVersionKind]outcome{}}
	listHashes := sync.OnceValues(func() (map[schema.GroupVersion]string, error) { return fetchHashes(ctx, member) })
	readVersion := func(version schema.GroupVersion) (document, error) {
		hashes, err := listHashes()
		if err != nil {
			return nil, err
		}
		hash, isListed := hashes[version]
		if !isListed {
			return nil, errors.New(openAPIRoot + " does not list " + version.String())
		}
		return r.document(ctx, member, documentID{version: version, hash: hash})
	}
	var mu sync.Mutex
	async.Each(slices.Collect(maps.Keys(kindsByVersion)), documentsAtOnce, func(version schema.GroupVersion) {
		schemas, err := readVersion(version)
		mu.Lock()
		defer mu.Unlock()
		for _, gvk := range kindsByVersion[version] {
			reading.kinds[gvk] = outcomeOf(gvk, schemas, err)
		}
	})
	return r.sharedReading(reading)
}

// customKinds returns the wanted kinds of a catalog that a CRD may define.
func customKinds(
	catalog *discovery.Catalog, isWanted func(schema.GroupVersionKind) bool,
) map[schema.GroupVersion][]schema.GroupVersionKind {
	kinds := map[schema.GroupVersion][]schema.GroupVersionKind{}
	for _, kind := range catalog.Kinds() {
		if mayBeCustom(kind) && isWanted(kind.GroupVersionKind) {
			kinds[kind.GroupVersion()] = append(kinds[kind.GroupVersion()], kind.GroupVersionKind)
		}
	}
	return kinds
}

func outcomeOf(gvk schema.GroupVersionKind, schemas document, err error) outcome {
	if err != nil {
		return outcome{problem: err.Error(), isForbidden: errors.Is(err, errForbidden)}
	}
	found, isPublished := schemas[gvk.Kind]
	if !isPublished {
		return outcome{problem: openAPIRoot + " has no schema for " + discovery.Name(gvk)}
	}
	return outcome{schema: found}
}

// document reads a member's document, unless another member with the same hash has.
func (r *SchemaReader) document(ctx context.Context, member http.RoundTripper, id documentID) (document, error) {
	return r.downloadOf(id).get(ctx, func() (document, bool, error) {
		encoded, hasHash, err := fetchDocument(ctx, member, id)
		return r.sharedSchemas(encoded), hasHash, err
	})
}

func (r *SchemaReader) downloadOf(id documentID) *download {
	if id.hash == "" {
		return newDownload()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.downloads == nil {
		r.downloads = map[documentID]*download{}
	}
	if r.downloads[id] == nil {
		r.downloads[id] = newDownload()
	}
	return r.downloads[id]
}

// sharedSchemas gives equal schemas one pointer, whichever documents they come from.
func (r *SchemaReader) sharedSchemas(encodedByKind map[string]string) document {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.schemas == nil {
		r.schemas = map[string]*Schema{}
	}
	schemas := document{}
	for kind, encoded := range encodedByKind {
		if encoded != "" && r.schemas[encoded] == nil {
			r.schemas[encoded] = &Schema{encoded: encoded}
		}
		schemas[kind] = r.schemas[encoded]
	}
	return schemas
}

// sharedReading returns an earlier reading that is equal, if there is one.
func (r *SchemaReader) sharedReading(reading *Reading) *Reading {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, earlier := range r.readings {
		if maps.Equal(earlier.kinds, reading.kinds) {
			return earlier
		}
	}
	r.readings = append(r.readings, reading)
	return reading
}
