package logs

import (
	"cmp"
	"container/heap"
	"context"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"fleetdeck/internal/base/async"
)

const (
	// A log is not read further while it has maxQueueBytes waiting, or while all together have maxMergeBytes.
	maxQueueBytes = 32 << 10
	maxMergeBytes = 32 << 20
	// mergeInterval is how long lines gather while nothing presses.
	mergeInterval = 25 * time.Millisecond
)

// merger puts the lines of many logs in the order of time. It hands a line on once no log that it waits for can have an
// earlier one, and holds back a log that is ahead. It is safe from many goroutines, of which one calls next.
type merger struct {
	follows        bool
	patience, hold time.Duration
	wake           async.Signal

	mu sync.Mutex
	// open has the queues whose logs are being read, and filled those that hold lines.
	open      map[*queue]bool
	filled    queueHeap
	fullCount int
	bytes     int
	// isStarting is true while members or logs have yet to answer. lastAnswer is when one last did.
	isStarting bool
	lastAnswer time.Time
	isClosed   bool
	// merged counts the lines that have been handed on, and newest is the highest order among them.
	merged uint64
	newest int64
	// late has the members with a line that came after its turn.
	late map[string]bool
	// stalls has those of each member.
	stalls map[string]stalls
}

// stalls counts how often the logs of one member have stopped partway, until the others went on without them.
// Logs that were waited for at the same time count once.
type stalls struct {
	count int
	last  time.Time
}

// queue holds the lines of one log. merger.mu guards it.
type queue struct {
	member    string
	lines     []queuedLine
	bytes     int
	lastOrder int64
	isFull    bool
	room      async.Signal
	// The other logs wait for this one's next line from awaitedSince to awaitedUntil.
	awaitedSince, awaitedUntil time.Time
	// hasBegun is true for a log that is not followed, once it has answered.
	hasBegun bool
}

type queuedLine struct {
	*Line
	arrived time.Time
}

func newMerger(query Query) *merger {
	return &merger{
		follows:    query.Follow,
		patience:   query.Patience,
		hold:       query.Hold,
		wake:       async.NewSignal(),
		open:       map[*queue]bool{},
		isStarting: true,
		late:       map[string]bool{},
		stalls:     map[string]stalls{},
	}
}

func newQueue(member string) *queue { return &queue{member: member, room: async.NewSignal()} }

func (q *queue) isAwaited(now time.Time) bool { return now.Before(q.awaitedUntil) }

// await starts the time for which other logs wait for this one's next line. Each earlier stall of its member halves that
// time, since the logs of a frozen member stop one after the other. It needs the lock.
func (m *merger) await(q *queue, now time.Time) {
	q.awaitedSince = now
	q.awaitedUntil = now.Add(m.patience >> m.stalls[q.member].count)
}

// countStalls needs the lock.
func (m *merger) countStalls(now time.Time) {
	for q := range m.open {
		hasStalled := q.hasBegun && len(q.lines) == 0 && !q.isAwaited(now)
		earlier := m.stalls[q.member]
		if hasStalled && q.awaitedSince.After(earlier.last) {
			m.stalls[q.member] = stalls{count: earlier.count + 1, last: now}
		}
	}
}

// noteAnswer says that a member or a log has answered or failed, and whether others have yet to.
func (m *merger) noteAnswer(isStarting bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.isStarting = isStarting
	m.lastAnswer = time.Now()
	m.wake.Raise()
}

// openQueue says that lines are to be expected.
func (m *merger) openQueue(q *queue) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.open[q] = true
	if !m.follows {
		m.await(q, time.Now())
	}
}

// noteAnswerOf says that a log has begun to come.
func (m *merger) noteAnswerOf(q *queue) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.follows {
		q.hasBegun = true
		m.await(q, time.Now())
	}
}

// closeQueue says that no more lines are to be expected. Those in the queue are still handed on.
func (m *merger) closeQueue(q *queue) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.open, q)
	m.wake.Raise()
}

// close makes next return io.EOF once all lines have been handed on.
func (m *merger) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.isClosed = true
	m.wake.Raise()
}

// add queues a line, and then waits while the queue is full.
func (m *merger) add(ctx context.Context, q *queue, line *Line) {
	m.enqueue(q, line, time.Now())
	for m.isFull(q) && ctx.Err() == nil {
		q.room.Wait(ctx)
	}
}

func (m *merger) isFull(q *queue) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return q.isFull
}

