package sandbox

import (
	"context"
	"crypto/rand"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// logTimeLayout is the kubelet's: RFC 3339, always with nine decimals.
const logTimeLayout = "2006-01-02T15:04:05.000000000Z07:00"

// containerRun is a container from one start to its exit, with its log.
type containerRun struct {
	id      string
	started time.Time

	mu      sync.Mutex
	entries []logEntry
	rotated int // how many entries came before those
	ended   *corev1.ContainerStateTerminated
	changed chan struct{} // closed and replaced with each change
}

// logEntry is a line, or a part of one.
type logEntry struct {
	at   time.Time
	text string
}

// logQuery is what an API server asks of a kubelet.
type logQuery struct {
	follow, timestamps, previous bool
	since                        time.Time
	tailLines, limitBytes        int
}

// parseLogQuery trusts the values, which the API server has validated.
func parseLogQuery(values url.Values) logQuery {
	number := func(name string) int {
		value, err := strconv.Atoi(values.Get(name))
		if err != nil {
			return math.MaxInt
		}
		return value
	}
	query := logQuery{
		follow:     values.Get("follow") == "true",
		timestamps: values.Get("timestamps") == "true",
		previous:   values.Get("previous") == "true",
		tailLines:  number("tailLines"),
		limitBytes: number("limitBytes"),
	}
	if since, err := time.Parse(time.RFC3339, values.Get("sinceTime")); err == nil {
		query.since = since.Truncate(time.Second)
	}
	if values.Has("sinceSeconds") {
		query.since = time.Now().Add(-time.Duration(number("sinceSeconds")) * time.Second)
	}
	return query
}

func newContainerRun() *containerRun {
	return &containerRun{id: "sandbox://" + rand.Text(), started: time.Now(), changed: make(chan struct{})}
}

func (r *containerRun) write(at time.Time, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for line := range strings.Lines(text) {
		r.entries = append(r.entries, logEntry{at: at, text: line})
	}
	r.announceChange()
}

func (r *containerRun) rotate() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rotated += len(r.entries)
	r.entries = nil
}

// exit does nothing to a run that has ended.
func (r *containerRun) exit(code int32) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended != nil {
		return
	}
	r.ended = &corev1.ContainerStateTerminated{
		ContainerID: r.id,
		ExitCode:    code,
		Reason:      "Error",
		StartedAt:   metav1.NewTime(r.started),
		FinishedAt:  metav1.Now(),
	}
	if code == 0 {
		r.ended.Reason = "Completed"
	}
	r.announceChange()
}

// announceChange needs the lock.
func (r *containerRun) announceChange() {
	close(r.changed)
	r.changed = make(chan struct{})
}

func (r *containerRun) state() corev1.ContainerState {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended != nil {
		return corev1.ContainerState{Terminated: r.ended}
	}
	return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(r.started)}}
}

// startOfTail returns the position of the first of the last few entries.
func (r *containerRun) startOfTail(count int) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.rotated + max(0, len(r.entries)-count)
}

// entriesFrom returns the entries from a position on, and the position after them. changed is nil once the run has ended.
func (r *containerRun) entriesFrom(position int) (entries []logEntry, next int, changed chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended == nil {
		changed = r.changed
	}
	return r.entries[max(0, position-r.rotated):], r.rotated + len(r.entries), changed
}

// serve writes the log as a kubelet does: it takes the tail first, and of that the lines that are new enough.
func (r *containerRun) serve(ctx context.Context, w http.ResponseWriter, query logQuery) {
	w.Header().Set("Content-Type", "text/plain")
	position := r.startOfTail(query.tailLines)
	bytesLeft := query.limitBytes
	startsLine := true
	for {
		entries, next, changed := r.entriesFrom(position)
		if ctx.Err() != nil { // what was logged after a drop must not get through
			return
		}
		position = next
		var text []byte
		for _, entry := range entries {
			hasTime := !entry.at.IsZero()
			if hasTime && entry.at.Before(query.since) {
				continue
			}
			if hasTime && query.timestamps && startsLine {
				text = append(entry.at.UTC().AppendFormat(text, logTimeLayout), ' ')
			}
			text = append(text, entry.text...)
			startsLine = strings.HasSuffix(entry.text, "\n")
		}
		written, err := w.Write(text[:min(len(text), bytesLeft)])
		bytesLeft -= written
		if err != nil || bytesLeft == 0 || !query.follow || changed == nil {
			return
		}
		_ = http.NewResponseController(w).Flush() // the next write fails too
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}
