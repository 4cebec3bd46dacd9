package browse

import (
	"context"
	"errors"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
	"fleetdeck/ui/internal/screen"
)

const (
	maxConcurrentRequests = 32
	// prefetchRows is how near to the last row the cursor must be for further pages to be read.
	prefetchRows = 100
	// The members share totalPageSize between them, but each is asked for at least minPageSize objects.
	totalPageSize = 1000
	minPageSize   = 50

	maxHeaderHeight = 3
)

// objectTable lists the objects of one kind. It reads further pages as the cursor nears the end,
// and all of them while a filter is set.
type objectTable struct {
	screen.Filtered
	screen.Table
	screen.Loading
	// query holds the kind and the namespace to list.
	query inspect.Ref
	// member is the one that is listed unless onAllMembers is set. It is empty if none has been chosen yet.
	member       string
	onAllMembers bool

	ctx      context.Context
	listings []*listing
	// version grows whenever the listings change.
	version uint64
	// isPartial is true while a listing has pages left to read.
	isPartial bool

	builtFrom     screen.RowMemo[uint64]
	locationsByID map[string]location
}

// Objects returns a screen that lists a kind on one member, or on all. The operator can switch between the two.
func Objects(kind schema.GroupVersionKind, member string, onAllMembers bool) screen.Screen {
	return &objectTable{query: inspect.Ref{GroupVersionKind: kind}, member: member, onAllMembers: onAllMembers}
}

// Scope implements screen.Screen.
func (o *objectTable) Scope() keymap.Scope { return keymap.Objects }

// StartLoading implements screen.Loader. It discards all that has been read.
func (o *objectTable) StartLoading(s *screen.State) tea.Cmd {
	o.ctx = o.NewContext(s)
	o.listings = o.newListings(s)
	o.version++
	return o.requestPages(s)
}

func (o *objectTable) newListings(s *screen.State) []*listing {
	if !o.onAllMembers {
		return []*listing{{member: o.member}}
	}
	var listings []*listing
	for _, member := range s.Members() {
		if member.Catalog.Support(o.query.GroupVersionKind) != discovery.Absent {
			listings = append(listings, &listing{member: member.Name})
		}
	}
	return listings
}

// requestPages asks some of the members for a page that is needed. It is called again after each answer.
func (o *objectTable) requestPages(s *screen.State) tea.Cmd {
	needsFurtherPages := o.needsFurtherPages()
	o.isPartial = false
	requests := 0
	var commands []tea.Cmd
	for _, l := range o.listings {
		if l.hasMore() {
			o.isPartial = true
			isNeeded := needsFurtherPages || len(l.pages) == 0
			if isNeeded && !l.isLoading && requests < maxConcurrentRequests {
				commands = append(commands, o.requestPage(s, l))
			}
		}
		if l.isLoading {
			requests++
		}
	}
	return tea.Batch(commands...)
}

// needsFurtherPages reports whether to read beyond the first page of each member.
func (o *objectTable) needsFurtherPages() bool {
	if o.FilterText != "" {
		return true
	}
	rowsAreCurrent := o.builtFrom.Is(screen.Inputs[uint64]{Data: o.version})
	return rowsAreCurrent && o.Index()+prefetchRows >= o.Len()
}

func (o *objectTable) requestPage(s *screen.State, l *listing) tea.Cmd {
	member := s.Fleet.Member(l.member)
	if member == nil {
		l.err = errors.New("it has left the fleet")
		return nil
	}
	l.isLoading = true

	// The request runs on another goroutine, so it gets copies of the fields.
	ctx := o.ctx
	query := o.query
	pageSize := max(minPageSize, totalPageSize/len(o.listings))
	token := l.continueToken()
	read := func() (inspect.Page, error) { return inspect.List(ctx, member, query, pageSize, token) }
	return screen.Load(ctx, read, func(s *screen.State, page inspect.Page, err error) screen.Effect {
		l.pages = append(l.pages, page)
		l.err = err
		l.isLoading = false
		o.version++
		return screen.Effect{Cmd: o.requestPages(s)}
	})
}

