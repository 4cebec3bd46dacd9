// Package observe reads from one member what a chart's render depends on: the release's records, and the objects that the
// templates look up. It never writes. In a live plan it also watches what it has read.
package observe

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	k8sfields "k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"

	"fleetdeck/discovery"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/faultlist"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// Watching makes a Member watch the objects that it has read.
type Watching struct {
	// Changed is raised when Refresh may find something.
	Changed async.Signal
	// Running is the group that the watches join.
	Running *async.Group
}

// Member reads from one member, and caches each answer until Refresh. Its methods are safe from many goroutines.
type Member struct {
	ctx      context.Context
	client   kube.Client
	watching *Watching

	mu      sync.Mutex
	entries map[Request]*entry
}

// entry has the last answer to a request.
type entry struct {
	request      Request
	stopWatching context.CancelFunc
	// isUsed is true if it was asked for since the last Sweep, and mayBeOutdated if its watch
	// reported an event since the last Refresh.
	isUsed, mayBeOutdated atomic.Bool

	mu sync.Mutex
	// answer is nil until it has been read.
	answer *answer
}

// answer is the response to one request. Only the history, which is read on first use, is set later.
type answer struct {
	body  []byte
	state string
	err   error

	historyOnce sync.Once
	history     *History
	historyErr  error
	// isHistoryErrTransient is true if a retry may get past historyErr.
	isHistoryErrTransient atomic.Bool
}

func (a *answer) hasTransientError() bool {
	return faultlist.HasTransient(a.err) || a.isHistoryErrTransient.Load()
}

// New reads nothing yet. watching is nil for a plan that is made once. The requests and watches end with ctx.
func New(ctx context.Context, client kube.Client, watching *Watching) *Member {
	return &Member{ctx: ctx, client: client, watching: watching, entries: map[Request]*entry{}}
}

// Empty returns a Member that sends no request, and finds nothing.
func Empty() *Member { return New(context.Background(), kube.Client{}, nil) }

func (m *Member) entryFor(request Request) *entry {
	m.mu.Lock()
	defer m.mu.Unlock()
	found := m.entries[request]
	if found == nil {
		found = &entry{request: request, stopWatching: func() {}}
		m.entries[request] = found
		if m.watching != nil && m.ctx.Err() == nil {
			m.watch(found)
		}
	}
	found.isUsed.Store(true)
	return found
}

// watch marks an entry as possibly outdated on each event. It does so when the watch starts too, since the object may have
// changed between the read and that start.
func (m *Member) watch(watched *entry) {
	var ctx context.Context
	ctx, watched.stopWatching = context.WithCancel(m.ctx)
	markOutdated := func() {
		watched.mayBeOutdated.Store(true)
		m.watching.Changed.Raise()
	}
	request := kube.Watch{
		Path:        watched.request.Collection,
		Query:       watched.request.query(),
		ChangesOnly: true,
		Listed:      func([]json.RawMessage) { markOutdated() },
		Changed:     func(json.RawMessage, bool) { markOutdated() },
		Failed:      func(error) {}, // a run reads it again in any case
	}
	if name := watched.request.Name; name != "" {
		request.Query = url.Values{"fieldSelector": {k8sfields.OneTermEqualSelector("metadata.name", name).String()}}
	}
	m.watching.Running.Go(func() { m.client.Follow(ctx, request) })
}

func (m *Member) read(request Request) *answer {
	found := m.entryFor(request)
	found.mu.Lock()
	defer found.mu.Unlock()
	if found.answer == nil {
		found.answer = m.ask(request)
	}
	return found.answer
}

func (m *Member) ask(request Request) *answer {
	if m.client.Transport == nil {
		return &answer{}
	}
	body, state, err := request.send(m.ctx, m.client)
	return &answer{body: body, state: state, err: markIfTransient(err)}
}

// markIfTransient marks every error as transient except Forbidden.
func markIfTransient(err error) error {
	if err == nil || apierrors.IsForbidden(err) {
		return err
	}
	return faultlist.Transient(err)
}

// AreCurrent reports whether some earlier readings still match the Member's answers.
func (m *Member) AreCurrent(readings []Reading) bool {
	return !slices.ContainsFunc(readings, func(reading Reading) bool { return m.read(reading.Request).state != reading.State })
}

