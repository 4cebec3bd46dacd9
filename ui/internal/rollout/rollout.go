// Package rollout is the screen that shows the progress of a run, and lets the operator pause, resume or abort it.
package rollout

import (
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/pods"
	"fleetdeck/ui/internal/screen"
)

const maxTitleHeight = 2

// View shows the latest run. It has a row for each member if the run has waves, and otherwise one for each result.
// Rows that many members have alike are one, which opens into them.
type View struct {
	screen.Filtered
	screen.Table
	// Undo opens the plan that reverses a run.
	Undo func(s *screen.State, runID string) screen.Effect
	// CanUndo reports whether the run is of a kind that has a reverse.
	CanUndo func(*screen.State) bool
	// Pods is what the screen of an unhealthy workload needs.
	Pods pods.Backend

	builtFrom screen.RowMemo[*reconcile.Progress]
	runID     string
	// merged has the rows that stand for many members, by their ID.
	merged   map[string]mergedRow
	wordings screen.Wordings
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
	case keymap.Undo:
		return v.CanUndo(s)
	case keymap.ShowPods:
		return len(s.Progress.Unhealthy) > 0
	}
	return true
}

func (v *View) buildRows(s *screen.State) {
	progress := s.Progress
	inputs := screen.Inputs[*reconcile.Progress]{Data: progress, Filter: v.FilterText}
	if v.builtFrom.Is(inputs) {
		return
	}
	v.builtFrom.Set(inputs)
	v.runID = progress.Run
	followed := v.rowAtCursor()
	headings, rows := tableOf(progress)
	rows, v.merged = mergeRows(headings, screen.MatchingRows(v.FilterText, rows), v.wordings.Describer(s))
	previous := v.ID()
	v.Set(headings, rows)
	if v.ID() != previous {
		v.MoveTo(v.shownAs(followed))
	}
}

// rowAtCursor returns the ID of a row of tableOf: the one at the cursor, or the first that it stands for.
func (v *View) rowAtCursor() string {
	if merged, isMerged := v.merged[v.ID()]; isMerged {
		return merged.rows[0].ID
	}
	return v.ID()
}

// shownAs returns the ID of the row on screen that is, or stands for, a row of tableOf.
func (v *View) shownAs(rowID string) string {
	for id, merged := range v.merged {
		if slices.ContainsFunc(merged.rows, func(row screen.Row) bool { return row.ID == rowID }) {
			return id
		}
	}
	return rowID
}

func tableOf(progress *reconcile.Progress) (headings []string, rows []screen.Row) {
	if report.HasWaves(progress.Stops) {
		return memberHeadings, memberRows(progress)
	}
	return resultHeadings, resultRows(progress, allMembers)
}

// Draw implements screen.Screen.
func (v *View) Draw(s *screen.State, width, height int) []string {
	progress := s.Progress
	v.buildRows(s)
	title := screen.Accent.Textf("Run %s %s: %s", progress.Run, describeState(progress), report.Tally(progress.Results))
	out := s.Theme.Block([]screen.Text{title}, width, maxTitleHeight)
	notes := describeErrorsAndWaits(progress, height-1, v.wordings.Describer(s))
	if progress.Halted != "" && len(progress.Unhealthy) > 0 {
		out = append(out, " "+s.Theme.Cell(screen.Plain.Text(s.KeyHint(keymap.ShowPods, "see the pods and their logs")), width-1))
	}
	tableHeight := height - len(out)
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
func describeErrorsAndWaits(progress *reconcile.Progress, maxLines int, describe report.Describer) []screen.Text {
	var lines []screen.Text
	if progress.Halted != "" && !progress.Finished {
		lines = append(lines, screen.Bad.Text("halted at "+progress.Halted))
	}
	for _, problem := range report.ShareProblems(progress.Errors) {
		lines = append(lines, screen.Bad.Text(problem.Worded(describe).String()))
	}
	for _, wait := range sharedWaits(progress) {
		if len(lines) < maxLines {
			lines = append(lines, screen.Warn.Text(wait.Worded(describe).String()))
		}
	}
	for _, notice := range report.ShareProblems(progress.Notices) {
		if len(lines) < maxLines {
			lines = append(lines, screen.Plain.Text("note: "+notice.Worded(describe).String()))
		}
	}
	return lines
}

// sharedWaits says what members wait for, unless the run has halted.
func sharedWaits(progress *reconcile.Progress) []report.SharedProblem {
	var waits []reconcile.Problem
	for _, stop := range progress.Stops {
		if wait := progress.Waits[stop.Member]; wait != "" && progress.Halted == "" {
			waits = append(waits, reconcile.Problem{Member: stop.Member, Message: wait})
		}
	}
	return report.ShareProblems(waits)
}

// NamedSets implements screen.Namer. It names the members of the row at the cursor, and of the lines below the table.
func (v *View) NamedSets(s *screen.State) []screen.NamedSet {
	v.buildRows(s)
	var sets []screen.NamedSet
	if merged, isMerged := v.merged[v.ID()]; isMerged {
		sets = append(sets, merged.NamedSet)
	}
	problems := report.ShareProblems(slices.Concat(s.Progress.Errors, s.Progress.Notices))
	return append(sets, screen.MergedSets(slices.Concat(sharedWaits(s.Progress), problems))...)
}

// Perform implements screen.Screen.
func (v *View) Perform(s *screen.State, action keymap.Action) screen.Effect {
	v.buildRows(s)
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
	case keymap.ShowPods:
		return v.openPods(s.Progress)
	case keymap.Open:
		if merged, isMerged := v.merged[v.ID()]; isMerged {
			return openMerged(s, merged)
		}
		return openRow(s, v.ID())
	}
	return screen.Effect{}
}

