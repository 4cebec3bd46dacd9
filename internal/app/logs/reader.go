// Package logs reads the logs of a pod, or of a workload's pods, on many members, and merges them by time.
//
// A Reader finds the containers, and runs a download for each. Their lines meet in a merger, from which a command
// prints them, or a Buffer keeps the newest for a screen.
package logs

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/base/async"
)

const (
	// DefaultMaxStreams stands in for a Query.MaxStreams of zero.
	DefaultMaxStreams = 500
	// MaxStreamsPerMember bounds the logs that one API server has to pass on at once.
	MaxStreamsPerMember = 250

	defaultMaxLineBytes = 1 << 20
	// syncInterval is the least time between two looks at all containers.
	syncInterval = 20 * time.Millisecond
)

// Reader reads the logs of a Query, and publishes how that goes.
type Reader struct {
	// Statuses has a new Status whenever anything but a line has come.
	Statuses *async.Latest[*Status]

	query   Query
	members *fleet.Fleet
	merger  *merger
	started time.Time
	changed async.Signal

	mu sync.Mutex
	// pods is the newest snapshot, and listed the one that sources were made from.
	pods, listed *inspect.Pods
	sources      map[sourceKey]*source
	// hasListed has the members whose pods have been listed once. Any further pod of theirs is new.
	hasListed map[string]bool
	// firstPods has the first pod that was read on each member.
	firstPods map[string]types.UID
	// forgotten sums up the sources that have gone.
	forgotten Omissions
	// pending counts the members and the logs that had yet to answer at the last look.
	pending int
}

type sourceKey struct {
	member    string
	pod       types.UID
	container string
}

// source is a container, and where the reading of its log stands. Reader.mu guards it.
type source struct {
	log      *containerLog
	download *download
	// stop and stopWhenAbandoned are nil unless the download runs.
	stop, stopWhenAbandoned func()
	// finished is the state of the container in which there was no more to read.
	finished containerState
	// isWaiting is true if it has a log to read, and a limit on streams keeps it from that.
	isWaiting bool
}

func (s *source) hasUnreadLog(previous bool) bool {
	state := s.log.currentState()
	return state.isListed && state.hasLog(previous) && state != s.finished
}

// Read starts reading. When ctx ends, every stream is closed.
func Read(ctx context.Context, members *fleet.Fleet, query Query) *Reader {
	query.MaxStreams = cmp.Or(query.MaxStreams, DefaultMaxStreams)
	query.MaxLineBytes = cmp.Or(query.MaxLineBytes, defaultMaxLineBytes)
	query.EndsWithObject = query.EndsWithObject && query.Follow && (IsPod(query.Object) || isJob(query.Object))
	nothingYet := &inspect.Pods{Loading: true}
	r := &Reader{
		query:     query,
		members:   members,
		merger:    newMerger(query),
		started:   time.Now(),
		changed:   async.NewSignal(),
		pods:      nothingYet,
		listed:    nothingYet,
		sources:   map[sourceKey]*source{},
		hasListed: map[string]bool{},
		firstPods: map[string]types.UID{},
		pending:   -1,
	}
	r.Statuses = async.NewLatest(r.status)
	go async.Guard(func() { r.followPods(ctx) })
	if query.EndsWithObject {
		go async.Guard(func() { r.closeWhenObjectEnds(ctx) })
	}
	go async.Guard(func() {
		for r.changed.Wait(ctx) {
			r.sync(ctx)
			async.Sleep(ctx, syncInterval)
		}
	})
	return r
}

// Next blocks until there are further lines, and returns them in the order of time. The logs are read no faster than
// it is called. If they come to an end, it returns io.EOF after the last line. One goroutine may call it.
func (r *Reader) Next(ctx context.Context) ([]*Line, error) { return r.merger.next(ctx) }

// LateMembers names the members with a line that Next has returned after a later one.
func (r *Reader) LateMembers() []string { return r.merger.lateMembers() }

func (r *Reader) followPods(ctx context.Context) {
	query := inspect.PodQuery{Workload: r.query.Object, Only: r.query.Only, Once: !r.query.Follow}
	tracker := inspect.TrackPods(ctx, r.members, query)
	var revision uint64
	for {
		pods, err := tracker.Next(ctx, revision)
		if err != nil {
			return
		}
		revision = pods.Revision
		r.mu.Lock()
		r.pods = pods
		r.mu.Unlock()
		r.changed.Raise()
		async.Sleep(ctx, syncInterval)
	}
}