func (o *objectTable) buildRows() {
	inputs := screen.Inputs[uint64]{Data: o.version, Filter: o.FilterText}
	if o.builtFrom.Is(inputs) {
		return
	}
	o.builtFrom.Set(inputs)
	headings := mergeHeadings(o.listings)
	var rows []screen.Row
	o.locationsByID = map[string]location{}
	for _, l := range o.listings {
		for _, page := range l.pages {
			for _, object := range page.Rows {
				cells := alignCells(headings, page.Headings, object.Cells)
				cells[namespaceColumn].Text = object.Namespace
				if o.onAllMembers {
					cells[memberColumn].Text = l.member
				}
				id := l.member + "\x00" + object.Namespace + "/" + object.Name
				rows = append(rows, screen.Row{ID: id, Cells: cells})
				o.locationsByID[id] = location{member: l.member, ref: object.Ref}
			}
		}
	}
	// A cursor at the top stays there, instead of following the row of whichever member answered first.
	wasAtTop := o.Index() == 0
	o.Set(headings, screen.MatchingRows(o.FilterText, rows))
	if wasAtTop {
		o.Move(keymap.Top)
	}
}

// Draw implements screen.Screen.
func (o *objectTable) Draw(s *screen.State, width, height int) []string {
	o.buildRows()
	header := []screen.Text{screen.Accent.Text(o.title())}
	for _, l := range o.listings {
		if l.err != nil {
			header = append(header, screen.Bad.Textf("%s: %v", l.member, l.err))
		}
	}
	if o.Len() == 0 && !o.isPartial {
		hint := screen.Plain.Textf("Press %s for another namespace, %s to switch between one cluster and all, or %s to go back.",
			s.Keys.Key(keymap.Namespace), s.Keys.Key(keymap.Everywhere), s.Keys.Key(keymap.Back))
		return s.Theme.Block(append(header, screen.Text{}, hint), width, height)
	}
	out := s.Theme.Block(header, width, maxHeaderHeight)
	return append(out, o.Table.Draw(s.Theme, width, height-len(out))...)
}

func (o *objectTable) title() string {
	where := o.member
	if o.onAllMembers {
		where = printable.Count(len(o.listings), "cluster")
	}
	if o.query.Namespace != "" {
		where += " in namespace " + o.query.Namespace
	}
	count := printable.Count(o.Len(), "object")
	hasFailed := slices.ContainsFunc(o.listings, func(l *listing) bool { return l.err != nil })
	switch {
	case o.isPartial:
		count += " so far"
	case hasFailed && len(o.locationsByID) == 0:
		count = "not read"
	case hasFailed:
		count += ", not all read"
	}
	return o.query.Kind + " on " + where + ": " + count
}

// Perform implements screen.Screen.
func (o *objectTable) Perform(s *screen.State, action keymap.Action) screen.Effect {
	o.buildRows()
	o.Move(action)
	switch current, hasRow := o.locationsByID[o.ID()]; {
	case action == keymap.Open && hasRow:
		return screen.Effect{Open: Object(current.member, current.ref)}
	case action == keymap.CompareAll && hasRow:
		return screen.Effect{Open: Comparison(current.ref)}
	case action == keymap.Everywhere:
		o.toggleAllMembers()
		return screen.Effect{Cmd: o.StartLoading(s)}
	case action == keymap.Refresh:
		return screen.Effect{Cmd: o.StartLoading(s)}
	case action == keymap.Namespace:
		return screen.Effect{Ask: &screen.Question{
			Prompt:      "Namespace (empty for all): ",
			InitialText: o.query.Namespace,
			OnAnswer:    o.setNamespace,
		}}
	}
	return screen.Effect{Cmd: o.requestPages(s)}
}

// toggleAllMembers switches between all members and that of the row at the cursor.
// It stays with all if there is no member to switch to.
func (o *objectTable) toggleAllMembers() {
	current, hasRow := o.locationsByID[o.ID()]
	if hasRow {
		o.member = current.member
	}
	hasMember := hasRow || o.member != ""
	o.onAllMembers = !o.onAllMembers || !hasMember
}

func (o *objectTable) setNamespace(s *screen.State, namespace string) screen.Effect {
	o.query.Namespace = strings.TrimSpace(namespace)
	return screen.Effect{Cmd: o.StartLoading(s)}
}

// Copy implements screen.Copier. It returns the name of the object at the cursor.
func (o *objectTable) Copy() string { return o.locationsByID[o.ID()].ref.Name }
