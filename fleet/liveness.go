package fleet

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"fleetdeck/internal/k8s/kube"
)

// liveness knows when a member last answered a request that needs its etcd. It is safe from many goroutines.
type liveness struct {
	lastAnswer atomic.Pointer[time.Time]
	probing    atomic.Bool
}

// note leaves out the codes with which a proxy answers for a server that is down.
func (l *liveness) note(statusCode int) {
	if statusCode < http.StatusBadGateway {
		l.lastAnswer.Store(new(time.Now()))
	}
}

func (l *liveness) hasAnsweredSince(start time.Time) bool {
	last := l.lastAnswer.Load()
	return last != nil && last.After(start)
}

// probe reads an object, unless another probe is under way. A server that has lost its etcd would still tell its version.
func (l *liveness) probe(ctx context.Context, member http.RoundTripper) {
	if isOnlyOne := l.probing.CompareAndSwap(false, true); !isOnlyOne {
		return
	}
	defer l.probing.Store(false)
	client := kube.Client{Transport: member, Attempts: 1}
	response, _ := client.Do(ctx, kube.Request{Path: identityPath}) // a refusal is an answer too
	if response.Code != 0 {
		l.note(response.Code)
	}
}
