package browse

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/internal/app/inspect"
)

// listing holds the pages of objects of one kind that one member has returned so far.
type listing struct {
	member    string
	kind      schema.GroupVersionKind
	pages     []inspect.Page
	isLoading bool
	err       error
}

// next returns where the next page starts.
func (l *listing) next() inspect.Position {
	if len(l.pages) == 0 {
		return inspect.Position{}
	}
	return l.pages[len(l.pages)-1].Next
}

// hasMore reports whether there is a page left to read.
func (l *listing) hasMore() bool {
	if l.err != nil {
		return false
	}
	return len(l.pages) == 0 || l.pages[len(l.pages)-1].HasMore()
}

// location identifies an object on a member.
type location struct {
	member string
	ref    inspect.Ref
}

// mergeHeadings returns the servers' headings of all listings. Servers of different versions have different columns.
func mergeHeadings(listings []*listing) []string {
	var headings []string
	for _, l := range listings {
		for _, page := range l.pages {
			headings = inspect.MergeHeadings(headings, page.Headings)
		}
	}
	return headings
}

// categoryHeadings take the place of the servers' headings in a table of several kinds, which share few columns.
var categoryHeadings = []string{"KIND", inspect.NameHeading, "DETAILS"}

// categoryCells returns the cells under categoryHeadings. The details are the server's columns, as in "ready 2/2, age 5d".
func categoryCells(object inspect.Listed) []string {
	var details []string
	for i, heading := range object.Headings {
		if cell := object.Cells[i]; heading != inspect.NameHeading && cell != "" && cell != "<none>" {
			details = append(details, strings.ToLower(heading)+" "+cell)
		}
	}
	return []string{object.Kind, object.Name, strings.Join(details, ", ")}
}
