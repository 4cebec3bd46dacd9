package browse

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
	"fleetdeck/ui/internal/logview"
	"fleetdeck/ui/internal/screen"
)

const (
	// At most maxBusyMembers are read at once, each with at most maxRequestsPerMember.
	maxBusyMembers       = 32
	maxRequestsPerMember = 4
	// prefetchRows is how near to the last row the cursor must be for further pages to be read.
	prefetchRows = 100
	// The members share totalPageSize between them, but each is asked for at least minPageSize objects.
	totalPageSize = 1000
	minPageSize   = 50

	maxHeaderHeight  = 3
	maxFailuresNamed = 5

	// While answers keep coming, the rows are not rebuilt for buildPauseFactor times as long as the last build took. The
	// answers of a large fleet would otherwise leave no time for keys.
	buildPauseFactor = 10
)

// objectTable lists the objects of one kind, or of a category of kinds. It reads further pages as the cursor nears the end,
// and all of them while a filter is set.
type objectTable struct {
	screen.Filtered
	screen.Table
	screen.Loading
	// name is that of the kind or the category.
	name  string
	kinds []schema.GroupVersionKind
	// namespace is empty for all.
	namespace string
	// member is the one that is listed unless onAllMembers is set. It is empty if none has been chosen yet.
	member       string
	onAllMembers bool

	ctx      context.Context
	listings []*listing
	// version grows whenever the listings change.
	version uint64
	// isPartial is true while a listing has pages left to read.
	isPartial bool
	// requests counts, by member, those that are under way. It has no zeros.
	requests map[string]int

	builtFrom     screen.RowMemo[uint64]
	builtFilter   string
	pausedUntil   time.Time
	locationsByID map[string]location
}

// Objects returns a screen that lists a kind on one member, or on all. The operator can switch between the two.
func Objects(kind schema.GroupVersionKind, member string, onAllMembers bool) screen.Screen {
	return &objectTable{name: kind.Kind, kinds: []schema.GroupVersionKind{kind}, member: member, onAllMembers: onAllMembers}
}

// Category returns a screen that lists the objects of several kinds on all members.
func Category(name string, kinds []inspect.ResolvedKind) screen.Screen {
	table := &objectTable{name: "Category " + name, onAllMembers: true}
	for _, kind := range kinds {
		table.kinds = append(table.kinds, kind.GroupVersionKind)
	}
	return table
}

// Scope implements screen.Screen.
func (o *objectTable) Scope() keymap.Scope { return keymap.Objects }

// StartLoading implements screen.Loader. It discards all that has been read.
func (o *objectTable) StartLoading(s *screen.State) tea.Cmd {
	o.ctx = o.NewContext(s)
	o.listings = o.newListings(s)
	o.requests = map[string]int{}
	o.pausedUntil = time.Time{}
	o.version++
	return o.requestPages(s)
}

// newListings leaves out the kinds that a member is known to lack, unless one kind is asked of one member.
func (o *objectTable) newListings(s *screen.State) []*listing {
	members := s.Members()
	if !o.onAllMembers {
		member := s.Fleet.Member(o.member)
		if member == nil || len(o.kinds) == 1 {
			return []*listing{{member: o.member, kind: o.kinds[0]}}
		}
		members = []*fleet.Member{member}
	}
	var listings []*listing
	for _, member := range members {
		for _, kind := range o.kinds {
			if member.Catalog.Support(kind) != discovery.Absent {
				listings = append(listings, &listing{member: member.Name, kind: kind})
			}
		}
	}
	return listings
}

// requestPages asks some of the members for a page that is needed. It is called again after each answer.
func (o *objectTable) requestPages(s *screen.State) tea.Cmd {
	needsFurtherPages := o.needsFurtherPages()
	o.isPartial = false
	var commands []tea.Cmd
	for _, l := range o.listings {
		if l.hasMore() {
			o.isPartial = true
			isNeeded := needsFurtherPages || len(l.pages) == 0
			if isNeeded && !l.isLoading && o.hasRoomFor(l.member) {
				commands = append(commands, o.requestPage(s, l))
			}
		}
	}
	return tea.Batch(commands...)
}

// hasRoomFor reports whether a member may get a further request.
func (o *objectTable) hasRoomFor(member string) bool {
	if requests := o.requests[member]; requests > 0 {
		return requests < maxRequestsPerMember
	}
	return len(o.requests) < maxBusyMembers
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
	o.requests[l.member]++

	// The request runs on another goroutine, so it gets copies of the fields.
	ctx := o.ctx
	query := inspect.Ref{GroupVersionKind: l.kind, Namespace: o.namespace}
	pageSize := max(minPageSize, totalPageSize/len(o.listings))
	from := l.next()
	read := func() (inspect.Page, error) { return inspect.List(ctx, member, query, pageSize, from) }
	return screen.Load(ctx, read, func(s *screen.State, page inspect.Page, err error) screen.Effect {
		l.pages = append(l.pages, page)
		l.err = err
		l.isLoading = false
		o.requests[l.member]--
		if o.requests[l.member] == 0 {
			delete(o.requests, l.member)
		}
		o.version++
		return screen.Effect{Cmd: o.requestPages(s)}
	})
}

