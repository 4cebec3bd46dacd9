package fleet

import (
	"maps"
	"slices"
	"strings"
)

// report is the whole of what one source knows. With problems, it may be out of date.
type report struct {
	candidates []candidate
	problems   []string
}

// candidate is a member as its source describes it.
type candidate struct {
	name     string
	context  string // its name in its source
	source   string
	labels   map[string]string
	settings *settings
	// files are the kubeconfigs, its own first. A hub's member has hub and secret instead.
	files       []string
	hub, secret string
	stale       bool
	protected   bool
	isHub       bool
	// outside marks a hub that is no member.
	outside bool
}

// SetRules replaces Options.Rules and Options.Hubs. What is the same as before does not reconnect.
func (f *Fleet) SetRules(rules []Rule, hubs []Hub) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ctx.Err() != nil {
		return
	}
	old := f.hubs
	f.rules, f.hubs = rules, map[Hub]*hubSource{}
	for _, hub := range hubs {
		if old[hub] != nil {
			f.hubs[hub] = old[hub]
		} else if f.hubs[hub] == nil {
			f.hubs[hub] = f.startHub(hub)
		}
	}
	for hub, source := range old {
		if f.hubs[hub] == nil {
			source.stop()
		}
	}
	f.reconcile()
}

func (f *Fleet) setFiles(r report) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.files = r
	f.reconcile()
}

func (f *Fleet) chosen(c *candidate) bool {
	return !c.outside && f.options.Select.matches(c.name, c.labels)
}

// reconcile compares what the sources know with the monitors that run.
func (f *Fleet) reconcile() {
	if f.ctx.Err() != nil {
		return
	}
	f.known = f.candidates()
	leaving := maps.Clone(f.monitors)
	for _, c := range f.known {
		if !f.chosen(c) && !c.isHub {
			continue
		}
		if m := f.monitors[c.name]; m != nil && m.settings.digest == c.settings.digest {
			delete(leaving, c.name)
			m.describe(c)
			continue
		}
		f.monitors[c.name] = f.startMonitor(c)
	}
	for name, m := range leaving {
		m.stop()
		if f.monitors[name] == m {
			delete(f.monitors, name)
		}
	}
	inUse := map[*plugin]bool{}
	for _, m := range f.monitors {
		inUse[m.plugin] = true
	}
	maps.DeleteFunc(f.plugins, func(_ string, p *plugin) bool { return !inUse[p] })
	f.size.Store(int64(len(f.monitors)))
	f.published.Touch()
}

func (f *Fleet) complete() bool {
	for _, hub := range f.hubs {
		if !hub.reported {
			return false
		}
	}
	return true
}

func (f *Fleet) candidates() []*candidate {
	var all []*candidate
	for _, c := range f.files.candidates {
		for hub := range f.hubs {
			c.isHub, c.outside = c.isHub || hub.Context == c.name, c.outside || hub.Context == c.name && hub.Outside
		}
		all = append(all, &c)
	}
	// A command acts on names at once, so it waits until no hub can still change them.
	if f.options.Live || f.complete() {
		seen := map[[2]string]bool{}
		for _, hub := range f.hubs {
			for _, c := range hub.report.candidates {
				if id := [2]string{c.source, c.name}; !seen[id] {
					seen[id], c.stale, all = true, len(hub.report.problems) > 0, append(all, &c)
				}
			}
		}
	}
	qualify(all, func(c *candidate) string { return c.context + "@" + c.hub })
	qualify(all, func(c *candidate) string { return c.context + "@" + c.hub + "/" + c.secret })
	for _, c := range all {
		c.applyRules(f.rules)
	}
	slices.SortFunc(all, func(a, b *candidate) int { return strings.Compare(a.name+"\x00"+a.source, b.name+"\x00"+b.source) })
	return slices.CompactFunc(all, func(a, b *candidate) bool { return a.name == b.name })
}

// qualify renames every hub member whose name another has too. A context of a file always keeps its own.
func qualify(all []*candidate, longer func(*candidate) string) {
	uses := map[string]int{}
	for _, c := range all {
		uses[c.name]++
	}
	for _, c := range all {
		if c.hub != "" && uses[c.name] > 1 {
			c.name = longer(c)
		}
	}
}

func (f *Fleet) snapshot(revision uint64) *Snapshot {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := &Snapshot{Revision: revision, known: f.known, Complete: f.complete(), byIdentity: make(map[string][]*Member, len(f.monitors))}
	for _, c := range f.known {
		m := f.monitors[c.name]
		if m == nil {
			continue
		}
		member := m.member.Load()
		if c.isHub {
			s.Hubs = append(s.Hubs, member)
		}
		if c.isHub && !f.chosen(c) {
			continue
		}
		if s.Members = append(s.Members, member); member.State == Ready {
			s.byIdentity[member.Identity] = append(s.byIdentity[member.Identity], member)
		}
	}
	for _, hub := range f.hubs {
		s.Problems = append(s.Problems, hub.report.problems...)
	}
	slices.Sort(s.Problems)
	s.Problems = slices.Concat(f.files.problems, s.Problems)
	for _, line := range s.Unmatched(f.options.Select) {
		s.Problems = append(s.Problems, line+"; `fleetdeck clusters` lists them")
	}
	return s
}
