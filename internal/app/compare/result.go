package compare

import (
	"fmt"

	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/base/roster"
	"fleetdeck/internal/k8s/fields"
)

// Result is a comparison at one moment, with all sensitive values masked. It must not be changed.
// Each member is in one of Variants, Missing, Unread and Waiting.
type Result struct {
	Revision uint64
	// Ref has the version in which the object was read, except on the members of OtherVersions.
	Ref         inspect.Ref
	MemberCount int
	// Roster words sets of the members that are compared.
	Roster *roster.Roster

	// Variants has the largest first. Its description is exact, and may be "all others".
	Variants []Variant
	// YAML is the content of the largest variant.
	YAML string
	// Missing have said that they lack the object or its kind.
	Missing Set
	// Unread has a note for each error.
	Unread []Note
	// Waiting have not answered yet.
	Waiting Set
	// OtherVersions has a note for each other apiVersion in which the object had to be read.
	OtherVersions []Note
	NotCompared   []Omission
}

// Set is a set of members, with a description for the operator.
type Set struct {
	// Names are sorted.
	Names []string
	// Description names a few members, and says what many have in common.
	Description string
}

// Note is a text that is true of some members.
type Note struct {
	Set
	Text string
}

// Omission is a field that was not compared on some members, so that a difference in it does not show.
type Omission struct {
	Set
	Field, Reason string
}

// String gives the field and the reason.
func (o Omission) String() string { return o.Field + " (" + o.Reason + ")" }

// Variant is the members on which the object has one content.
type Variant struct {
	Set
	// Fields lead from the largest variant to this one, and Diff shows them. The largest has none.
	Fields []fields.Shown
	Diff   []fields.Line
	// Summary names the first few fields, as in "replicas, image".
	Summary string
}

func newVariant(members Set, differing []fields.Shown) Variant {
	const maxNamed = 3
	var names []string
	isNamed := map[string]bool{}
	for _, field := range differing {
		if name := shortName(field.Path); !isNamed[name] {
			isNamed[name] = true
			names = append(names, name)
		}
	}
	return Variant{Set: members, Fields: differing, Diff: fields.Diff(differing), Summary: printable.FirstFew(names, maxNamed)}
}

// shortName returns the end of a path, from its last field on. A field named value is known by what holds it.
func shortName(text string) string {
	path, err := fields.Parse(text)
	if err != nil {
		return text
	}
	if last := len(path) - 1; last > 0 && path[last].Name == "value" && path[last-1].InList {
		path = path[:last]
	}
	start := len(path) - 1
	for start > 0 && path[start].InList {
		start--
	}
	return path[start].Name + path[start+1:].String()
}

// Differs reports whether the members that have answered differ: in the content, or in whether they have the object.
func (r *Result) Differs() bool {
	return len(r.Variants) > 1 || len(r.Variants) == 1 && len(r.Missing.Names) > 0
}

// Headline sums the result up, as in "Deployment shop/web on 40 clusters: 2 variants, missing on 1".
func (r *Result) Headline() string {
	var parts []string
	switch {
	case len(r.Variants) > 1:
		parts = append(parts, printable.Count(len(r.Variants), "variant"))
	case len(r.Variants) == 0:
	case r.MemberCount == 1:
		parts = append(parts, "no other cluster to compare with")
	case len(r.Variants[0].Names) == r.MemberCount:
		parts = append(parts, "the same on all")
	case len(r.Variants[0].Names) == 1:
		parts = append(parts, "found on 1")
	default:
		parts = append(parts, fmt.Sprintf("the same on %d", len(r.Variants[0].Names)))
	}
	unread := 0
	for _, note := range r.Unread {
		unread += len(note.Names)
	}
	parts = append(parts, counted("missing on %d", len(r.Missing.Names)), counted("%d not read", unread),
		counted("waiting for %d", len(r.Waiting.Names)))
	subject := r.Ref.String() + " on " + printable.Count(r.MemberCount, "cluster")
	return printable.Join(": ", subject, printable.Join(", ", parts...))
}

// counted returns "" for a count of zero.
func counted(format string, count int) string {
	if count == 0 {
		return ""
	}
	return fmt.Sprintf(format, count)
}