// openPods shows the pods of the object that holds up the member at the cursor. If nothing does, it takes the first member
// that has failed its gate, or else the first that waits at one.
func (v *View) openPods(progress *reconcile.Progress) screen.Effect {
	candidates := []string{memberOfRow(progress, v.rowAtCursor())}
	for _, stop := range progress.Stops {
		if stop.Phase == reconcile.Troubled {
			candidates = append(candidates, stop.Member)
		}
	}
	for _, member := range slices.Concat(candidates, slices.Sorted(maps.Keys(progress.Unhealthy))) {
		if object, isHeldUp := progress.Unhealthy[member]; isHeldUp {
			kind := schema.FromAPIVersionAndKind(object.APIVersion, object.Kind)
			ref := inspect.Ref{GroupVersionKind: kind, Namespace: object.Namespace, Name: object.Name}
			return screen.Effect{Open: pods.New(v.Pods, ref, membersOf(progress), member)}
		}
	}
	return screen.Effect{}
}

func membersOf(progress *reconcile.Progress) map[string]bool {
	members := map[string]bool{}
	for _, stop := range progress.Stops {
		members[stop.Member] = true
	}
	return members
}

// memberOfRow takes the ID of a row of tableOf.
func memberOfRow(progress *reconcile.Progress, rowID string) string {
	if report.HasWaves(progress.Stops) {
		return rowID
	}
	result, _ := resultOfRow(progress, rowID)
	return result.Member
}

// resultOfRow takes the ID of a row of resultRows.
func resultOfRow(progress *reconcile.Progress, rowID string) (result reconcile.Result, isListed bool) {
	i, err := strconv.Atoi(rowID)
	if err != nil || i >= len(progress.Results) {
		return result, false
	}
	return progress.Results[i], true
}

// openMerged lists the rows that a merged row stood for when it was opened, and follows their progress.
func openMerged(s *screen.State, merged mergedRow) screen.Effect {
	ids := map[string]bool{}
	for _, row := range merged.rows {
		ids[row.ID] = true
	}
	headings, _ := tableOf(s.Progress)
	return screen.Effect{Open: &screen.Picker{
		Title:    "The run on " + printable.Count(len(ids), "cluster"),
		Headings: headings,
		Rows: func(s *screen.State) []screen.Row {
			_, rows := tableOf(s.Progress)
			return slices.DeleteFunc(rows, func(row screen.Row) bool { return !ids[row.ID] })
		},
		OnPick: openRow,
	}}
}

// openRow opens a row of tableOf.
func openRow(s *screen.State, rowID string) screen.Effect {
	if report.HasWaves(s.Progress.Stops) && rowID != "" {
		return openMember(rowID)
	}
	return openResult(s, rowID)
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
	result, isListed := resultOfRow(s.Progress, rowID)
	if !isListed {
		return screen.Effect{}
	}
	return screen.Effect{Open: screen.NewPage("Result", screen.Plain.Lines(result.String()))}
}
