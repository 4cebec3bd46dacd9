package screen

import "fleetdeck/internal/base/printable"

// Namer is a screen that words sets of members by what they have in common, and can give their names.
type Namer interface {
	// NamedSets returns the sets that are on show for the row at the cursor.
	NamedSets(*State) []NamedSet
}

// NamedSet is some members, and what they are to the row, such as "serve it".
type NamedSet struct {
	Title string
	Names []string
}

// NewNamesPage lists the members of each set, one to a line.
func NewNamesPage(sets []NamedSet) *Page {
	var lines []Text
	for _, set := range sets {
		lines = append(lines, Strong.Text(printable.Join(": ", set.Title, printable.Count(len(set.Names), "cluster"))))
		for _, name := range set.Names {
			lines = append(lines, Plain.Text("  "+name))
		}
	}
	return NewPage("Clusters by name", lines)
}
