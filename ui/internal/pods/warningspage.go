package pods

import (
	"time"

	"fleetdeck/internal/app/inspect"
	"fleetdeck/ui/internal/screen"
)

// warningsPage lists the warning events of a workload and its pods. It follows the snapshots of the screen below it.
type warningsPage struct {
	*screen.Page
	snapshot  func() *inspect.Pods
	builtFrom screen.Memo[pageInputs]
	wordings  screen.Wordings
}

type pageInputs struct {
	snapshot *inspect.Pods
	now      time.Time
}

func newWarningsPage(workload inspect.Ref, snapshot func() *inspect.Pods) *warningsPage {
	return &warningsPage{Page: screen.NewPage("Warnings of "+workload.String()+" and its pods", nil), snapshot: snapshot}
}

// Draw implements screen.Screen.
func (p *warningsPage) Draw(s *screen.State, width, height int) []string {
	inputs := pageInputs{snapshot: p.snapshot(), now: s.Now}
	if !p.builtFrom.Is(inputs) {
		p.builtFrom.Set(inputs)
		p.Set(overview{Pods: inputs.snapshot, state: s, describe: p.wordings.Describer(s)}.warningLines())
	}
	return p.Page.Draw(s, width, height)
}

// NamedSets implements screen.Namer.
func (p *warningsPage) NamedSets(s *screen.State) []screen.NamedSet {
	return overview{Pods: p.snapshot(), state: s}.namedSets(nil)
}
