package inspect_test

import (
	"strings"
	"testing"

	"fleetdeck/internal/app/inspect"
	. "fleetdeck/internal/dev/testbed"
)

func TestHeadingsOfSeveralServersKeepTheirOrder(t *testing.T) {
	for _, test := range []struct{ first, second, want string }{
		{"", "NAME AGE", "NAME AGE"},
		{"NAME DONE AGE", "NAME STATUS DONE AGE", "NAME STATUS DONE AGE"},
		{"NAME STATUS DONE AGE", "NAME DONE AGE", "NAME STATUS DONE AGE"},
		{"NAME AGE", "SEEN NAME A B", "SEEN NAME A B AGE"},
		{"NAME A B", "NAME B A", "NAME A B"},
	} {
		merged := inspect.MergeHeadings(strings.Fields(test.first), strings.Fields(test.second))
		Check(t, Equal(strings.Join(merged, " "), test.want))
	}
}
