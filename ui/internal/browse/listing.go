package browse

import (
	"slices"

	"fleetdeck/internal/app/inspect"
	"fleetdeck/ui/internal/screen"
)

// The first columns of a table of objects. The server's own columns follow them.
const (
	memberColumn = iota
	namespaceColumn
	firstServerColumn
)

// listing holds the pages of objects that one member has returned so far.
type listing struct {
	member    string
	pages     []inspect.Page
	isLoading bool
	err       error
}

// continueToken returns the token that asks for the next page. It is empty before the first page and after the last.
func (l *listing) continueToken() string {
	if len(l.pages) == 0 {
		return ""
	}
	return l.pages[len(l.pages)-1].Next
}

// hasMore reports whether there is a page left to read.
func (l *listing) hasMore() bool {
	if l.err != nil {
		return false
	}
	return len(l.pages) == 0 || l.continueToken() != ""
}

// location identifies an object on a member.
type location struct {
	member string
	ref    inspect.Ref
}

// mergeHeadings returns the headings of a table of all listings. Servers of different versions have different columns.
func mergeHeadings(listings []*listing) []string {
	headings := []string{memberColumn: screen.ClusterColumn, namespaceColumn: "NAMESPACE"}
	for _, l := range listings {
		for _, page := range l.pages {
			for _, heading := range page.Headings {
				if !slices.Contains(headings[firstServerColumn:], heading) {
					headings = append(headings, heading)
				}
			}
		}
	}
	return headings
}

// alignCells puts the cells that a server gave for one object under the merged headings. Other columns stay empty.
func alignCells(merged, serverHeadings, serverCells []string) []screen.Text {
	cells := make([]screen.Text, len(merged))
	for i, heading := range serverHeadings {
		column := firstServerColumn + slices.Index(merged[firstServerColumn:], heading)
		cells[column].Text = serverCells[i]
	}
	return cells
}
