package browse

import (
	"context"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/compare"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/keymap"
	"fleetdeck/ui/internal/logview"
	"fleetdeck/ui/internal/screen"
)

// objectPage shows the YAML of an object, and leads to its events and to a comparison with another member or with all.
type objectPage struct {
	*memberPage
	member string
	ref    inspect.Ref
}

// Object returns a screen with the YAML of one object on one member.
func Object(member string, ref inspect.Ref) screen.Screen {
	o := &objectPage{member: member, ref: ref}
	o.memberPage = newMemberPage(ref.String()+" on "+member, o.readYAML, member)
	return o
}

// Scope implements screen.Screen.
func (o *objectPage) Scope() keymap.Scope { return keymap.Object }

// Perform implements screen.Screen.
func (o *objectPage) Perform(s *screen.State, action keymap.Action) screen.Effect {
	switch action {
	case keymap.Events:
		return screen.Effect{Open: newMemberPage("Events of "+o.Title, o.readEvents, o.member)}
	case keymap.CompareAll:
		return screen.Effect{Open: Comparison(o.ref)}
	case keymap.Compare:
		return screen.Effect{Open: &screen.Picker{
			Title:        "Compare " + o.Title + " with",
			Headings:     []string{screen.ClusterColumn},
			EmptyMessage: "No other cluster is ready.",
			Rows:         o.otherReadyMembers,
			OnPick:       o.openComparison,
		}}
	}
	return o.memberPage.Perform(s, action)
}

// LogSource implements LogOpener.
func (o *objectPage) LogSource() (logview.Source, bool) {
	return logview.Source{Object: o.ref, Members: []string{o.member}}, hasLogs(o.ref.GroupKind())
}

// IsAvailable implements screen.ActionLimiter.
func (o *objectPage) IsAvailable(_ *screen.State, action keymap.Action) bool {
	return action != keymap.PodLog || hasLogs(o.ref.GroupKind())
}

func (o *objectPage) otherReadyMembers(s *screen.State) []screen.Row {
	var rows []screen.Row
	for _, member := range s.Fleet.Members {
		if member.State == fleet.Ready && member.Name != o.member {
			rows = append(rows, screen.Row{ID: member.Name, Cells: []screen.Text{screen.Plain.Text(member.Name)}})
		}
	}
	return rows
}

// openComparison replaces the picker with the diff between the object on this member and on the other.
func (o *objectPage) openComparison(_ *screen.State, other string) screen.Effect {
	title := o.ref.String() + ": - " + o.member + ", + " + other
	return screen.Effect{Close: true, Open: newMemberPage(title, o.readComparison, o.member, other)}
}

func (o *objectPage) readYAML(ctx context.Context, members []*fleet.Member) ([]screen.Text, error) {
	text, err := inspect.YAML(ctx, members[0], o.ref)
	return screen.YAMLLines(text), err
}

func (o *objectPage) readEvents(ctx context.Context, members []*fleet.Member) ([]screen.Text, error) {
	events, err := inspect.Events(ctx, members[0], o.ref)
	if len(events) == 0 {
		events = []string{"None. Clusters usually keep events for an hour."}
	}
	return screen.Plain.Texts(events), err
}

func (o *objectPage) readComparison(ctx context.Context, members []*fleet.Member) ([]screen.Text, error) {
	result, err := compare.Pair(ctx, members[0], members[1], o.ref)
	if err != nil {
		return nil, err
	}
	var lines []screen.Text
	for _, note := range comparisonNotes(result) {
		lines = append(lines, note.line())
	}
	if !result.Differs() {
		return append(lines, screen.Good.Text("The same on both, apart from status and what else servers fill in.")), nil
	}
	return append(lines, screen.DiffLines(result.Variants[1].Diff)...), nil
}
