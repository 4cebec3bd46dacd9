package reconcile

import (
	"regexp"
	"testing"
	"time"
)

func TestRunsThatStartInOneSecondHaveNamesOfTheirOwn(t *testing.T) {
	shape := regexp.MustCompile(`^20260304-102800-[a-z2-7]{4}$`)
	started := time.Date(2026, time.March, 4, 10, 28, 0, 0, time.UTC)
	seen := map[string]bool{}
	for range 10_000 {
		name := newRunName(started)
		if seen[name] || !shape.MatchString(name) {
			t.Fatalf("the name %s is taken or malformed", name)
		}
		seen[name] = true
	}
}
