package kinds

import (
	"slices"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/matrix"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/base/roster"
	"fleetdeck/ui/internal/screen"
)

const (
	// minHeadingWidth is the width of the widest of answerCells.
	minHeadingWidth = 9
	// longHeadingWidth is what a long member name gets at least. It gets more if there are few members.
	longHeadingWidth = 14
	// maxSharedHeadingWidth holds "120 · v1.34 or v1.32".
	maxSharedHeadingWidth = 20
	// minOthersWidth is what the column of the others gets at least, with its padding. It takes all the room that is left.
	minOthersWidth = 14
	columnPadding  = 2
)

// column is one member, a cohort, or the others: all the cohorts for which there is no room.
type column struct {
	members  matrix.Cohort
	isOthers bool
	// heading and width are set by measure, when the column is first about to be drawn.
	heading string
	width   int
}

func (c *column) isShared() bool { return len(c.members) > 1 }

// id keeps the cursor with a member when the columns are rearranged.
func (c *column) id() string { return c.members[0].Name }

// memberHeadings has the names of all members, shortened to one width.
type memberHeadings struct {
	names   []string
	longest int
	width   int
	// short is made when it is first needed.
	short map[string]string
}

// update keeps the shortened names unless the members or the room for their headings have changed.
func (h *memberHeadings) update(members []*fleet.Member, gridWidth int) {
	names := make([]string, len(members))
	for i, member := range members {
		names[i] = matrix.MemberHeading(member)
	}
	if !slices.Equal(names, h.names) {
		*h = memberHeadings{names: names}
		for _, name := range names {
			h.longest = max(h.longest, screen.Width(name))
		}
	}
	maxWidth := max(longHeadingWidth, gridWidth/2/max(len(members), 1))
	if width := max(minHeadingWidth, min(h.longest, maxWidth)); width != h.width {
		h.width = width
		h.short = nil
	}
}

func (h *memberHeadings) of(member *fleet.Member) string {
	if h.short == nil {
		h.short = make(map[string]string, len(h.names))
		for i, short := range screen.Shorten(h.names, h.width) {
			h.short[h.names[i]] = short
		}
	}
	return h.short[matrix.MemberHeading(member)]
}

// columnSet is the columns of the grid, with a cursor and a scroll position.
type columnSet struct {
	list     []*column
	cursor   screen.List
	headings memberHeadings
	matrix   *matrix.Matrix
	// minWidth makes room for a cell that numbers its schema.
	minWidth int
	// The columns from first up to end were visible when the grid was last drawn.
	first, end int
}

// set replaces the columns. The cursor goes to the one that has the first member of the column it was on.
// On the first column it stays there, so that it does not wander off while members connect.
func (s *columnSet) set(columns []*column) {
	isAtStart := s.cursor.Index() == 0
	memberName := s.cursor.ID()
	s.list = columns
	ids := make([]string, len(columns))
	for i, each := range columns {
		ids[i] = each.id()
	}
	s.cursor.SetIDs(ids)
	if isAtStart && len(ids) > 0 {
		memberName = ids[0]
	}
	s.moveTo(memberName)
}

func (s *columnSet) moveTo(memberName string) {
	isWanted := func(member *fleet.Member) bool { return member.Name == memberName }
	for _, each := range s.list {
		if slices.ContainsFunc(each.members, isWanted) {
			s.cursor.MoveTo(each.id())
		}
	}
}

func (s *columnSet) current() *column { return s.list[s.cursor.Index()] }

// measure returns the width of a column with its padding.
func (s *columnSet) measure(c *column) int {
	if c.width > 0 {
		return c.width
	}
	width := s.headings.width
	if c.isShared() {
		c.heading = printable.Line(s.matrix.Heading(c.members))
		width = min(screen.Width(c.heading), maxSharedHeadingWidth)
	} else {
		c.heading = s.headings.of(c.members[0])
	}
	c.width = max(width, s.minWidth) + columnPadding
	return c.width
}

// widthUpTo adds up the widths of columns. It stops measuring them once they are sure to be beyond a limit.
func (s *columnSet) widthUpTo(columns []*column, limit int) int {
	narrowest := s.minWidth + columnPadding
	total := len(columns) * narrowest
	for _, each := range columns {
		if total <= limit {
			total += s.measure(each) - narrowest
		}
	}
	return total
}

// mergeOverflow makes one column of the last ones, if they do not all fit into room.
// Where many small cohorts are left, it takes them all, as their names in its cells tell more than a column for a few of them.
func (s *columnSet) mergeOverflow(columns []*column, room int) []*column {
	if len(columns) <= 2 || s.widthUpTo(columns, room) <= room {
		return columns
	}
	kept := 1
	for ; kept < len(columns)-2; kept++ {
		isOneOfManySmall := len(columns[kept].members) <= roster.MaxListed && len(columns)-kept > roster.MaxListed
		if isOneOfManySmall || s.widthUpTo(columns[:kept+1], room)+minOthersWidth > room {
			break
		}
	}
	var rest []matrix.Cohort
	for _, each := range columns[kept:] {
		rest = append(rest, each.members)
	}
	others := &column{members: matrix.Merge(rest), isOthers: true}
	others.heading = matrix.OthersHeading(others.members)
	others.width = max(room-s.widthUpTo(columns[:kept], room), minHeadingWidth+columnPadding)
	return append(columns[:kept], others)
}

// scroll moves as little as is needed to show the column at the cursor in room.
func (s *columnSet) scroll(room int) {
	cursor := s.cursor.Index()
	wantedFirst := min(s.first, cursor)
	s.first = cursor
	s.end = cursor + 1
	room -= s.measure(s.list[cursor])
	extendLeft := func(limit int) {
		for s.first > limit && s.measure(s.list[s.first-1]) <= room {
			s.first--
			room -= s.list[s.first].width
		}
	}
	extendLeft(wantedFirst)
	for s.end < len(s.list) && s.measure(s.list[s.end]) <= room {
		room -= s.list[s.end].width
		s.end++
	}
	if s.end == len(s.list) {
		extendLeft(0)
	}
}

func (s *columnSet) visible() []*column {
	return s.list[min(s.first, len(s.list)):min(s.end, len(s.list))]
}

// click moves the cursor to the column at a distance from the left edge of the first visible one.
func (s *columnSet) click(x int) {
	for _, each := range s.visible() {
		if 0 <= x && x < each.width {
			s.cursor.MoveTo(each.id())
		}
		x -= each.width
	}
}
