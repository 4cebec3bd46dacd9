package browse

import (
	"context"
	"errors"

	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/keymap"
	"fleetdeck/ui/internal/screen"
)

// fetched is a page whose text is read from members in the background.
type fetched struct {
	*screen.Page
	members []string
	read    func(context.Context, []*fleet.Member) ([]screen.Text, error)
	stop    context.CancelFunc
}

func newFetched(title string, read func(context.Context, []*fleet.Member) ([]screen.Text, error), members ...string) *fetched {
	return &fetched{Page: screen.NewPage(title, screen.Faint.Lines("Reading…")), members: members, read: read, stop: func() {}}
}

func (f *fetched) Enter(s *screen.State) tea.Cmd {
	f.stop()
	ctx, stop := context.WithCancel(s.Context)
	f.stop = stop
	snapshot := s.Fleet
	return screen.Later(ctx, func() ([]screen.Text, error) {
		lines, err := f.readFrom(ctx, snapshot)
		if err != nil {
			lines = screen.Bad.Lines(err.Error())
		}
		return lines, nil
	}, func(_ *screen.State, lines []screen.Text) screen.Effect {
		f.Set(lines)
		return screen.Effect{}
	})
}

func (f *fetched) readFrom(ctx context.Context, snapshot *fleet.Snapshot) ([]screen.Text, error) {
	members := make([]*fleet.Member, len(f.members))
	for i, name := range f.members {
		if members[i] = snapshot.Member(name); members[i] == nil {
			return nil, errors.New(name + " has left the fleet")
		}
	}
	return f.read(ctx, members)
}

func (f *fetched) Leave() { f.stop() }

func (f *fetched) Perform(s *screen.State, action keymap.Action) screen.Effect {
	if action == keymap.Refresh {
		return screen.Effect{Cmd: f.Enter(s)}
	}
	return f.Page.Perform(s, action)
}

type object struct {
	*fetched
	member string
	ref    inspect.Ref
}

// Object shows the YAML of one object on one member.
func Object(member string, ref inspect.Ref) screen.Screen {
	return &object{member: member, ref: ref, fetched: newFetched(ref.String()+" on "+member, func(ctx context.Context, members []*fleet.Member) ([]screen.Text, error) {
		text, err := inspect.YAML(ctx, members[0], ref)
		return screen.Plain.Lines(text), err
	}, member)}
}

func (o *object) Scope() keymap.Scope { return keymap.Object }

func (o *object) Perform(s *screen.State, action keymap.Action) screen.Effect {
	switch action {
	case keymap.Events:
		return screen.Effect{Open: newFetched("Events of "+o.Title, o.events, o.member)}
	case keymap.Compare:
		return screen.Effect{Open: &screen.Picker{
			Title: "Compare " + o.Title + " with", Headings: []string{screen.ClusterColumn}, None: "No other cluster is ready.", Rows: o.others, Pick: o.compare,
		}}
	}
	return o.fetched.Perform(s, action)
}

func (o *object) events(ctx context.Context, members []*fleet.Member) ([]screen.Text, error) {
	events, err := inspect.Events(ctx, members[0], o.ref)
	if len(events) == 0 {
		events = []string{"None. Clusters usually keep events for an hour."}
	}
	var lines []screen.Text
	for _, event := range events {
		lines = append(lines, screen.Plain.Say(event))
	}
	return lines, err
}

func (o *object) others(s *screen.State) (rows []screen.Row) {
	for _, member := range s.Fleet.Members {
		if member.State == fleet.Ready && member.Name != o.member {
			rows = append(rows, screen.Row{ID: member.Name, Cells: []screen.Text{screen.Plain.Say(member.Name)}})
		}
	}
	return rows
}

func (o *object) compare(_ *screen.State, other string) screen.Effect {
	title := o.ref.String() + ": - " + o.member + ", + " + other
	return screen.Effect{Close: true, Open: newFetched(title, func(ctx context.Context, members []*fleet.Member) ([]screen.Text, error) {
		diff, err := inspect.Compare(ctx, members[0], members[1], o.ref)
		if len(diff) == 0 {
			return screen.Good.Lines("The same on both, apart from status."), err
		}
		return screen.DiffLines(diff), err
	}, o.member, other)}
}