// closeWhenObjectEnds carries out Query.EndsWithObject.
func (r *Reader) closeWhenObjectEnds(ctx context.Context) {
	const interval = time.Second
	for async.Sleep(ctx, interval) {
		pods := r.podsIfAllAreRead()
		if pods == nil {
			continue
		}
		mayStartPods := isJob(r.query.Object) && !hasJobFinished(ctx, r.members.Snapshot(), r.query.Object, pods.Members)
		if !mayStartPods && r.podsIfAllAreRead() != nil { // a further pod may have come meanwhile
			r.Statuses.Touch()
			r.merger.close()
			return
		}
	}
}

// podsIfAllAreRead returns nil unless every pod has finished or gone, and its logs have been read.
// It also returns nil while nothing has been found, and the object may be on a member that is down.
func (r *Reader) podsIfAllAreRead() *inspect.Pods {
	r.mu.Lock()
	defer r.mu.Unlock()
	hasFoundObject := len(r.listed.Members) > 0 || len(r.firstPods) > 0
	if r.listed.Loading || !hasFoundObject {
		return nil
	}
	for _, s := range r.sources {
		state := s.log.currentState()
		isRead := state.isListed && state.isFinal && s.stop == nil && !s.hasUnreadLog(r.query.Previous)
		if !isRead {
			return nil
		}
	}
	return r.listed
}

// sync brings the downloads in line with the pods.
func (r *Reader) sync(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.listed != r.pods {
		r.listed = r.pods
		r.listSources()
	}
	r.forgetGoneSources()
	unfinished := r.assignStreams(ctx)
	r.noteAnswers(unfinished)
	r.Statuses.Touch()
	if !r.query.Follow && !r.listed.Loading && len(unfinished) == 0 {
		r.merger.close()
	}
}

func (r *Reader) listSources() {
	isListed := map[sourceKey]bool{}
	for _, pod := range r.listed.Pods {
		if r.replacesEndedPod(pod) {
			continue
		}
		for _, container := range pod.Containers {
			if r.query.Container != "" && r.query.Container != container.Name {
				continue
			}
			key := sourceKey{member: pod.Member, pod: pod.UID, container: container.Name}
			state := stateOf(pod, container)
			if r.sources[key] == nil {
				r.sources[key] = r.newSource(pod, container.Name, state)
			}
			r.sources[key].log.list(pod, state)
			r.firstPods[pod.Member] = cmp.Or(r.firstPods[pod.Member], pod.UID)
			isListed[key] = true
		}
	}
	for key, s := range r.sources {
		if isListed[key] || !s.log.currentState().isListed {
			continue
		}
		s.log.unlist()
		s.finished = containerState{}
		if s.stop != nil {
			go async.Guard(s.stopWhenAbandoned)
		}
	}
	for member := range r.currentMembers() {
		r.hasListed[member] = true
	}
}

// replacesEndedPod reports whether a pod only has the name of the one with which the query ends, as in a StatefulSet.
func (r *Reader) replacesEndedPod(pod *inspect.Pod) bool {
	first, hasFirst := r.firstPods[pod.Member]
	return r.query.EndsWithObject && IsPod(r.query.Object) && hasFirst && first != pod.UID
}

// currentMembers returns the members whose pods are all known at present.
func (r *Reader) currentMembers() map[string]bool {
	current := map[string]bool{}
	for _, member := range r.listed.Members {
		if member.IsCurrent {
			current[member.Member] = true
		}
	}
	for _, member := range r.listed.Missing {
		current[member] = true
	}
	return current
}

func (r *Reader) newSource(pod *inspect.Pod, container string, state containerState) *source {
	log := &containerLog{
		origin:     &Origin{Member: pod.Member, Namespace: pod.Namespace, Pod: pod.Name, Container: container},
		changed:    async.NewSignal(),
		onProgress: r.changed.Raise,
	}
	d := &download{
		log:      log,
		query:    r.query,
		members:  r.members,
		merger:   r.merger,
		queue:    newQueue(pod.Member),
		started:  time.Now(),
		tail:     -1,
		restarts: state.restarts,
	}
	if r.query.Since > 0 {
		d.notBefore = r.started.Add(-r.query.Since)
	}
	isNew := r.hasListed[pod.Member] || !state.hasLog(r.query.Previous)
	switch {
	case isNew || r.query.Tail == nil:
	case *r.query.Tail == 0 && r.query.Follow: // by time, so that a request that is made again misses nothing
		d.notBefore = r.started
	default:
		d.tail = *r.query.Tail
	}
	return &source{log: log, download: d}
}

