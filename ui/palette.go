package ui

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sahilm/fuzzy"

	"fleetdeck/discovery"
	"fleetdeck/keymap"
	"fleetdeck/ui/internal/browse"
	"fleetdeck/ui/internal/screen"
)

// A near miss must never decide what is written, so the palette lacks these, and the deliberate actions.
var notByGuess = []keymap.Action{keymap.Select, keymap.Approve, keymap.ApproveAll, keymap.Skip, keymap.Drop, keymap.Abort, keymap.Undo, keymap.Palette}

// palette is the fuzzy list of actions, members and kinds.
type palette struct {
	screen.Filtered
	screen.Table
	entries []entry
	built   screen.Memo[string]
}

type entry struct {
	what, name, hint string
	visit            func() screen.Effect
}

type entryNames []entry

func (e entryNames) String(i int) string { return e[i].name }
func (e entryNames) Len() int            { return len(e) }

func (m *model) openPalette() screen.Effect {
	p := &palette{}
	for _, b := range m.state.Keys.In(m.focus().Scope()) {
		if !b.Deliberate && !slices.Contains(notByGuess, b.Action) {
			p.entries = append(p.entries, entry{"action", string(b.Action), b.Help + " (" + strings.Join(b.Keys, " ") + ")", func() screen.Effect { return m.perform(b.Action) }})
		}
	}
	for _, member := range m.state.Fleet.Members {
		p.entries = append(p.entries, entry{"cluster", member.Name, string(member.State), func() screen.Effect {
			effect := m.perform(keymap.GoClusters)
			m.clusters.Show(&m.state, member.Name)
			return effect
		}})
	}
	for _, row := range m.state.Fleet.Catalogs().Matrix() {
		p.entries = append(p.entries, entry{"kind", row.Kind, "list " + discovery.Name(row.GroupVersionKind) + " on all clusters", func() screen.Effect {
			return screen.Effect{Open: browse.Objects(row.GroupVersionKind, "", true)}
		}})
	}
	return screen.Effect{Open: p, Ask: &screen.Question{
		Prompt: ":", Changed: func(text string) { p.Text = text }, Dropped: m.closeTop,
		Answered: func(*screen.State, string) screen.Effect {
			p.build()
			m.closeTop()
			if i, err := strconv.Atoi(p.ID()); err == nil {
				return p.entries[i].visit()
			}
			return screen.Effect{}
		},
	}}
}

func (p *palette) Scope() keymap.Scope { return keymap.Choice }

func (p *palette) build() {
	if !p.built.Changed(p.Text) {
		return
	}
	var rows []screen.Row
	add := func(i int) {
		e := p.entries[i]
		rows = append(rows, screen.Row{ID: strconv.Itoa(i), Cells: []screen.Text{screen.Faint.Say(e.what), screen.Plain.Say(e.name), screen.Faint.Say(e.hint)}})
	}
	for _, match := range fuzzy.FindFrom(p.Text, entryNames(p.entries)) {
		add(match.Index)
	}
	for i := 0; p.Text == "" && i < len(p.entries); i++ {
		add(i)
	}
	p.Set([]string{"", "GO TO", ""}, rows)
	p.Move(keymap.Top)
}

func (p *palette) Draw(s *screen.State, width, height int) []string {
	if p.build(); p.Len() == 0 {
		return s.Theme.Empty(width, height, "Nothing matches.", "Type a few letters of an action, a cluster or a kind.")
	}
	return p.Table.Draw(s.Theme, width, height)
}

func (p *palette) Perform(_ *screen.State, action keymap.Action) screen.Effect {
	p.build()
	p.Move(action)
	return screen.Effect{}
}
