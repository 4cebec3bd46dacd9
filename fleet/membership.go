package fleet

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
)

// membership decides who is in the fleet. It merges the reports of the sources, and keeps a monitor running for each member.
type membership struct {
	shared *sharedState
	ctx    context.Context
	cancel context.CancelFunc

	mu         sync.Mutex
	rules      []Rule
	files      report
	hubs       map[Hub]*hubState
	candidates []*candidate // of all sources, sorted by name
	// ruleWarnings are those of the rules for these candidates.
	ruleWarnings []string
	monitors     map[string]*monitor
	plugins      *pluginPool
}

// hubState is what a running hubSource has reported.
type hubState struct {
	stop     context.CancelFunc
	report   report
	reported bool
}

func newMembership(ctx context.Context, shared *sharedState, files report) *membership {
	m := &membership{shared: shared, files: files, monitors: map[string]*monitor{}}
	m.ctx, m.cancel = context.WithCancel(ctx)
	m.plugins = newPluginPool(shared.options, m.refresh)
	return m
}

// stop tells every source and monitor to end. It takes the lock so that none starts afterwards.
func (m *membership) stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.cancel()
}

func (m *membership) refresh() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.plugins.forgetFailures()
	for _, running := range m.monitors {
		running.rereadCatalog()
	}
}

// probeNow ends the pause of those of some members that are ready.
func (m *membership) probeNow(names []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range names {
		if running := m.monitors[name]; running != nil && running.member.Load().State == Ready {
			running.wake.Raise()
		}
	}
}

func (m *membership) setFiles(files report) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.files = files
	m.syncMonitors()
}

func (m *membership) setRules(rules []Rule, hubs []Hub) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ctx.Err() != nil {
		return
	}
	m.rules = rules
	old := m.hubs
	m.hubs = map[Hub]*hubState{}
	for _, hub := range hubs {
		if old[hub] != nil {
			m.hubs[hub] = old[hub]
		} else if m.hubs[hub] == nil {
			m.hubs[hub] = m.startHub(hub)
		}
	}
	for hub, state := range old {
		if m.hubs[hub] == nil {
			state.stop()
		}
	}
	m.syncMonitors()
}

func (m *membership) startHub(hub Hub) *hubState {
	ctx, stop := context.WithCancel(m.ctx)
	state := &hubState{stop: stop}
	source := &hubSource{Hub: hub, shared: m.shared}
	source.editReport = func(edit func(*report)) {
		m.mu.Lock()
		defer m.mu.Unlock()
		edit(&state.report)
		state.reported = true
		m.syncMonitors()
	}
	m.shared.goroutines.Go(func() { source.run(ctx) })
	return state
}

// syncMonitors starts, updates and stops monitors to match what the sources know. The caller holds the lock.
func (m *membership) syncMonitors() {
	if m.ctx.Err() != nil {
		return
	}
	m.candidates = m.mergeReports()
	m.ruleWarnings = unmatchedRules(m.rules, m.candidates)
	obsolete := maps.Clone(m.monitors)
	for _, c := range m.candidates {
		if !m.isSelected(c) && !c.isHub {
			continue
		}
		if running := m.monitors[c.name]; running != nil && running.settings.equal(c.settings) {
			delete(obsolete, c.name)
			running.setCandidate(c)
			continue
		}
		m.monitors[c.name] = startMonitor(m.ctx, m.shared, c, m.plugins.pluginFor(c.settings.config))
	}
	for name, old := range obsolete {
		old.stop()
		if replaced := m.monitors[name] != old; !replaced {
			delete(m.monitors, name)
		}
	}
	inUse := map[*plugin]bool{}
	for _, running := range m.monitors {
		inUse[running.plugin] = true
	}
	m.plugins.keepOnly(inUse)
	m.shared.monitorCount.Store(int64(len(m.monitors)))
	m.shared.snapshots.Touch()
}

func (m *membership) isSelected(c *candidate) bool {
	return !c.outside && m.shared.options.Select.matches(c.name, c.labels)
}

func (m *membership) allHubsReported() bool {
	for _, hub := range m.hubs {
		if !hub.reported {
			return false
		}
	}
	return true
}

// mergeReports returns copies of the candidates of all sources, with unique names and the rules applied, sorted by name.
func (m *membership) mergeReports() []*candidate {
	all := m.fileCandidates()
	// A command acts on names at once, so it waits until no hub can still change them.
	if m.shared.options.Live || m.allHubsReported() {
		all = append(all, m.hubCandidates()...)
	}
	renameCollisions(all, func(c *candidate) string { return c.context + "@" + c.hub })
	renameCollisions(all, func(c *candidate) string { return c.context + "@" + c.hub + "/" + c.secret })
	for _, c := range all {
		c.applyRules(m.rules)
	}
	slices.SortFunc(all, func(a, b *candidate) int {
		return cmp.Or(strings.Compare(a.name, b.name), strings.Compare(a.source, b.source))
	})
	return slices.CompactFunc(all, func(a, b *candidate) bool { return a.name == b.name })
}

func (m *membership) fileCandidates() []*candidate {
	var candidates []*candidate
	for _, c := range m.files.candidates {
		for hub := range m.hubs {
			if hub.Context == c.name {
				c.isHub = true
				c.outside = c.outside || hub.Outside
			}
		}
		candidates = append(candidates, &c)
	}
	return candidates
}

// hubCandidates lists each candidate once, even if two Hubs with one context both find its Secret.
func (m *membership) hubCandidates() []*candidate {
	type identity struct{ source, name string }
	seen := map[identity]bool{}
	var candidates []*candidate
	for _, hub := range m.hubs {
		for _, c := range hub.report.candidates {
			id := identity{source: c.source, name: c.name}
			if seen[id] {
				continue
			}
			seen[id] = true
			c.stale = len(hub.report.problems) > 0
			candidates = append(candidates, &c)
		}
	}
	return candidates
}

func (m *membership) snapshot(revision uint64) *Snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := &Snapshot{
		Revision:   revision,
		Members:    make([]*Member, 0, len(m.monitors)),
		Problems:   m.sourceProblems(),
		Complete:   m.allHubsReported(),
		candidates: m.candidates,
		rules:      m.rules,
		index:      &aliasIndex{},
	}
	if s.Complete {
		s.Warnings = slices.Concat(m.ruleWarnings, m.hubWarnings())
	}
	for _, c := range m.candidates {
		running := m.monitors[c.name]
		if running == nil {
			continue
		}
		member := running.member.Load()
		if c.isHub {
			s.Hubs = append(s.Hubs, member)
		}
		if !c.isHub || m.isSelected(c) {
			s.Members = append(s.Members, member)
		}
	}
	for _, line := range s.Unmatched(m.shared.options.Select) {
		s.Problems = append(s.Problems, line+"; `fleetdeck clusters` lists them")
	}
	return s
}

func (m *membership) hubWarnings() []string {
	var warnings []string
	for _, hub := range m.hubs {
		warnings = append(warnings, hub.report.warnings...)
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}

// sourceProblems lists those of the files, and then those of the hubs in sorted order.
func (m *membership) sourceProblems() []string {
	var ofHubs []string
	for _, hub := range m.hubs {
		ofHubs = append(ofHubs, hub.report.problems...)
	}
	slices.Sort(ofHubs)
	return slices.Concat(m.files.problems, ofHubs)
}
