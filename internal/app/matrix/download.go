package matrix

import (
	"context"
	"sync"
	"time"

	"fleetdeck/internal/base/async"
)

// slowDownload is how long members wait for the one that is reading their document, before another of them reads it too.
const slowDownload = 3 * time.Second

// download lets the members that have the same document take turns at reading it, until one succeeds.
type download struct {
	// turn is raised when one more member may try.
	turn async.Signal
	// done is closed once schemas is set.
	done    chan struct{}
	once    sync.Once
	schemas document
}

func newDownload() *download {
	d := &download{turn: async.NewSignal(), done: make(chan struct{})}
	d.turn.Raise()
	return d
}

// get returns the document as soon as any member has read it. It calls read only when it is this member's turn.
// The turn passes on if read fails, is slow, or says that what it got is not for the others.
func (d *download) get(ctx context.Context, read func() (schemas document, isShared bool, err error)) (document, error) {
	select {
	case <-d.done:
	case <-d.turn:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	select {
	case <-d.done: // it wins over a turn that a slow read has left behind
		return d.schemas, nil
	default:
	}
	overdue := time.AfterFunc(slowDownload, d.turn.Raise)
	defer overdue.Stop()
	schemas, isShared, err := read()
	if err != nil || !isShared {
		d.turn.Raise()
		return schemas, err
	}
	d.once.Do(func() {
		d.schemas = schemas
		close(d.done)
	})
	return schemas, nil
}
