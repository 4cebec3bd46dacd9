package diff

import (
	"strings"

	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/base/printable"
)

// placeNote starts the note that gives the file and line of a manifest.
const placeNote = "the manifest is at "

// Notes gathers those of the members that have one change. Its zero value is ready.
type Notes struct {
	memberCount int
	// texts are in the order in which they came, and members has those of each.
	texts   []string
	members map[string][]string
	places  []string
}

// Add takes the notes of one member's operation.
func (n *Notes) Add(member string, op *Operation) {
	if n.members == nil {
		n.members = map[string][]string{}
	}
	n.memberCount++
	for _, text := range distinct.Append(nil, op.Notes...) {
		if place, isPlace := strings.CutPrefix(text, placeNote); isPlace {
			n.places = distinct.Append(n.places, place)
			continue
		}
		if n.members[text] == nil {
			n.texts = append(n.texts, text)
		}
		n.members[text] = append(n.members[text], member)
	}
}

// String gives each note once. One that does not hold for all members says for which it does.
func (n *Notes) String() string {
	const maxNamed = 3
	var parts []string
	for _, text := range n.texts {
		if members := n.members[text]; len(members) < n.memberCount {
			text += " (only on " + printable.FirstFew(members, maxNamed) + ")"
		}
		parts = append(parts, text)
	}
	if len(n.places) > 0 {
		parts = append(parts, placeNote+printable.FirstFew(n.places, maxNamed))
	}
	return strings.Join(parts, "; ")
}
