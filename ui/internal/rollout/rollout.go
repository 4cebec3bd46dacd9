// Package rollout is the screen of a run.
package rollout

import (
	"maps"
	"slices"
	"strconv"

	"fleetdeck/internal/report"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

// View shows each result of the latest run as it arrives.
type View struct {
	screen.Filtered
	screen.Table
	built screen.Memo[inputs]
}

type inputs struct {
	progress *reconcile.Progress
	filter   string
}

// Scope implements screen.Screen.
func (v *View) Scope() keymap.Scope { return keymap.Run }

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

func (v *View) build(s *screen.State) {
	if !v.built.Changed(inputs{s.Progress, v.Text}) {
		return
	}
	var rows []screen.Row
	for i, r := range s.Progress.Results {
		if v.Text == "" || screen.Matches(v.Text, report.Result(r)) {
			rows = append(rows, screen.Row{ID: strconv.Itoa(i), Cells: []screen.Text{
				screen.Plain.Say(r.Member), outcome(r.Outcome), screen.Plain.Say(report.Mark(r.Action) + " " + r.String()), screen.Plain.Say(r.Message),
			}})
		}
	}
	v.Set([]string{screen.ClusterColumn, "OUTCOME", "CHANGE", "MESSAGE"}, rows)
}

// Draw implements screen.Screen.
func (v *View) Draw(s *screen.State, width, height int) []string {
	v.build(s)
	p := s.Progress
	state := "under way"
	if p.Finished {
		state = "finished"
	}
	lines := []screen.Text{screen.Accent.Sayf("Run %s %s: %s", p.Run, state, report.Tally(p.Results))}
	for _, name := range slices.Sorted(maps.Keys(p.Waits)) {
		lines = append(lines, screen.Warn.Say(name+": "+p.Waits[name]))
	}
	for _, problem := range p.Errors {
		lines = append(lines, screen.Bad.Say(problem.String()))
	}
	out := s.Theme.Block(lines, width, max(1, height/2))
	return append(out, v.Table.Draw(s.Theme, width, height-len(out))...)
}

// Perform implements screen.Screen.
func (v *View) Perform(s *screen.State, action keymap.Action) screen.Effect {
	v.build(s)
	v.Move(action)
	switch i, err := strconv.Atoi(v.ID()); {
	case action == keymap.Abort:
		s.Run.Abort()
	case action == keymap.Open && err == nil:
		return screen.Effect{Open: screen.NewPage("Result", screen.Plain.Lines(report.Result(s.Progress.Results[i])))}
	}
	return screen.Effect{}
}
