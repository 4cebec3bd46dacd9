package discovery

import (
	"crypto/sha256"
	"fmt"
	"runtime"
	"sync"
	"weak"
)

type digest = [sha256.Size]byte

// catalogCache holds the catalogs in use by the digest of their documents, so that a
// thousand members of a few versions cost a few catalogs.
var catalogCache = struct {
	sync.Mutex
	byDigest map[digest]weak.Pointer[Catalog]
}{byDigest: map[digest]weak.Pointer[Catalog]{}}

// sharedCatalog returns the catalog of some documents. Equal documents give the same one while it is in use.
func sharedCatalog(documents []document) *Catalog {
	key := digestOf(documents)
	catalogCache.Lock()
	defer catalogCache.Unlock()
	if catalog := catalogCache.byDigest[key].Value(); catalog != nil {
		return catalog
	}
	catalog := newCatalog(documents)
	catalogCache.byDigest[key] = weak.Make(catalog)
	runtime.AddCleanup(catalog, dropIfUnused, key)
	return catalog
}

func digestOf(documents []document) digest {
	hash := sha256.New()
	for _, d := range documents {
		_, _ = fmt.Fprintln(hash, d.version, d.err, len(d.body))
		hash.Write(d.body)
	}
	return digest(hash.Sum(nil))
}

func dropIfUnused(key digest) {
	catalogCache.Lock()
	defer catalogCache.Unlock()
	if catalogCache.byDigest[key].Value() == nil {
		delete(catalogCache.byDigest, key)
	}
}
