package kinds

import (
	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/internal/app/matrix"
	"fleetdeck/ui/internal/screen"
)

// schemaSource reads the members' schemas while the operator wants them compared, and the view is on show.
type schemaSource struct {
	loading screen.Loading
	// reader is nil unless schemas are compared. It outlives a tracker, so that no document is read twice.
	reader *matrix.SchemaReader
	// tracker is nil while nothing is read.
	tracker  *matrix.SchemaTracker
	snapshot matrix.SchemaSnapshot
}

func (c *schemaSource) isOn() bool { return c.reader != nil }

func (c *schemaSource) toggle(s *screen.State) tea.Cmd {
	s.Version++
	if c.isOn() {
		c.stop()
		*c = schemaSource{}
		return nil
	}
	c.reader = &matrix.SchemaReader{}
	c.snapshot.Readings = matrix.Readings{}
	return c.start(s)
}

// start asks each member for its hashes again, if schemas are compared.
func (c *schemaSource) start(s *screen.State) tea.Cmd {
	if !c.isOn() {
		return nil
	}
	ctx := c.loading.NewContext(s)
	c.tracker = matrix.TrackSchemas(ctx, c.reader, c.snapshot.Readings)
	c.follow(s)
	return screen.Pull(ctx, c.tracker.Next, func(_ *screen.State, snapshot matrix.SchemaSnapshot) uint64 {
		c.snapshot = snapshot
		return snapshot.Revision
	})
}

func (c *schemaSource) stop() {
	c.loading.StopLoading()
	c.tracker = nil
}

// follow has the members read that have connected, or gained kinds, since the last call.
func (c *schemaSource) follow(s *screen.State) {
	if c.tracker != nil {
		c.tracker.Follow(s.Members())
	}
}

// status is for the heading of the grid. It is empty unless schemas are compared.
func (c *schemaSource) status() string {
	switch {
	case !c.isOn():
		return ""
	case c.snapshot.Revision == 0 || c.snapshot.Pending > 0:
		return "reading schemas"
	}
	return "schemas"
}
