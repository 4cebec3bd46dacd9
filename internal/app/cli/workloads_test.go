package cli

import (
	"fmt"
	"strings"
	"testing"

	"fleetdeck/internal/app/inspect"
)

func TestTheRestOfThoseThatDifferIsCountedInMembers(t *testing.T) {
	var row inspect.Row
	for i := range 55 {
		instance := inspect.Instance{Member: fmt.Sprint("m", i), HasOtherImages: true}
		instance.Images = []string{fmt.Sprint("web:", min(i, maxDifferences))}
		row.Instances = append(row.Instances, instance)
	}
	got := describeOtherImages(row, func(names []string) string { return strings.Join(names, ", ") })
	if want := "m4 (web:4) and 50 more"; !strings.HasSuffix(got, want) {
		t.Errorf("got %q, want it to end in %q", got, want)
	}
}
