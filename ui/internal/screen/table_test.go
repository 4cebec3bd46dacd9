package screen_test

import (
	"strings"
	"testing"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/ui/internal/screen"
)

func TestANarrowTableKeepsTheEndsOfTheNamesOfObjects(t *testing.T) {
	var table screen.Table
	table.Set([]string{"NAME", "STATUS"}, []screen.Row{
		{ID: "a", Cells: screen.Plain.Texts([]string{"checkout-worker-5f988c7d64-x2k4q", "Running"})},
		{ID: "b", Cells: screen.Plain.Texts([]string{"checkout-worker-5f988c7d64-m8k2p", "Running"})},
	})
	Check(t, Contains(strings.Join(table.Draw(&screen.Theme{}, 26, 3), "\n"), "che…8c7d64-x2k4q  Running", "-m8k2p  Running"))
}
