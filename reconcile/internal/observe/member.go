// Package observe reads what a chart's render rests on in one member: its release, and what its templates look up.
// It sends no write. In a live plan it watches what it has read.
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

// Watching has a Member follow what it has read.
type Watching struct {
	// Changed is raised when Refresh may find something.
	Changed async.Signal
	// Running is the group that the watches join.
	Running *async.Group
}

// Member gives each request the same answer until Refresh. Its methods are safe from many goroutines.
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
	// isUsed is true once it has been asked for since the last Sweep, and mayBeOutdated once its watch has reported anything.
	isUsed, mayBeOutdated atomic.Bool

	mu sync.Mutex
	// answer is nil until it has been read.
	answer *answer
}

// answer is never changed, but for what is derived from it.
type answer struct {
	body  []byte
	state string
	err   error

	historyOnce sync.Once
	history     *History
	historyErr  error
	// isHistoryErrTransient is true if historyErr may pass.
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

// watch doubts the answer when the watch starts too, since the object may have changed between the two.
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

// markIfTransient takes any error but a lack of rights for one that may pass.
func markIfTransient(err error) error {
	if err == nil || apierrors.IsForbidden(err) {
		return err
	}
	return faultlist.Transient(err)
}

// AreCurrent reports whether some readings have the answers that the Member gives now.
func (m *Member) AreCurrent(readings []Reading) bool {
	return !slices.ContainsFunc(readings, func(reading Reading) bool { return m.read(reading.Request).state != reading.State })
}

// Refresh reads again what has failed for a cause that may pass, and what the watches have reported or, with all,
// everything. It reports whether any answer is another now.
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

// HasTransientFault reports whether a read has failed for a cause that may pass.
func (m *Member) HasTransientFault() bool {
	return slices.ContainsFunc(m.allEntries(), func(known *entry) bool {
		known.mu.Lock()
		defer known.mu.Unlock()
		return known.answer != nil && known.answer.hasTransientError()
	})
}

// Sweep forgets, and stops watching, what has not been asked for since the last call.
func (m *Member) Sweep() {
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

// Lookup is a chart's function of that name, for a kind that the member serves.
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

// Heads returns those of a release's records.
func (m *Member) Heads(id helm.ID) (helm.Heads, error) {
	return headsIn(id, m.read(recordsRequest(id)))
}

// History also reads the records that a plan needs.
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
