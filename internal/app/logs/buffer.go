package logs

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"fleetdeck/internal/base/async"
)

// Snapshot is what a Buffer holds at one moment. It must not be changed.
type Snapshot struct {
	Revision uint64
	Status   *Status
	*Content
	// Matches are the lines of the content that hold Search, in any case. There are none for an empty one.
	Search  string
	Matches []*Line
	// Newer counts the lines that have come since the content, while the buffer is paused.
	Newer int
}

// Content is the lines of a Buffer at one moment. It must not be changed.
type Content struct {
	// Lines are sorted by Compare.
	Lines []*Line
	// Origins are those of the lines. It is the same slice for as long as they are the same.
	Origins []*Origin
	// Dropped counts the oldest lines, for which there was no more room.
	Dropped int
}

// received counts all lines so far, which is also the highest sequence number.
func (c *Content) received() int { return len(c.Lines) + c.Dropped }

// Buffer keeps the newest lines of a Reader for a screen, and searches them. That work is done by whoever asks for a
// snapshot, so its other methods return at once.
type Buffer struct {
	*async.Latest[*Snapshot]
	reader   *Reader
	maxBytes int

	settings sync.Mutex
	search   string
	// isPaused is true while snapshots show the content in paused. If paused is nil, the next snapshot sets it.
	isPaused bool
	paused   *Content

	mu      sync.Mutex
	content *Content
	// pending are the lines that the content does not have yet.
	pending      []*Line
	pendingBytes int
	bytes        int
	lineCounts   map[*Origin]int

	// last is the snapshot that was built last. Latest builds one at a time.
	last *Snapshot
}

// NewBuffer takes all lines of a reader until ctx ends, and keeps as many as fit into maxBytes.
func NewBuffer(ctx context.Context, reader *Reader, maxBytes int) *Buffer {
	b := &Buffer{reader: reader, maxBytes: maxBytes, content: &Content{}, lineCounts: map[*Origin]int{}}
	b.last = &Snapshot{Content: b.content}
	b.Latest = async.NewLatest(b.snapshot)
	go async.Guard(func() { b.takeLines(ctx) })
	go async.Guard(func() { b.followStatus(ctx) })
	return b
}

// Search sets the text that further snapshots have the matches of.
func (b *Buffer) Search(text string) { b.set(func() { b.search = text }) }

// Pause freezes the content of further snapshots at a given one, however many lines come. With
// nil it freezes the newest content.
func (b *Buffer) Pause(at *Content) {
	b.set(func() {
		b.isPaused = true
		b.paused = at
	})
}

// Resume undoes Pause.
func (b *Buffer) Resume() {
	b.set(func() {
		b.isPaused = false
		b.paused = nil
	})
}

func (b *Buffer) set(change func()) {
	b.settings.Lock()
	change()
	b.settings.Unlock()
	b.Touch()
}

func (b *Buffer) takeLines(ctx context.Context) {
	for {
		lines, err := b.reader.Next(ctx)
		if err != nil {
			return
		}
		b.add(lines)
		b.Touch()
	}
}

func (b *Buffer) followStatus(ctx context.Context) {
	var revision uint64
	for {
		status, err := b.reader.Statuses.Next(ctx, revision)
		if err != nil {
			return
		}
		revision = status.Revision
		b.Touch()
	}
}

func (b *Buffer) add(lines []*Line) {
	const pendingShare = 8
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pending = append(b.pending, lines...)
	for _, line := range lines {
		b.pendingBytes += line.size()
	}
	if b.pendingBytes > b.maxBytes/pendingShare {
		b.mergePending()
	}
}

// mergePending makes a new content, without the oldest lines if there is no room for all. It needs the lock.
func (b *Buffer) mergePending() {
	if len(b.pending) == 0 {
		return
	}
	hasOtherOrigins := false
	for _, line := range b.pending {
		hasOtherOrigins = hasOtherOrigins || b.lineCounts[line.Origin] == 0
		b.lineCounts[line.Origin]++
	}
	slices.SortFunc(b.pending, Compare)
	lines := mergeSorted(b.content.Lines, b.pending)
	b.bytes += b.pendingBytes
	b.pending = nil
	b.pendingBytes = 0

	dropped := 0
	for ; b.bytes > b.maxBytes; dropped++ {
		line := lines[dropped]
		lines[dropped] = nil
		b.bytes -= line.size()
		b.lineCounts[line.Origin]--
		if b.lineCounts[line.Origin] == 0 {
			delete(b.lineCounts, line.Origin)
			hasOtherOrigins = true
		}
	}
	b.content = &Content{Lines: lines[dropped:], Origins: b.content.Origins, Dropped: b.content.Dropped + dropped}
	if hasOtherOrigins {
		b.content.Origins = slices.SortedFunc(maps.Keys(b.lineCounts), compareOrigins)
	}
}

// mergeSorted returns a new slice. It is quickest when the added lines are few, or the latest.
func mergeSorted(lines, added []*Line) []*Line {
	merged := make([]*Line, 0, len(lines)+len(added))
	for _, line := range added {
		earlier, _ := slices.BinarySearchFunc(lines, line, Compare)
		merged = append(append(merged, lines[:earlier]...), line)
		lines = lines[earlier:]
	}
	return append(merged, lines...)
}

func (b *Buffer) newestContent() *Content {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.mergePending()
	return b.content
}

func (b *Buffer) snapshot(revision uint64) *Snapshot {
	newest := b.newestContent()
	s := &Snapshot{Revision: revision, Status: b.reader.Statuses.Get(), Content: newest}
	b.settings.Lock()
	if b.isPaused && b.paused == nil {
		b.paused = newest
	}
	if b.isPaused {
		s.Content = b.paused
	}
	s.Search = b.search
	b.settings.Unlock()

	s.Newer = newest.received() - s.received()
	s.Matches = findMatches(s, b.last)
	b.last = s
	return s
}

// findMatches looks only at the lines that an earlier snapshot with the same search did not have.
func findMatches(s, earlier *Snapshot) []*Line {
	if s.Search == "" || len(s.Lines) == 0 {
		return nil
	}
	var known []*Line
	var searched uint64
	if s.Search == earlier.Search && s.received() >= earlier.received() {
		known = earlier.Matches
		searched = uint64(earlier.received())
	}
	needle := strings.ToLower(s.Search)
	var matches []*Line
	for _, line := range s.Lines {
		if line.sequence > searched {
			if line.Holds(needle) {
				matches = append(matches, line)
			}
			continue
		}
		for len(known) > 0 && known[0] != line && Compare(known[0], line) < 0 {
			known = known[1:]
		}
		if len(known) > 0 && known[0] == line {
			matches = append(matches, line)
			known = known[1:]
		}
	}
	return matches
}
