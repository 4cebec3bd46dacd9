package planfile

import (
	"strings"
	"testing"

	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/observe"
)

func TestAFileHasTheOldestVersionThatItsContentAllows(t *testing.T) {
	blocked := Operation{Action: object.Blocked}
	for name, test := range map[string]struct {
		unit Unit
		want int
	}{
		"nothing new":     {unit: Unit{Operations: []Operation{blocked}}, want: 1},
		"dependsOn":       {unit: Unit{Order: object.BundleOrder{Tier: 1, After: []string{"operator"}}}, want: 2},
		"createNamespace": {unit: Unit{Operations: []Operation{blocked, {Action: object.Blocked, Unowned: true}}}, want: 2},
		"a lookup":        {unit: Unit{Basis: []observe.Reading{{State: "a"}}}, want: 3},
		"a release":       {unit: Unit{Operations: []Operation{{Action: object.Blocked, Release: &Release{}}}}, want: 3},
		"a hook":          {unit: Unit{Operations: []Operation{{Action: object.Blocked, Hook: &object.HookPlace{}}}}, want: 3},
	} {
		t.Run(name, func(t *testing.T) {
			content, err := (&File{Kind: Kind, Units: []Unit{{}, test.unit}}).Encode()
			if err != nil {
				t.Fatal(err)
			}
			read, err := Decode(content)
			if err != nil || read.Version != test.want {
				t.Fatalf("got %+v and %v, want version %d", read, err, test.want)
			}
		})
	}
}

func TestANewerVersionIsRefused(t *testing.T) {
	_, err := Decode([]byte(`{"kind": "FleetdeckPlan", "version": 4}`))
	if err == nil || !strings.Contains(err.Error(), "has format version 4 and was written by a newer fleetdeck") {
		t.Fatalf("got %v", err)
	}
}
