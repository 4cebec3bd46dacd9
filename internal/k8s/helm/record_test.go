package helm

import (
	"errors"
	"strings"
	"testing"
)

func TestTheCurrentRevisionIsTheNewestThatHasGoneThrough(t *testing.T) {
	for statuses, want := range map[string]int{
		"":                                0,
		"failed":                          0,
		"superseded deployed":             2,
		"deployed deployed":               2,
		"deployed failed pending-upgrade": 1,
		"superseded superseded failed":    2,
		"superseded uninstalled":          0,
		"superseded uninstalled failed":   0,
		"uninstalled deployed":            2,
	} {
		var heads Heads
		for i, status := range strings.Fields(statuses) {
			heads = heads.With(Head{Revision: i + 1, Status: Status(status)})
		}
		if got := heads.Current().Revision; got != want {
			t.Errorf("%q: got revision %d, want %d", statuses, got, want)
		}
	}
}

func TestADamagedRecordIsRefusedWithoutAWordOfIt(t *testing.T) {
	whole := (&Record{Name: "shop", Values: map[string]any{"password": "swordfish"}}).Encode()
	for _, data := range []string{"", "swordfish", string(whole[:len(whole)/2]), "eyJob29rcyI6W251bGxdfQ=="} {
		if _, err := Decode([]byte(data)); !errors.Is(err, ErrNotARecord) || strings.Contains(err.Error(), "swordfish") {
			t.Errorf("%q: got %v", data, err)
		}
	}
}
