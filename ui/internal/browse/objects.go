// Package browse is the screens for looking inside members: kinds, tables of objects, and one object.
package browse

import (
	"context"
	"errors"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
	"fleetdeck/ui/internal/screen"
)

// Kinds lets the operator choose a kind of one member to list.
func Kinds(member string) screen.Screen {
	kinds := map[string]schema.GroupVersionKind{}
	return &screen.Picker{
		Title: "Kinds on " + member, Headings: []string{"KIND", "RESOURCE", "APIVERSION"}, None: member + " is not ready, so its kinds are unknown.",
		Rows: func(s *screen.State) (rows []screen.Row) {
			catalog := s.Fleet.Catalogs()[member]
			for _, kind := range catalog.Kinds() {
				if name := discovery.Name(kind.GroupVersionKind); kind.Can("list") && catalog.Versions(kind.GroupKind())[0].Version == kind.Version {
					kinds[name] = kind.GroupVersionKind
					rows = append(rows, screen.Row{ID: name, Cells: []screen.Text{
						screen.Plain.Say(kind.Kind), screen.Faint.Say(kind.Resource.Resource), screen.Faint.Say(kind.GroupVersion().String()),
					}})
				}
			}
			return rows
		},
		Pick: func(_ *screen.State, id string) screen.Effect {
			return screen.Effect{Open: Objects(kinds[id], member, false)}
		},
	}
}

// objects lists one kind. It asks for further pages as the cursor nears the end, and for all of them while a filter is set.
type objects struct {
	screen.Filtered
	screen.Table
	ref        inspect.Ref
	member     string
	everywhere bool

	ctx     context.Context
	stop    context.CancelFunc
	sources []*source
	arrived uint64
	built   screen.Memo[screen.Inputs]
	found   map[string]located
	partial bool // a source has more to give
}

type source struct {
	member  string
	pages   []inspect.Page
	loading bool
	err     error
}

type located struct {
	member string
	ref    inspect.Ref
}

// Objects lists a kind on one member, or on all. The operator can switch between the two.
func Objects(kind schema.GroupVersionKind, member string, everywhere bool) screen.Screen {
	return &objects{ref: inspect.Ref{GroupVersionKind: kind}, member: member, everywhere: everywhere}
}

func (o *objects) Scope() keymap.Scope { return keymap.Objects }

func (o *objects) Enter(s *screen.State) tea.Cmd {
	o.Leave()
	o.ctx, o.stop = context.WithCancel(s.Context)
	o.sources = nil
	o.arrived++
	for _, member := range s.Members() {
		if o.everywhere && member.Catalog.Support(o.ref.GroupVersionKind) != discovery.Absent {
			o.sources = append(o.sources, &source{member: member.Name})
		}
	}
	if !o.everywhere {
		o.sources = []*source{{member: o.member}}
	}
	return o.more(s)
}

func (o *objects) Leave() {
	if o.stop != nil {
		o.stop()
	}
}

// more asks a few of the sources that have more to give; each answer asks the next.
func (o *objects) more(s *screen.State) tea.Cmd {
	const atOnce, nearEnd = 32, 100
	wanted, busy := o.Text != "" || o.Index()+nearEnd >= o.Len() && o.built.Is(screen.Inputs{Version: o.arrived}), 0
	var commands []tea.Cmd
	o.partial = false
	for _, from := range o.sources {
		open := from.err == nil && (len(from.pages) == 0 || from.pages[len(from.pages)-1].Next != "")
		if o.partial = o.partial || open; open && !from.loading && busy < atOnce && (wanted || len(from.pages) == 0) {
			commands = append(commands, o.load(s, from))
		}
		if from.loading {
			busy++
		}
	}
	return tea.Batch(commands...)
}