// buildRows brings the rows up to date, unless only answers are new and the pause after the last build has not ended.
func (o *objectTable) buildRows() {
	inputs := screen.Inputs[uint64]{Data: o.version, Filter: o.FilterText}
	started := time.Now()
	isPaused := len(o.requests) > 0 && o.builtFilter == o.FilterText && started.Before(o.pausedUntil)
	if isPaused || o.builtFrom.Is(inputs) {
		return
	}
	o.builtFrom.Set(inputs)
	o.builtFilter = o.FilterText
	o.setRows()
	o.pausedUntil = time.Now().Add(buildPauseFactor * time.Since(started))
}

func (o *objectTable) setRows() {
	serverHeadings := categoryHeadings
	cellsOf := categoryCells
	if len(o.kinds) == 1 {
		serverHeadings = mergeHeadings(o.listings)
		cellsOf = func(object inspect.Listed) []string { return object.CellsUnder(serverHeadings) }
	}
	headings := append([]string{screen.ClusterColumn, "NAMESPACE"}, serverHeadings...)
	var rows []screen.Row
	o.locationsByID = map[string]location{}
	for _, l := range o.listings {
		member := ""
		if o.onAllMembers {
			member = l.member
		}
		for _, page := range l.pages {
			for _, object := range page.Rows {
				id := strings.Join([]string{l.member, object.Group, object.Kind, object.Namespace, object.Name}, "\x00")
				cells := append([]string{member, object.Namespace}, cellsOf(object)...)
				rows = append(rows, screen.Row{ID: id, Cells: screen.Plain.Texts(cells)})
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
	if o.Len() == 0 && !o.isPartial {
		hint := screen.Plain.Textf("Press %s for another namespace, %s to switch between one cluster and all, or %s to go back.",
			s.Keys.Key(keymap.Namespace), s.Keys.Key(keymap.Everywhere), s.Keys.Key(keymap.Back))
		header = append(header, o.failures(max(1, height-len(header)))...)
		return s.Theme.Block(append(header, screen.Text{}, hint), width, height)
	}
	header = append(header, o.failures(maxHeaderHeight-len(header))...)
	out := s.Theme.Block(header, width, maxHeaderHeight)
	return append(out, o.Table.Draw(s.Theme, width, height-len(out))...)
}

// failures gives the first error of each member that has one, in at most limit lines. The last may name several members.
func (o *objectTable) failures(limit int) []screen.Text {
	var lines []screen.Text
	var members []string
	for _, l := range o.listings {
		isNamed := len(members) > 0 && members[len(members)-1] == l.member
		if l.err != nil && !isNamed {
			lines = append(lines, screen.Bad.Textf("%s: %v", l.member, l.err))
			members = append(members, l.member)
		}
	}
	if len(lines) <= limit {
		return lines
	}
	last := limit - 1
	return append(lines[:last], screen.Bad.Text("Also not read: "+printable.FirstFew(members[last:], maxFailuresNamed)))
}

// memberCount counts the members that are listed. It relies on the listings of a member being next to each other.
func (o *objectTable) memberCount() int {
	count := 0
	for i, l := range o.listings {
		if i == 0 || l.member != o.listings[i-1].member {
			count++
		}
	}
	return count
}

func (o *objectTable) title() string {
	where := o.member
	if o.onAllMembers {
		where = printable.Count(o.memberCount(), "cluster")
	}
	if o.namespace != "" {
		where += " in namespace " + o.namespace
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
	return o.name + " on " + where + ": " + count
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
			InitialText: o.namespace,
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
	o.namespace = strings.TrimSpace(namespace)
	return screen.Effect{Cmd: o.StartLoading(s)}
}

// Copy implements screen.Copier. It returns the name of the object at the cursor.
func (o *objectTable) Copy() string { return o.locationsByID[o.ID()].ref.Name }

// LogSource implements LogOpener, for the object at the cursor.
func (o *objectTable) LogSource() (logview.Source, bool) {
	current := o.locationsByID[o.ID()]
	return logview.Source{Object: current.ref, Members: []string{current.member}}, hasLogs(current.ref.GroupKind())
}

// IsAvailable implements screen.ActionLimiter.
func (o *objectTable) IsAvailable(_ *screen.State, action keymap.Action) bool {
	return action != keymap.PodLog || hasLogs(o.locationsByID[o.ID()].ref.GroupKind())
}
