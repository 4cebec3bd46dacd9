package report

import (
	"strings"
	"testing"

	"fleetdeck/reconcile"
)

func TestTheOrderHasALineForWritesAndOneForDeletes(t *testing.T) {
	bundle := func(name string, step int, changes string, dependsOn ...string) reconcile.OrderedBundle {
		return reconcile.OrderedBundle{
			Bundle:    name,
			Step:      step,
			DependsOn: dependsOn,
			Writes:    strings.Contains(changes, "+"),
			Deletes:   strings.Contains(changes, "-"),
		}
	}
	for want, bundles := range map[string][]reconcile.OrderedBundle{
		"":                                   nil,
		"order: crds, db → shop":             {bundle("crds", 1, "+"), bundle("db", 1, "+"), bundle("shop", 2, "+-", "db")},
		"order: db (only its health) → shop": {bundle("db", 1, ""), bundle("old", 1, "-"), bundle("shop", 2, "+", "db")},
		"order of deletes: shop → db":        {bundle("db", 1, "-"), bundle("shop", 2, "-", "db")},

		"order: db → shop\norder of deletes: shop → db": {bundle("db", 1, "+-"), bundle("shop", 2, "+-", "db")},
	} {
		if got := strings.Join(Order(bundles), "\n"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