// forgetGoneSources keeps those of a member that is away, so that their logs go on where they broke off.
func (r *Reader) forgetGoneSources() {
	current := r.currentMembers()
	for key, s := range r.sources {
		state, soFar := s.log.get()
		if !state.isListed && s.stop == nil && current[key.member] {
			r.forgotten.add(soFar)
			delete(r.sources, key)
		}
	}
}

// assignStreams starts the downloads that the limits have room for. It returns all that run or wait.
func (r *Reader) assignStreams(ctx context.Context) (unfinished []*source) {
	byMember := map[string][]*source{}
	for key, s := range r.sources {
		s.isWaiting = s.stop == nil && s.hasUnreadLog(r.query.Previous)
		if s.isWaiting || s.stop != nil {
			byMember[key.member] = append(byMember[key.member], s)
			unfinished = append(unfinished, s)
		}
	}
	if !slices.ContainsFunc(unfinished, func(s *source) bool { return s.isWaiting }) {
		return unfinished
	}
	running := 0
	chosen := chooseFairly(byMember, r.query.MaxStreams)
	for _, s := range unfinished {
		if s.stop != nil {
			running++
		}
		if s.stop != nil && !chosen[s] && r.query.Follow { // it makes room for a member that has fewer
			s.stop()
		}
	}
	for _, s := range unfinished {
		if s.isWaiting && chosen[s] && running < r.query.MaxStreams {
			r.start(ctx, s)
			running++
		}
	}
	return unfinished
}

// chooseFairly takes one source of each member in turn, up to a limit. Of a member it takes those that run first.
func chooseFairly(byMember map[string][]*source, limit int) map[*source]bool {
	for _, sources := range byMember {
		slices.SortFunc(sources, func(a, b *source) int {
			switch {
			case a.isWaiting == b.isWaiting:
				return compareOrigins(a.log.origin, b.log.origin)
			case a.isWaiting:
				return 1
			}
			return -1
		})
	}
	members := slices.Sorted(maps.Keys(byMember))
	chosen := map[*source]bool{}
	for turn := range MaxStreamsPerMember {
		for _, member := range members {
			if turn < len(byMember[member]) && len(chosen) < limit {
				chosen[byMember[member][turn]] = true
			}
		}
	}
	return chosen
}

func (r *Reader) start(ctx context.Context, s *source) {
	reading, stop := context.WithCancel(ctx)
	s.stop = stop
	s.stopWhenAbandoned = func() { s.log.stopWhenAbandoned(reading, stop) }
	s.isWaiting = false
	r.merger.openQueue(s.download.queue)
	go async.Guard(func() {
		state := s.download.run(reading)
		wasStopped := reading.Err() != nil
		stop()
		if !wasStopped {
			s.download.takeHalfLine(ctx)
		}
		r.merger.closeQueue(s.download.queue)
		r.mu.Lock()
		defer r.mu.Unlock()
		s.stop = nil
		s.stopWhenAbandoned = nil
		if s.log.currentState().isListed {
			s.finished = state
		}
		r.changed.Raise()
	})
}

// noteAnswers tells the merger when a member or a log has answered.
func (r *Reader) noteAnswers(unfinished []*source) {
	pending := len(r.listed.Awaited)
	for _, s := range unfinished {
		_, soFar := s.log.get()
		isLeftOut := s.isWaiting && r.query.Follow
		if !soFar.hasAnswered && !isLeftOut {
			pending++
		}
	}
	if pending == 0 && r.listed.Loading { // a hub may list further members
		pending = 1
	}
	if pending != r.pending {
		r.pending = pending
		r.merger.noteAnswer(pending > 0)
	}
}

func (r *Reader) status(revision uint64) *Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	status := newStatus(revision, r.query, r.listed)
	status.Omissions = r.forgotten
	status.HasHadPods = len(r.firstPods) > 0
	tally := newTally(status)
	for _, s := range r.sources {
		tally.add(s)
	}
	tally.finish()
	return status
}