// Refresh repeats the requests whose watch has reported an event, and those that failed with a transient error. With all, it
// repeats every request. It reports whether any answer has changed.
func (m *Member) Refresh(all bool) bool {
	var changed atomic.Bool
	async.Each(m.allEntries(), object.AtOnce, func(known *entry) {
		known.mu.Lock()
		defer known.mu.Unlock()
		mayBeOutdated := known.mayBeOutdated.Swap(false)
		if known.answer == nil {
			return
		}
		if isDue := all || mayBeOutdated || known.answer.hasTransientError(); !isDue {
			return
		}
		next := m.ask(known.request)
		if next.state != known.answer.state || next.err != nil || known.answer.hasTransientError() {
			known.answer = next
			changed.Store(true)
		}
	})
	return changed.Load()
}

// HasTransientFault reports whether any request has failed with a transient error.
func (m *Member) HasTransientFault() bool {
	return slices.ContainsFunc(m.allEntries(), func(known *entry) bool {
		known.mu.Lock()
		defer known.mu.Unlock()
		return known.answer != nil && known.answer.hasTransientError()
	})
}

// ForgetUnused forgets, and stops watching, what has not been asked for since the last call.
func (m *Member) ForgetUnused() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for request, known := range m.entries {
		if wasUsed := known.isUsed.Swap(false); !wasUsed {
			known.stopWatching()
			delete(m.entries, request)
		}
	}
}

func (m *Member) allEntries() []*entry {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.entries))
}

// Lookup implements the template function lookup, for a kind that the member serves.
func (m *Member) Lookup(kind discovery.Kind, namespace, name string) (map[string]any, Reading, error) {
	if !kind.Namespaced {
		namespace = ""
	}
	subject := printable.Object(kind.Kind, namespace, name)
	if name == "" {
		subject = printable.Join(" in ", "the list of "+kind.Resource.Resource, namespace)
	}
	if len(content.IsPathSegmentName(name))+len(content.IsPathSegmentName(namespace)) > 0 {
		return nil, Reading{}, fmt.Errorf("it looks up a %s under a name that none can have", kind.Kind)
	}
	request := Request{Collection: kube.Path(kind.Resource, namespace, ""), Name: name}
	if name == "" { // a run writes its own records before it looks at the list again
		request.Selector = "!" + object.StateLabel
	}
	found := m.read(request)
	reading := Reading{Request: request, Subject: subject + ", which the chart looks up,", State: found.state}
	if found.err != nil {
		return nil, reading, fmt.Errorf("it looks up %s, which cannot be read: %w", subject, found.err)
	}
	live, err := kube.Decode(found.body)
	if err != nil { // it does not exist
		return map[string]any{}, reading, nil
	}
	if name == "" {
		_ = live.EachListItem(func(item runtime.Object) error { // the items of a list leave their kind out
			item.GetObjectKind().SetGroupVersionKind(kind.GroupVersionKind)
			return nil
		})
	}
	return live.Object, reading, nil
}

// Inventory returns what a bundle's inventory says of its chart.
func (m *Member) Inventory(location store.Location) (store.ChartSummary, error) {
	address := location.Inventory()
	found := m.read(Request{Collection: kube.Path(address.Resource, address.Namespace, ""), Name: address.Name})
	return location.ChartSummaryOf(found.body, found.err)
}

// Heads lists the metadata of a release's records.
func (m *Member) Heads(id helm.ID) (helm.Heads, error) {
	return headsIn(id, m.read(recordsRequest(id)))
}

// History returns a release's Heads, together with its newest and its running record.
func (m *Member) History(id helm.ID) (*History, error) {
	found := m.read(recordsRequest(id))
	found.historyOnce.Do(func() {
		found.history, found.historyErr = readHistory(m.ctx, helm.Storage{Client: m.client, Release: id}, found)
		found.isHistoryErrTransient.Store(faultlist.HasTransient(found.historyErr))
	})
	return found.history, found.historyErr
}

// Record reads one revision whole, and does not keep it.
func (m *Member) Record(head helm.Head) (*helm.Record, error) {
	return readRecord(m.ctx, helm.Storage{Client: m.client, Release: head.Release}, head)
}
