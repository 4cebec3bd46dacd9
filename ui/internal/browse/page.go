package browse

import (
	"context"
	"errors"

	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/fleet"
	"fleetdeck/keymap"
	"fleetdeck/ui/internal/screen"
)

// pageReader reads the text of a page from members. It runs in the background.
type pageReader func(context.Context, []*fleet.Member) ([]screen.Text, error)

// memberPage is a page whose text is read from members when it is opened or refreshed.
type memberPage struct {
	*screen.Page
	screen.Loading
	memberNames []string
	read        pageReader
}

// newMemberPage returns a page that calls read with the named members, in that order.
func newMemberPage(title string, read pageReader, memberNames ...string) *memberPage {
	return &memberPage{Page: screen.NewPage(title, screen.Faint.Lines("Reading…")), memberNames: memberNames, read: read}
}

// StartLoading implements screen.Loader.
func (p *memberPage) StartLoading(s *screen.State) tea.Cmd {
	ctx := p.NewContext(s)
	snapshot := s.Fleet
	return p.Load(ctx, func() ([]screen.Text, error) { return p.readFrom(ctx, snapshot) })
}

func (p *memberPage) readFrom(ctx context.Context, snapshot *fleet.Snapshot) ([]screen.Text, error) {
	members := make([]*fleet.Member, len(p.memberNames))
	for i, name := range p.memberNames {
		members[i] = snapshot.Member(name)
		if members[i] == nil {
			return nil, errors.New(name + " has left the fleet")
		}
	}
	return p.read(ctx, members)
}

// Perform implements screen.Screen.
func (p *memberPage) Perform(s *screen.State, action keymap.Action) screen.Effect {
	if action == keymap.Refresh {
		return screen.Effect{Cmd: p.StartLoading(s)}
	}
	return p.Page.Perform(s, action)
}
