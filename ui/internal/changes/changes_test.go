package changes

import (
	"io"
	"strings"
	"testing"

	"github.com/charmbracelet/lipgloss"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/review"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

func TestAViewThatIsPlanningNamesTheClustersThatItWaitsFor(t *testing.T) {
	state := &screen.State{
		Theme: screen.NewTheme(lipgloss.NewRenderer(io.Discard), screen.ThemeColours[screen.DefaultTheme]),
		Fleet: &fleet.Snapshot{Members: []*fleet.Member{
			{Name: "ap", State: fleet.Ready},
			{Name: "eu", State: fleet.Ready},
			{Name: "us", State: fleet.Connecting},
		}},
	}
	state.SetPlan(&review.Review{Plan: &reconcile.Plan{
		Bundles: []string{"shop"},
		Members: map[string]reconcile.Standing{"ap": {}, "eu": {Planning: true}, "us": {Planning: true}},
	}})
	for want, view := range map[string]*View{
		"Waiting for eu, us.":   New(nil),
		"Still connecting: us.": NewReview("Undo of run 1", nil),
	} {
		if drawn := strings.Join(view.Draw(state, 100, 20), "\n"); !strings.Contains(drawn, want) {
			t.Errorf("want %q in:\n%s", want, drawn)
		}
	}
}
