package sops

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"fleetdeck/internal/base/realpath"
)

// failureLifetime is how long a failure is the answer for all who ask, so that 200 renders do not each wait for a key service.
const failureLifetime = 5 * time.Second

// Cache decrypts each file once, until it changes. Its zero value is ready, and its methods are safe from many goroutines.
type Cache struct {
	// byPath has a *decryption for each real path.
	byPath sync.Map
}

// decryption is the last one of a file.
type decryption struct {
	mu        sync.Mutex
	encrypted [sha256.Size]byte
	plain     []byte
	err       error
	ended     time.Time
}

// Decrypt returns the plain text of a file that has this text and format. The result is shared, and must not be changed.
// An error starts with the path.
func (c *Cache) Decrypt(ctx context.Context, path string, text []byte, format Format) ([]byte, error) {
	stored, _ := c.byPath.LoadOrStore(realpath.Of(path), &decryption{})
	last := stored.(*decryption)
	last.mu.Lock()
	defer last.mu.Unlock()
	digest := sha256.Sum256(text)
	hasExpired := last.err != nil && time.Since(last.ended) > failureLifetime
	if last.encrypted != digest || hasExpired {
		plain, err := decrypt(ctx, text, format)
		if err != nil && ctx.Err() != nil { // this caller has given up, which says nothing about the file
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		last.encrypted = digest
		last.plain = plain
		last.err = err
		last.ended = time.Now()
	}
	if last.err != nil {
		return nil, fmt.Errorf("%s: %w", path, last.err)
	}
	return last.plain, nil
}
