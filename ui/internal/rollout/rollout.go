// Package rollout is the screen that shows the progress of a run, and lets the operator pause, resume or abort it.
package rollout

import (
	"strconv"

	"fleetdeck/internal/app/report"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

const maxTitleHeight = 2

// View shows the latest run. It has a row for each member if the run has waves, and otherwise one for each result.
type View struct {
	screen.Filtered
	screen.Table
	// Undo opens the plan that reverses a run.
	Undo func(s *screen.State, runID string) screen.Effect

	builtFrom screen.RowMemo[*reconcile.Progress]
	runID     string
}

// Scope implements screen.Screen.
func (v *View) Scope() keymap.Scope { return keymap.Run }

// Copy implements screen.Copier. It returns the ID of the run.
func (v *View) Copy() string { return v.runID }

// IsAvailable implements screen.ActionLimiter.
func (v *View) IsAvailable(s *screen.State, action keymap.Action) bool {
	isRunning := !s.Progress.Finished
	isHalted := s.Progress.Halted != ""
	isWaiting := isHalted || s.Progress.Paused
	switch action {
	case keymap.Pause:
		return isRunning && !isWaiting
	case keymap.GoOn:
		return isRunning && isWaiting
	case keymap.Retry:
		return isRunning && isHalted
	case keymap.Abort:
		return isRunning
	}
	return true
}

func (v *View) buildRows(progress *reconcile.Progress) {
	inputs := screen.Inputs[*reconcile.Progress]{Data: progress, Filter: v.FilterText}
	if v.builtFrom.Is(inputs) {
		return
	}
	v.builtFrom.Set(inputs)
	v.runID = progress.Run
	if report.HasWaves(progress.Stops) {
		v.Set(memberHeadings, screen.MatchingRows(v.FilterText, memberRows(progress)))
	} else {
		v.Set(resultHeadings, screen.MatchingRows(v.FilterText, resultRows(progress, allMembers)))
	}
}

// Draw implements screen.Screen.
func (v *View) Draw(s *screen.State, width, height int) []string {
	progress := s.Progress
	v.buildRows(progress)
	title := screen.Accent.Textf("Run %s %s: %s", progress.Run, describeState(progress), report.Tally(progress.Results))
	out := s.Theme.Block([]screen.Text{title}, width, maxTitleHeight)
	tableHeight := height - len(out)
	notes := describeErrorsAndWaits(progress, height-1)
	if len(notes) == 0 {
		return append(out, v.Table.Draw(s.Theme, width, tableHeight)...)
	}
	detail := screen.Detail{Lines: notes, Height: min(len(screen.WrapInMargins(notes, width)), height/3)}
	return append(out, v.DrawWithDetail(s.Theme, width, tableHeight, detail)...)
}

func describeState(progress *reconcile.Progress) string {
	switch {
	case progress.Halted != "":
		return "halted"
	case progress.Finished:
		return "finished"
	case progress.Paused:
		return "paused"
	}
	return "under way"
}

// describeErrorsAndWaits returns where a run has halted, its errors, what its members wait for, and its notices.
// It adds waits and notices only up to maxLines.
func describeErrorsAndWaits(progress *reconcile.Progress, maxLines int) []screen.Text {
	var lines []screen.Text
	isHalted := progress.Halted != ""
	if isHalted && !progress.Finished {
		lines = append(lines, screen.Bad.Text("halted at "+progress.Halted))
	}
	for _, problem := range progress.Errors {
		lines = append(lines, screen.Bad.Text(problem.String()))
	}
	for _, stop := range progress.Stops {
		if wait := progress.Waits[stop.Member]; wait != "" && !isHalted && len(lines) < maxLines {
			lines = append(lines, screen.Warn.Text(stop.Member+": "+wait))
		}
	}
	for _, notice := range progress.Notices {
		if len(lines) < maxLines {
			lines = append(lines, screen.Plain.Text("note: "+notice.String()))
		}
	}
	return lines
}

// Perform implements screen.Screen.
func (v *View) Perform(s *screen.State, action keymap.Action) screen.Effect {
	v.buildRows(s.Progress)
	v.Move(action)
	if !v.IsAvailable(s, action) {
		return screen.Effect{}
	}
	switch action {
	case keymap.Pause:
		s.Run.Pause()
	case keymap.GoOn:
		s.Run.Resume()
	case keymap.Retry:
		s.Run.Retry()
	case keymap.Abort:
		s.Run.Abort()
	case keymap.Undo:
		return v.Undo(s, s.Progress.Run)
	case keymap.Open:
		if report.HasWaves(s.Progress.Stops) && v.ID() != "" {
			return openMember(v.ID())
		}
		return openResult(s, v.ID())
	}
	return screen.Effect{}
}

// openMember opens the list of one member's results.
func openMember(member string) screen.Effect {
	return screen.Effect{Open: &screen.Picker{
		Title:        "The run on " + member,
		Headings:     resultHeadings,
		EmptyMessage: "The run changes nothing on " + member + ".",
		Rows:         func(s *screen.State) []screen.Row { return resultRows(s.Progress, member) },
		OnPick:       openResult,
	}}
}

// openResult opens a page with the whole message of a row of resultRows.
func openResult(s *screen.State, rowID string) screen.Effect {
	i, err := strconv.Atoi(rowID)
	if err != nil || i >= len(s.Progress.Results) {
		return screen.Effect{}
	}
	return screen.Effect{Open: screen.NewPage("Result", screen.Plain.Lines(s.Progress.Results[i].String()))}
}