func (o *objects) load(s *screen.State, from *source) tea.Cmd {
	ctx, ref, member, next, limit := o.ctx, o.ref, s.Fleet.Member(from.member), "", max(50, 1000/len(o.sources))
	if member == nil {
		from.err = errors.New("it has left the fleet")
		return nil
	}
	if from.loading = true; len(from.pages) > 0 {
		next = from.pages[len(from.pages)-1].Next
	}
	return func() tea.Msg {
		page, err := inspect.List(ctx, member, ref, limit, next)
		return screen.Event(func(s *screen.State) screen.Effect {
			if ctx.Err() != nil {
				return screen.Effect{}
			}
			from.pages, from.err, from.loading = append(from.pages, page), err, false
			o.arrived++
			return screen.Effect{Cmd: o.more(s)}
		})
	}
}

func (o *objects) build() {
	if !o.built.Changed(screen.Inputs{Version: o.arrived, Filter: o.Text}) {
		return
	}
	// Servers of different versions have different columns.
	headings := []string{screen.ClusterColumn, "NAMESPACE"}
	const own = 2
	for _, from := range o.sources {
		for _, page := range from.pages {
			for _, heading := range page.Headings {
				if !slices.Contains(headings[own:], heading) {
					headings = append(headings, heading)
				}
			}
		}
	}
	var rows []screen.Row
	o.found = map[string]located{}
	for _, from := range o.sources {
		for _, page := range from.pages {
			for _, listed := range page.Rows {
				row := screen.Row{ID: from.member + "\x00" + listed.Namespace + "/" + listed.Name, Cells: make([]screen.Text, len(headings))}
				if row.Cells[1].Text = listed.Namespace; o.everywhere {
					row.Cells[0].Text = from.member
				}
				for i, heading := range page.Headings {
					row.Cells[own+slices.Index(headings[own:], heading)].Text = listed.Cells[i]
				}
				rows, o.found[row.ID] = append(rows, row), located{from.member, listed.Ref}
			}
		}
	}
	atTop := o.Index() == 0
	if o.Set(headings, screen.Matching(o.Text, rows)); atTop { // whichever member answered first
		o.Move(keymap.Top)
	}
}

func (o *objects) Draw(s *screen.State, width, height int) []string {
	o.build()
	title := o.ref.Kind + " on " + o.member
	if o.everywhere {
		title = o.ref.Kind + " on " + printable.Count(len(o.sources), "cluster")
	}
	if o.ref.Namespace != "" {
		title += " in namespace " + o.ref.Namespace
	}
	if title += ": " + printable.Count(o.Len(), "object"); o.partial {
		title += " so far"
	}
	lines := []screen.Text{screen.Accent.Say(title)}
	for _, from := range o.sources {
		if from.err != nil {
			lines = append(lines, screen.Bad.Sayf("%s: %v", from.member, from.err))
		}
	}
	if o.Len() == 0 && !o.partial {
		lines = append(lines, screen.Text{}, screen.Plain.Sayf("Press %s for another namespace, %s to switch between one cluster and all, or %s to go back.",
			s.Keys.Key(keymap.Namespace), s.Keys.Key(keymap.Everywhere), s.Keys.Key(keymap.Back)))
		return s.Theme.Block(lines, width, height)
	}
	out := s.Theme.Block(lines, width, 3)
	return append(out, o.Table.Draw(s.Theme, width, height-len(out))...)
}

func (o *objects) Perform(s *screen.State, action keymap.Action) screen.Effect {
	o.build()
	o.Move(action)
	switch at, found := o.found[o.ID()]; {
	case action == keymap.Open && found:
		return screen.Effect{Open: Object(at.member, at.ref)}
	case action == keymap.Everywhere:
		if o.everywhere = !o.everywhere || !found && o.member == ""; found {
			o.member = at.member
		}
		return screen.Effect{Cmd: o.Enter(s)}
	case action == keymap.Refresh:
		return screen.Effect{Cmd: o.Enter(s)}
	case action == keymap.Namespace:
		return screen.Effect{Ask: &screen.Question{Prompt: "Namespace (empty for all): ", Text: o.ref.Namespace, Answered: func(s *screen.State, text string) screen.Effect {
			o.ref.Namespace = strings.TrimSpace(text)
			return screen.Effect{Cmd: o.Enter(s)}
		}}}
	}
	return screen.Effect{Cmd: o.more(s)}
}

func (o *objects) Copy() string { return o.found[o.ID()].ref.Name }
