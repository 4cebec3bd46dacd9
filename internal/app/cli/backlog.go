package cli

import (
	"context"
	"sync"
	"time"

	"fleetdeck/internal/base/async"
)

const (
	// stallTime is how long a reader may take over one piece of text before it counts as stalled.
	stallTime = 3 * time.Second
	// maxPieceSize is in bytes. Text is written in pieces, so that a slow reader can be told from a stalled one.
	maxPieceSize = 4096
)

// backlog holds text that has been printed and is not written yet. While there is some, a goroutine writes it in order.
// It is safe for concurrent use.
type backlog struct {
	mu     sync.Mutex
	pieces []piece
	// emptied is closed when all has been written. It is nil while there is nothing to write.
	emptied chan struct{}
	// writingSince is when the write that is under way began.
	writingSince time.Time
}

type piece struct {
	destination *output
	text        string
}

// add never waits for a write.
func (b *backlog) add(destination *output, text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for text != "" {
		size := min(len(text), maxPieceSize)
		b.pieces = append(b.pieces, piece{destination: destination, text: text[:size]})
		text = text[size:]
	}
	if b.emptied == nil {
		b.emptied = make(chan struct{})
		b.writingSince = time.Now()
		go async.Guard(b.writeAll)
	}
}

func (b *backlog) writeAll() {
	for {
		next, found := b.take()
		if !found {
			return
		}
		next.destination.write(next.text)
	}
}

// take removes the oldest piece. If there is none, the backlog is empty and its goroutine has to end.
func (b *backlog) take() (next piece, found bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.pieces) == 0 {
		close(b.emptied)
		b.emptied = nil
		return piece{}, false
	}
	next = b.pieces[0]
	b.pieces = b.pieces[1:]
	b.writingSince = time.Now()
	return next, true
}

// awaitEmpty reports false if ctx ended before all was written.
func (b *backlog) awaitEmpty(ctx context.Context) bool {
	b.mu.Lock()
	emptied := b.emptied
	b.mu.Unlock()
	if emptied == nil {
		return true
	}
	select {
	case <-emptied:
		return true
	case <-ctx.Done():
		return false
	}
}

// awaitEmptyOrStalled reports false if the reader stalled before all was written.
func (b *backlog) awaitEmptyOrStalled() bool {
	for !b.isStalled() {
		ctx, cancel := context.WithTimeout(context.Background(), stallTime/10)
		emptied := b.awaitEmpty(ctx)
		cancel()
		if emptied {
			return true
		}
	}
	return false
}

func (b *backlog) isStalled() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.emptied != nil && time.Since(b.writingSince) > stallTime
}
