// Package rollout is the screen of a run.
package rollout

import (
	"slices"
	"strconv"

	"fleetdeck/internal/app/report"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

// View shows the latest run: by wave and member if it has waves, else result by result.
type View struct {
	screen.Filtered
	screen.Table
	// Undo opens the plan that reverses a run.
	Undo  func(s *screen.State, run string) screen.Effect
	built screen.Memo[inputs]
	run   string
}

type inputs struct {
	progress *reconcile.Progress
	filter   string
}

// Scope implements screen.Screen.
func (v *View) Scope() keymap.Scope { return keymap.Run }

// Copy implements screen.Copier.
func (v *View) Copy() string { return v.run }

// Offers implements screen.Offerer.
func (v *View) Offers(s *screen.State, action keymap.Action) bool {
	p := s.Progress
	switch action {
	case keymap.Pause:
		return !p.Finished && !p.Paused && p.Halted == ""
	case keymap.GoOn:
		return !p.Finished && (p.Paused || p.Halted != "")
	case keymap.Retry:
		return !p.Finished && p.Halted != ""
	case keymap.Abort:
		return !p.Finished
	}
	return true
}

func outcome(o reconcile.Outcome) screen.Text {
	switch o {
	case "":
		return screen.Faint.Say("… waiting")
	case reconcile.Done:
		return screen.Good.Say("✓ done")
	case reconcile.Skipped:
		return screen.Faint.Say("- skipped")
	case reconcile.Unknown:
		return screen.Warn.Say("? unknown")
	}
	return screen.Bad.Say("✗ " + string(o))
}

func phase(p reconcile.Phase) screen.Text {
	switch p {
	case reconcile.Queued, reconcile.Untouched:
		return screen.Faint.Say("- " + string(p))
	case reconcile.Healthy, reconcile.Written:
		return screen.Good.Say("✓ " + string(p))
	case reconcile.Troubled:
		return screen.Bad.Say("✗ " + string(p))
	}
	return screen.Warn.Say("… " + string(p))
}

var resultHeadings = []string{screen.ClusterColumn, "OUTCOME", "CHANGE", "MESSAGE"}

// results lists those of one member, or with no name of all.
func results(p *reconcile.Progress, member string) (rows []screen.Row) {
	for i, r := range p.Results {
		if member == "" || r.Member == member {
			rows = append(rows, screen.Row{ID: strconv.Itoa(i), Cells: []screen.Text{
				screen.Plain.Say(r.Member), outcome(r.Outcome), screen.Plain.Say(report.Mark(r.Action) + " " + r.Ref.String()), screen.Plain.Say(r.Message),
			}})
		}
	}
	return rows
}

func openResult(s *screen.State, id string) screen.Effect {
	i, err := strconv.Atoi(id)
	if err != nil || i >= len(s.Progress.Results) {
		return screen.Effect{}
	}
	return screen.Effect{Open: screen.NewPage("Result", screen.Plain.Lines(s.Progress.Results[i].String()))}
}

func (v *View) build(s *screen.State) {
	p := s.Progress
	if v.run = p.Run; !v.built.Changed(inputs{p, v.Text}) {
		return
	}
	if !report.HasWaves(p.Stops) {
		v.Set(resultHeadings, screen.Matching(v.Text, results(p, "")))
		return
	}
	byMember := map[string][]reconcile.Result{}
	for _, r := range p.Results {
		byMember[r.Member] = append(byMember[r.Member], r)
	}
	rows := make([]screen.Row, len(p.Stops))
	for i, stop := range p.Stops {
		tally := report.Tally(byMember[stop.Member])
		rows[i] = screen.Row{ID: stop.Member, Cells: []screen.Text{screen.Plain.Say(stop.Wave), screen.Plain.Say(stop.Member), phase(stop.Phase), screen.Plain.Say(tally)}}
	}
	v.Set([]string{"WAVE", screen.ClusterColumn, "PHASE", "CHANGES"}, screen.Matching(v.Text, rows))
}

// Draw implements screen.Screen.
func (v *View) Draw(s *screen.State, width, height int) []string {
	v.build(s)
	p, state := s.Progress, "under way"
	switch {
	case p.Halted != "":
		state = "halted"
	case p.Finished:
		state = "finished"
	case p.Paused:
		state = "paused"
	}
	lines := []screen.Text{screen.Accent.Sayf("Run %s %s: %s", p.Run, state, report.Tally(p.Results))}
	if p.Halted != "" && !p.Finished {
		lines = append(lines, screen.Bad.Say("halted at "+p.Halted))
	}
	for _, problem := range p.Errors {
		lines = append(lines, screen.Bad.Say(problem.String()))
	}
	for _, stop := range p.Stops {
		if wait := p.Waits[stop.Member]; wait != "" && p.Halted == "" && len(lines) < height {
			lines = append(lines, screen.Warn.Say(stop.Member+": "+wait))
		}
	}
	out := s.Theme.Block(lines[:1], width, 2)
	table := func(height int) []string { return v.Table.Draw(s.Theme, width, height) }
	if len(lines) == 1 {
		return append(out, table(height-len(out))...)
	}
	detail := min(len(screen.Wrap(lines[1:], width-2)), height/3)
	return append(out, s.Theme.WithDetail(width, height-len(out), detail, table, slices.Clip(lines[1:]))...)
}

// Perform implements screen.Screen.
func (v *View) Perform(s *screen.State, action keymap.Action) screen.Effect {
	v.build(s)
	if v.Move(action); !v.Offers(s, action) {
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
		if member := v.ID(); report.HasWaves(s.Progress.Stops) && member != "" {
			return screen.Effect{Open: &screen.Picker{
				Title: "The run on " + member, Headings: resultHeadings, None: "The run changes nothing on " + member + ".", Pick: openResult,
				Rows: func(s *screen.State) []screen.Row { return results(s.Progress, member) },
			}}
		}
		return openResult(s, v.ID())
	}
	return screen.Effect{}
}
