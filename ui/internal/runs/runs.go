// Package runs is the History view.
package runs

import (
	"context"
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/internal/app/report"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

// View lists runs. It reads them when it is entered or refreshed.
type View struct {
	screen.Filtered
	screen.Table
	engine     *reconcile.Engine
	namespaces []string
	undo       func(s *screen.State, run string) screen.Effect
	stop       context.CancelFunc

	past  *reconcile.Past
	built screen.Memo[inputs]
}

type inputs struct {
	past   *reconcile.Past
	filter string
}

// New returns the view. See Engine.History for namespaces.
func New(engine *reconcile.Engine, namespaces []string, undo func(*screen.State, string) screen.Effect) *View {
	return &View{engine: engine, namespaces: namespaces, undo: undo, stop: func() {}}
}

// Title implements the root's view.
func (v *View) Title(*screen.State) string { return "History" }

// Scope implements screen.Screen.
func (v *View) Scope() keymap.Scope { return keymap.History }

// Enter implements screen.Visitor.
func (v *View) Enter(s *screen.State) tea.Cmd {
	v.stop()
	ctx, stop := context.WithCancel(s.Context)
	v.stop = stop
	return screen.Later(ctx, func() (*reconcile.Past, error) { return v.engine.History(ctx, v.namespaces) }, func(_ *screen.State, past *reconcile.Past) screen.Effect {
		v.Show(past)
		return screen.Effect{}
	})
}

// Show replaces the rows.
func (v *View) Show(past *reconcile.Past) { v.past = past }

// Leave implements screen.Visitor.
func (v *View) Leave() { v.stop() }

func (v *View) build() {
	if v.past == nil || !v.built.Changed(inputs{v.past, v.Text}) {
		return
	}
	rows := make([]screen.Row, len(v.past.Runs))
	for i, run := range v.past.Runs {
		rows[i].ID = run.ID
		for _, cell := range report.RunCells(run) {
			rows[i].Cells = append(rows[i].Cells, screen.Plain.Say(cell))
		}
		if rows[i].Cells[1].Tone = screen.Bad; run.Outcome == string(reconcile.Done) {
			rows[i].Cells[1].Tone = screen.Good
		}
	}
	v.Set(report.RunHeadings, screen.Matching(v.Text, rows))
}

// Draw implements screen.Screen.
func (v *View) Draw(s *screen.State, width, height int) []string {
	switch v.build(); {
	case v.past == nil:
		return s.Theme.Empty(width, height, "Reading the journal and the clusters' revisions…", "The runs appear once each cluster has answered or failed.")
	case v.Len() == 0 && v.Text != "":
		return s.NoMatch(width, height, v.Text)
	case v.Len() == 0:
		return s.Theme.Empty(width, height, "No runs yet.", "Press "+s.Keys.Key(keymap.GoChanges)+" and approve a change; its run is recorded here.")
	}
	var detail []screen.Text
	for _, problem := range slices.Concat(v.past.Errors, v.past.Notices) {
		detail = append(detail, screen.Warn.Say("Runs may be missing: "+problem.String()))
	}
	if len(detail) == 0 {
		return v.Table.Draw(s.Theme, width, height)
	}
	return s.Theme.WithDetail(width, height, min(len(detail), 2), func(height int) []string { return v.Table.Draw(s.Theme, width, height) }, detail)
}

// Perform implements screen.Screen.
func (v *View) Perform(s *screen.State, action keymap.Action) screen.Effect {
	v.build()
	v.Move(action)
	switch id := v.ID(); {
	case action == keymap.Refresh:
		return screen.Effect{Cmd: v.Enter(s)}
	case id != "" && action == keymap.Undo:
		return v.undo(s, id)
	case id != "" && action == keymap.Open:
		ctx, page := s.Context, screen.NewPage("", screen.Faint.Lines("Reading…"))
		return screen.Effect{Open: page, Cmd: screen.Later(ctx, func() ([]screen.Text, error) {
			run, err := v.engine.Recall(ctx, id, v.namespaces)
			if err != nil {
				return screen.Bad.Lines(err.Error()), nil
			}
			return screen.DiffLines(report.Past(run)), nil
		}, func(_ *screen.State, lines []screen.Text) screen.Effect {
			page.Set(lines)
			return screen.Effect{}
		})}
	}
	return screen.Effect{}
}
