package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"fleetdeck/fleet"
	"fleetdeck/reconcile"
)

func TestALineThatIsCutInMarkdownStillNamesItsClusters(t *testing.T) {
	plan := &reconcile.Plan{}
	for _, name := range []string{"eu", "us"} {
		long := reconcile.Field{Path: "data.a", To: json.RawMessage(`"` + strings.Repeat(name, maxRunesPerLine) + `"`)}
		change := &reconcile.Change{ID: name, Action: reconcile.Update, Members: []string{name}, Fields: []reconcile.Field{long}}
		plan.Changes = append(plan.Changes, change)
	}
	if text := planMarkdown(newShownPlan(plan, &fleet.Snapshot{}, false)); !strings.Contains(text, "…  # us\n") {
		t.Error(text)
	}
}
