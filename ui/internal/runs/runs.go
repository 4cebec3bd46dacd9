// Package runs is the History view, which lists past runs.
package runs

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/roster"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/reconcile/history"
	"fleetdeck/ui/internal/screen"
)

const (
	// outcomeColumn is the position of the outcome in report.RunCells.
	outcomeColumn   = 1
	maxDetailHeight = 2
)

// View lists runs. It reads them when it is opened or refreshed.
type View struct {
	screen.Filtered
	screen.Table
	screen.Loading
	engine     *reconcile.Engine
	namespaces []string
	undo       func(s *screen.State, runID string) screen.Effect

	// past is nil until the runs have been read for the first time.
	past      *reconcile.Past
	builtFrom screen.RowMemo[*reconcile.Past]
	wordings  screen.Wordings
}

// New returns the view. The namespaces are passed to Engine.History, and undo opens the plan that reverses a run.
func New(engine *reconcile.Engine, namespaces []string, undo func(s *screen.State, runID string) screen.Effect) *View {
	return &View{engine: engine, namespaces: namespaces, undo: undo}
}

// Title returns the text of the tab.
func (v *View) Title(*screen.State) string { return "History" }

// Scope implements screen.Screen.
func (v *View) Scope() keymap.Scope { return keymap.History }

// StartLoading implements screen.Loader.
func (v *View) StartLoading(s *screen.State) tea.Cmd {
	ctx := v.NewContext(s)
	read := func() (*reconcile.Past, error) { return v.engine.History(ctx, v.namespaces) }
	return screen.Load(ctx, read, func(_ *screen.State, past *reconcile.Past, err error) screen.Effect {
		if err != nil {
			return screen.Effect{Message: err.Error()}
		}
		v.Show(past)
		return screen.Effect{}
	})
}

// Show replaces the runs that are listed.
func (v *View) Show(past *reconcile.Past) { v.past = past }

func (v *View) buildRows(s *screen.State) {
	inputs := screen.Inputs[*reconcile.Past]{Data: v.past, Filter: v.FilterText}
	if v.past == nil || v.builtFrom.Is(inputs) {
		return
	}
	v.builtFrom.Set(inputs)
	rows := make([]screen.Row, len(v.past.Runs))
	for i, run := range v.past.Runs {
		rows[i] = runRow(run, v.wordings.Describer(s))
	}
	v.Set(report.RunHeadings, screen.MatchingRows(v.FilterText, rows))
}

func runRow(run history.Run, describe report.Describer) screen.Row {
	cells := screen.Plain.Texts(report.RunCells(run, describe))
	if run.Outcome == string(reconcile.Done) {
		cells[outcomeColumn].Tone = screen.Good
	} else {
		cells[outcomeColumn].Tone = screen.Bad
	}
	return screen.Row{ID: run.ID, Cells: cells}
}

// Draw implements screen.Screen.
func (v *View) Draw(s *screen.State, width, height int) []string {
	v.buildRows(s)
	switch {
	case v.past == nil:
		return s.Theme.Empty(width, height, "Reading the journal and the clusters' revisions…",
			"The runs appear once each cluster has answered or failed.")
	case v.Len() == 0 && v.FilterText != "":
		return s.NoMatch(width, height, v.FilterText)
	case v.Len() == 0:
		return s.Theme.Empty(width, height, "No runs yet.",
			"Press "+s.Keys.Key(keymap.GoChanges)+" and approve a change; its run is recorded here.")
	}
	var warnings []screen.Text
	for _, problem := range v.problems() {
		warnings = append(warnings, screen.Warn.Text("Runs may be missing: "+problem.Worded(v.wordings.Describer(s)).String()))
	}
	if len(warnings) == 0 {
		return v.Table.Draw(s.Theme, width, height)
	}
	return v.DrawWithDetail(s.Theme, width, height, screen.Detail{Lines: warnings, Height: min(len(warnings), maxDetailHeight)})
}

func (v *View) problems() []report.SharedProblem {
	return report.ShareProblems(slices.Concat(v.past.Errors, v.past.Notices))
}

// NamedSets implements screen.Namer.
func (v *View) NamedSets(s *screen.State) []screen.NamedSet {
	v.buildRows(s)
	if v.past == nil {
		return nil
	}
	var sets []screen.NamedSet
	for _, run := range v.past.Runs {
		if run.ID == v.ID() {
			sets = append(sets, membersOf(run))
		}
	}
	return append(sets, screen.MergedSets(v.problems())...)
}

func membersOf(run history.Run) screen.NamedSet {
	return screen.NamedSet{Title: "run " + run.ID, Names: run.Members}
}

// Perform implements screen.Screen.
func (v *View) Perform(s *screen.State, action keymap.Action) screen.Effect {
	v.buildRows(s)
	v.Move(action)
	switch runID := v.ID(); {
	case action == keymap.Refresh:
		return screen.Effect{Cmd: v.StartLoading(s)}
	case runID != "" && action == keymap.Undo:
		return v.undo(s, runID)
	case runID != "" && action == keymap.Open:
		return v.openRun(s, runID)
	}
	return screen.Effect{}
}

// openRun opens a page, and fills it with the changes of a run once they have been read.
func (v *View) openRun(s *screen.State, runID string) screen.Effect {
	ctx := s.Context
	page := &screen.PageWithNames{Page: screen.NewPage("", screen.Faint.Lines("Reading…"))}
	type details struct {
		lines []screen.Text
		sets  []screen.NamedSet
	}
	read := func() (details, error) {
		run, err := v.engine.Recall(ctx, runID, v.namespaces)
		if err != nil {
			return details{}, err
		}
		return details{lines: screen.DiffLines(report.RunDetails(run)), sets: setsOf(run)}, nil
	}
	show := func(_ *screen.State, found details, err error) screen.Effect {
		if err != nil {
			found.lines = screen.Bad.Lines(err.Error())
		}
		page.Set(found.lines)
		page.Sets = found.sets
		return screen.Effect{}
	}
	return screen.Effect{Open: page, Cmd: screen.Load(ctx, read, show)}
}

// setsOf returns the members of a run, and those of each change that is on many of them, but not on all.
func setsOf(run history.Run) []screen.NamedSet {
	sets := []screen.NamedSet{membersOf(run)}
	for _, change := range run.Changes {
		if count := len(change.Members); roster.MaxListed < count && count < len(run.Members) {
			title := change.Action + " " + reconcile.Ref(change.Object).String()
			sets = append(sets, screen.NamedSet{Title: title, Names: change.Members})
		}
	}
	return sets
}