func (m *merger) enqueue(q *queue, line *Line, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	isFirst := q.lastOrder == 0
	line.order = line.Time.UnixNano()
	if m.follows { // or the lines of a node whose clock is ahead would always come last
		line.order = min(line.order, now.UnixNano())
	}
	line.order = max(line.order, q.lastOrder)
	q.lastOrder = line.order
	q.lines = append(q.lines, queuedLine{Line: line, arrived: now})
	q.bytes += line.size()
	m.bytes += line.size()
	if len(q.lines) == 1 {
		heap.Push(&m.filled, q)
		if len(m.filled) == 1 || q.isAwaited(now) {
			m.wake.Raise()
		}
	}
	if isFirst {
		m.lastAnswer = now
	}
	// A log that is followed may be quiet, so it is waited for only at the start, and after it has had to be held back.
	isAtStart := isFirst && m.merged == 0
	if isAtStart || !m.follows {
		m.await(q, now)
	}
	isAtLimit := q.bytes >= maxQueueBytes || m.bytes >= maxMergeBytes
	if isAtLimit && !q.isFull {
		q.isFull = true
		m.fullCount++
		m.wake.Raise()
	}
}

// next blocks until it can return lines. After the last it returns io.EOF.
func (m *merger) next(ctx context.Context) ([]*Line, error) {
	for m.wake.WaitAtMost(ctx, mergeInterval) {
		lines, isEmpty, isClosed := m.take(time.Now())
		switch {
		case len(lines) > 0:
			return lines, nil
		case isEmpty && isClosed:
			return nil, io.EOF
		case isEmpty:
			m.wake.Wait(ctx)
		}
	}
	return nil, ctx.Err()
}

// take removes the lines whose turn has come.
func (m *merger) take(now time.Time) (lines []*Line, isEmpty, isClosed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.countStalls(now)
	isWaiting := m.waitsForLogs(now)
	for !isWaiting && len(m.filled) > 0 {
		q := m.filled[0]
		isHeld := now.Sub(q.lines[0].arrived) < m.hold && m.fullCount == 0
		if isHeld {
			break
		}
		lines = append(lines, m.pop(q, now))
		isWaiting = m.waitsFor(q, now)
	}
	return lines, len(m.filled) == 0, m.isClosed
}

func (m *merger) waitsForLogs(now time.Time) bool {
	if m.isStarting && m.merged == 0 && now.Sub(m.lastAnswer) < m.patience {
		return true
	}
	for q := range m.open {
		if m.waitsFor(q, now) {
			return true
		}
	}
	return false
}

func (m *merger) waitsFor(q *queue, now time.Time) bool {
	return len(q.lines) == 0 && m.open[q] && q.isAwaited(now)
}

// pop removes the first line of the queue that is on top of the heap.
func (m *merger) pop(q *queue, now time.Time) *Line {
	line := q.lines[0].Line
	q.lines[0] = queuedLine{}
	q.lines = q.lines[1:]
	q.bytes -= line.size()
	m.bytes -= line.size()
	if len(q.lines) == 0 {
		heap.Pop(&m.filled)
	} else {
		heap.Fix(&m.filled, 0)
	}
	if q.isFull && q.bytes < maxQueueBytes/2 {
		q.isFull = false
		m.fullCount--
		m.await(q, now)
		q.room.Raise()
	}
	if line.order < m.newest {
		m.late[line.Member] = true
	}
	m.newest = max(m.newest, line.order)
	m.merged++
	line.sequence = m.merged
	return line
}

func (m *merger) lateMembers() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(maps.Keys(m.late))
}

// queueHeap has the queue with the earliest first line on top.
type queueHeap []*queue

func (h *queueHeap) Len() int { return len(*h) }

func (h *queueHeap) Less(i, j int) bool {
	a := (*h)[i].lines[0]
	b := (*h)[j].lines[0]
	if a.order != b.order {
		return a.order < b.order
	}
	return compareOrigins(a.Origin, b.Origin) < 0
}

func (h *queueHeap) Swap(i, j int) { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }

func (h *queueHeap) Push(q any) { *h = append(*h, q.(*queue)) }

func (h *queueHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

func compareOrigins(a, b *Origin) int {
	return cmp.Or(cmp.Compare(a.Member, b.Member), cmp.Compare(a.Pod, b.Pod), cmp.Compare(a.Container, b.Container))
}
