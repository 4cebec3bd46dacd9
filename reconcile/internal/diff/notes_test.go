package diff

import "testing"

func TestNotesSayWhereTheyHoldAndNameAFewPlaces(t *testing.T) {
	var notes Notes
	for _, member := range []string{"a", "b", "c", "d"} {
		op := &Operation{Notes: []string{"common", placeNote + member + "/web.yaml:1"}}
		if member == "b" {
			op.Notes = append(op.Notes, "rare")
		}
		notes.Add(member, op)
	}
	const want = "common; rare (only on b); the manifest is at a/web.yaml:1, b/web.yaml:1, c/web.yaml:1 and 1 more"
	if got := notes.String(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
