package diff

import (
	"context"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// largeBodySize is from which size on an object waits for its turn to be compared.
	largeBodySize = 64 << 10
	// largeBytesPerCore is how many bytes of large manifests are compared at once, on all members together, for each core.
	largeBytesPerCore = 4 << 20
	// maxTurn is how long a comparison counts towards that, so that a slow or a silent member does not hold up the others.
	maxTurn = 2 * time.Second
)

// These bound the memory of a plan. While an object is compared, it is held in some ten forms.
var (
	maxLargeBytes = largeBytesPerCore * runtime.GOMAXPROCS(0)
	largeBodies   = semaphore.NewWeighted(int64(maxLargeBytes))
)

// awaitTurn waits until an object of some size may be compared. Call done afterwards, unless ctx has ended first.
func awaitTurn(ctx context.Context, size int) (done func(), err error) {
	if size < largeBodySize {
		return func() {}, nil
	}
	weight := int64(min(size, maxLargeBytes))
	if err := largeBodies.Acquire(ctx, weight); err != nil {
		return nil, context.Cause(ctx)
	}
	release := sync.OnceFunc(func() { largeBodies.Release(weight) })
	overdue := time.AfterFunc(maxTurn, release)
	return func() {
		overdue.Stop()
		release()
	}, nil
}
