// Package clusters is the Clusters view, which lists the members of the fleet with their state and their health.
// A large fleet opens with its totals, and in groups that list only the members that stand out.
package clusters

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/roster"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/browse"
	"fleetdeck/ui/internal/screen"
)

const (
	detailHeight = 4
	// maxHealthAge is the age from which the health of a member is read again when the view opens.
	maxHealthAge = time.Minute
)

// View lists the members. Those that the operator selects here narrow the other views.
type View struct {
	screen.Filtered
	screen.Table
	screen.Loading

	// reader is nil in a view that only shows what it is given.
	reader *inspect.HealthReader
	health inspect.FleetHealth
	// lastStop is the latest after which the members' health was asked for.
	lastStop runStop

	// sortOrder is an index into sortOrders.
	sortOrder int
	// chosenGrouping is empty until the operator chooses one.
	chosenGrouping grouping
	// folded has the titles of the groups that the operator has folded or unfolded.
	folded map[string]bool

	title   string
	titleOf screen.Memo[*fleet.Snapshot]

	builtFrom screen.Memo[viewInputs]
	// width is that of the last frame.
	width    int
	totals   totals
	grouping grouping
	groups   []*group
	// groupLines has the rows that are no members, by their index.
	groupLines map[int]groupLine
	wordings   screen.Wordings
}

// runStop is a point at which a run has halted or ended.
type runStop struct {
	run, halted string
	isFinished  bool
}

// viewInputs are what the rows are built from. The view raises the version when it changes its own settings.
type viewInputs struct {
	version, healthRevision uint64
	filter                  string
	width                   int
}

// New returns the view. The workloads that count are those of the registry's kinds, in one namespace or with "" in all.
func New(members *fleet.Fleet, registry *discovery.Registry, namespace string) *View {
	return &View{reader: inspect.NewHealthReader(members, inspect.Query{Registry: registry, Namespace: namespace})}
}

// Title returns the text of the tab, with the number of members that are ready.
func (v *View) Title(s *screen.State) string {
	if v.titleOf.Is(s.Fleet) {
		return v.title
	}
	ready := 0
	for _, member := range s.Fleet.Members {
		if member.State == fleet.Ready {
			ready++
		}
	}
	v.titleOf.Set(s.Fleet)
	v.title = fmt.Sprintf("Clusters %d/%d", ready, len(s.Fleet.Members))
	return v.title
}

// Scope implements screen.Screen.
func (v *View) Scope() keymap.Scope { return keymap.Clusters }

// StartLoading implements screen.Loader. Health is read only while the view's tab is the active one.
func (v *View) StartLoading(s *screen.State) tea.Cmd {
	if v.reader == nil {
		return nil
	}
	ctx := v.NewContext(s)
	v.reader.ReadAgain(maxHealthAge)
	go async.Guard(func() { v.reader.Run(ctx) })
	return screen.Pull(ctx, v.reader.Next, func(_ *screen.State, health *inspect.FleetHealth) uint64 {
		v.ShowHealth(health)
		return health.Revision
	})
}

// ShowHealth replaces what is known of nodes and workloads.
func (v *View) ShowHealth(health *inspect.FleetHealth) { v.health = *health }

// noteStoppedRun asks once for the health of the members that a run has reached, when it halts and when it ends.
func (v *View) noteStoppedRun(s *screen.State) {
	if v.reader == nil || s.Progress == nil {
		return
	}
	current := runStop{run: s.Progress.Run, halted: s.Progress.Halted, isFinished: s.Progress.Finished}
	isUnderWay := s.Running() && current.halted == ""
	if isUnderWay || current == v.lastStop {
		return
	}
	v.lastStop = current
	var names []string
	for _, stop := range s.Progress.Stops {
		wasReached := stop.Phase != reconcile.Queued && stop.Phase != reconcile.Untouched
		if member := s.Fleet.Member(stop.Member); member != nil && wasReached {
			names = append(names, member.Name)
			names = append(names, report.SameAs(s.Fleet, member)...)
		}
	}
	v.reader.ReadAfterRun(names)
}

// isPlainList is true for a fleet so small that its rows say it all.
func (v *View) isPlainList(s *screen.State) bool {
	return len(s.Fleet.Members) <= roster.MaxListed && v.grouping == ungrouped
}

func (v *View) buildRows(s *screen.State) {
	inputs := viewInputs{version: s.Version, healthRevision: v.health.Revision, filter: v.FilterText, width: v.width}
	if !v.builtFrom.Is(inputs) {
		v.builtFrom.Set(inputs)
		v.buildRowsWith(s, v.ID())
	}
}

// buildRowsWith gives a member a row even if its group is folded.
func (v *View) buildRowsWith(s *screen.State, atCursor string) {
	entries := newEntries(s, &v.health)
	slices.SortStableFunc(entries, sortOrders[v.sortOrder].compare)
	v.totals = countTotals(entries)
	v.grouping = cmp.Or(v.chosenGrouping, defaultGrouping(s.Fleet.Members))
	columns := v.chooseColumns(s, entries)
	rows := &rowMaker{state: s, columns: columns}
	if v.FilterText != "" {
		entries = slices.DeleteFunc(entries, func(e *entry) bool { return !rows.of(e).Matches(v.FilterText) })
	}
	v.groups = nil
	v.groupLines = nil
	headings := columns.headings()
	if v.grouping == ungrouped {
		v.Set(headings, rows.ofAll(entries))
		return
	}
	arranged := v.arrangeInGroups(s, entries, rows, atCursor)
	if v.width < minWidthForOrigin {
		headings = withoutOrigin(headings, arranged)
	}
	v.Set(headings, arranged)
}

func (v *View) chooseColumns(s *screen.State, entries []*entry) columns {
	isPlain := v.isPlainList(s)
	chosen := columns{isIndented: v.grouping != ungrouped, hasNodes: !isPlain, hasWorkloads: !isPlain}
	for _, e := range entries {
		if e.condition == unhealthy {
			chosen.hasNodes = chosen.hasNodes || e.health.Nodes.Troubled > 0
			chosen.hasWorkloads = chosen.hasWorkloads || e.health.Workloads.Troubled > 0
		}
	}
	hasHealth := chosen.hasNodes || chosen.hasWorkloads
	chosen.isHealthInNote = hasHealth && v.width < minWidthForHealthColumns
	chosen.isLatencyLate = hasHealth && sortOrders[v.sortOrder].name != latencyOrder
	return chosen
}

// arrangeInGroups returns the rows of the groups of some entries. A filter unfolds all groups.
func (v *View) arrangeInGroups(s *screen.State, entries []*entry, rows *rowMaker, atCursor string) []screen.Row {
	v.groups = v.grouping.split(entries)
	if sortOrders[v.sortOrder].name == attentionOrder {
		v.groups = troubledFirst(v.groups)
	}
	for _, g := range v.groups {
		isFolded, wasChosen := v.folded[v.foldKey(g)]
		if !wasChosen {
			isFolded = len(s.Fleet.Members) > maxUngrouped && v.FilterText == ""
		}
		g.isFolded = isFolded
	}
	arranged := layOut(v.groups, layoutInputs{
		rows:     rows,
		selected: s.SelectedMembers,
		atCursor: atCursor,
		width:    v.width,
	})
	v.groupLines = arranged.groupLines
	return arranged.rows
}

// foldKey keeps the folds under a filter apart from the others, so that a fold never hides what a new filter finds.
func (v *View) foldKey(g *group) string { return v.FilterText + "\x00" + g.title }

// ShowMember clears the filter, and puts the cursor on a member.
func (v *View) ShowMember(s *screen.State, name string) {
	v.FilterText = ""
	v.buildRowsWith(s, name)
	v.MoveTo(name)
}

// groupAtCursor returns the group whose own row, or whose member, has the cursor. It is nil without groups.
func (v *View) groupAtCursor() *group {
	for i := v.Index(); i >= 0; i-- {
		if line, isGroupLine := v.groupLines[i]; isGroupLine {
			return line.group
		}
	}
	return nil
}

func (v *View) isOnGroup() bool { return v.groupLines[v.Index()].group != nil }

// Draw implements screen.Screen.
func (v *View) Draw(s *screen.State, width, height int) []string {
	v.width = width
	v.noteStoppedRun(s)
	v.buildRows(s)
	switch {
	case len(s.Fleet.Members) == 0:
		const hint = "Add a context to your kubeconfig and it appears here, " +
			"or start again with other --kubeconfig, --context or -l flags."
		return s.Theme.Empty(width, height, "No clusters.", hint)
	case v.Len() == 0:
		return s.NoMatch(width, height, v.FilterText)
	}
	detail := screen.Detail{Lines: v.describeRow(s), Height: detailHeight}
	return s.Theme.WithDetail(width, height, detail, func(height int) []string {
		const minTableHeight = 4
		out := v.drawTotals(s, width)
		out = out[:max(0, min(len(out), height-minTableHeight))]
		return append(out, v.drawTable(s.Theme, width, height-len(out))...)
	})
}

// drawTotals leaves out everything for one or two members. A plain list has the health in its rows,
// and gets only the age of the reading, if that has found trouble which may since have passed.
func (v *View) drawTotals(s *screen.State, width int) []string {
	const minMembers = 3
	switch {
	case !v.isPlainList(s):
		return drawSections(s.Theme, width, v.totals.states(), v.totals.versions(), v.totals.health(s.Now))
	case len(s.Fleet.Members) < minMembers:
		return nil
	case v.totals.unhealthy > 0:
		age := screen.Faint.Text("health " + describeAge(s.Now, v.totals.oldestReading))
		return drawSections(s.Theme, width, v.totals.states(), v.totals.versions(), []screen.Text{age})
	}
	return drawSections(s.Theme, width, v.totals.states(), v.totals.versions())
}

// drawTable draws the lines of groups over their empty rows.
func (v *View) drawTable(theme *screen.Theme, width, height int) []string {
	out := v.Table.Draw(theme, width, height)
	from, to := v.Window(height - screen.HeadingHeight)
	for i := from; i < to; i++ {
		if line, isGroupLine := v.groupLines[i]; isGroupLine {
			out[screen.HeadingHeight+i-from] = line.draw(theme, width, i == v.Index())
		}
	}
	if hasNoMembers := len(v.groupLines) == v.Len(); hasNoMembers {
		out[0] = ""
	}
	return out
}

func (v *View) describeRow(s *screen.State) []screen.Text {
	if v.isOnGroup() {
		return v.groupAtCursor().describe(v.wordings.Describer(s))
	}
	return describeMember(s, s.Fleet.Member(v.ID()), &v.health)
}

// ShownMembers implements screen.MemberShower. Beside the members with a row, it gives those in the strips of small groups.
func (v *View) ShownMembers() []string {
	var inStrips [][]string
	for i := range v.Len() {
		if line := v.groupLines[i]; line.isHeading && v.IsShown(i) {
			inStrips = append(inStrips, namesOf(line.group.entries))
		}
	}
	return screen.WithSmallGroups(v.Table.ShownMembers(), inStrips)
}

// Copy implements screen.Copier. For a group it returns the names of its members, one to a line.
func (v *View) Copy() string {
	if v.isOnGroup() {
		return strings.Join(namesOf(v.groupAtCursor().entries), "\n")
	}
	return v.ID()
}

// NamedSets implements screen.Namer. It names the members of the group, and the other names of a member's cluster.
func (v *View) NamedSets(s *screen.State) []screen.NamedSet {
	v.buildRows(s)
	var sets []screen.NamedSet
	if member := s.Fleet.Member(v.ID()); member != nil {
		if aliases := report.SameAs(s.Fleet, member); len(aliases) > 0 {
			sets = append(sets, screen.NamedSet{Title: "same cluster as " + member.Name, Names: aliases})
		}
	}
	if g := v.groupAtCursor(); g != nil {
		sets = append(sets, g.namedSets()...)
	}
	return sets
}

// IsAvailable implements screen.ActionLimiter. A plain list leaves grouping out of its footer.
func (v *View) IsAvailable(s *screen.State, action keymap.Action) bool {
	switch action {
	case keymap.Shell, keymap.K9s, keymap.SignIn:
		return !v.isOnGroup()
	case keymap.GroupBy:
		return !v.isPlainList(s)
	}
	return true
}

// Perform implements screen.Screen.
func (v *View) Perform(s *screen.State, action keymap.Action) screen.Effect {
	v.buildRows(s)
	v.Move(action)
	switch action {
	case keymap.Sort:
		v.sortOrder = (v.sortOrder + 1) % len(sortOrders)
		s.Version++
		return screen.Effect{Message: describeOrder(sortOrders[v.sortOrder].name, s.Plan)}
	case keymap.Back:
		s.SelectedMembers = nil
		s.Version++
		return screen.Effect{}
	case keymap.GroupBy:
		return screen.Effect{Open: v.newGroupingPicker(s)}
	case keymap.Fold:
		return v.toggleFold(s)
	case keymap.Refresh:
		if v.reader != nil {
			v.reader.ReadAgain(0)
		}
		return screen.Effect{}
	}
	if v.isOnGroup() {
		return v.performOnGroup(s, action, v.groupAtCursor())
	}
	if member := s.Fleet.Member(v.ID()); member != nil {
		return v.performOnMember(s, action, member)
	}
	return screen.Effect{}
}

// newGroupingPicker returns a list of the groupings, with the cursor on the one in use.
func (v *View) newGroupingPicker(s *screen.State) screen.Screen {
	picker := &screen.Picker{
		Title:    "Group the clusters by",
		Headings: []string{"BY", "GROUPS"},
		Rows:     groupingRows,
		OnPick: func(s *screen.State, id string) screen.Effect {
			v.chosenGrouping = grouping(id)
			s.Version++
			if v.isOnGroup() {
				v.Move(keymap.Top)
			}
			return screen.Effect{Close: true}
		},
	}
	picker.Set(picker.Headings, groupingRows(s))
	picker.MoveTo(string(v.grouping))
	return picker
}

func (v *View) toggleFold(s *screen.State) screen.Effect {
	g := v.groupAtCursor()
	if g == nil {
		return screen.Effect{Message: "There are no groups. " + s.KeyHint(keymap.GroupBy, "make some")}
	}
	if v.folded == nil {
		v.folded = map[string]bool{}
	}
	v.folded[v.foldKey(g)] = !g.isFolded
	if !g.isFolded {
		v.MoveTo(g.headingID())
	}
	s.Version++
	return screen.Effect{}
}

func (v *View) performOnGroup(s *screen.State, action keymap.Action, g *group) screen.Effect {
	switch action {
	case keymap.Select:
		if !v.groupLines[v.Index()].isHeading {
			return screen.Effect{Message: "These clusters have no rows yet. " + s.KeyHint(keymap.Fold, "list them")}
		}
		toggleSelected(s, namesOf(g.entries)...)
	case keymap.Open:
		return v.toggleFold(s)
	case keymap.Details:
		return screen.Effect{Open: screen.NewPage("Group", g.describe(v.wordings.Describer(s)))}
	case keymap.Shell, keymap.K9s, keymap.SignIn:
		return screen.Effect{Message: "That needs one cluster. " + s.KeyHint(keymap.Fold, "fold or unfold the group")}
	}
	return screen.Effect{}
}

func (v *View) performOnMember(s *screen.State, action keymap.Action, member *fleet.Member) screen.Effect {
	switch {
	case action == keymap.Select:
		toggleSelected(s, member.Name)
	case action == keymap.Open && member.State == fleet.Ready:
		return screen.Effect{Open: browse.Kinds(member.Name)}
	case action == keymap.Open, action == keymap.Details:
		return screen.Effect{Open: screen.NewPage("Cluster", describeMember(s, member, &v.health))}
	case action == keymap.Shell:
		return openShell(s, member)
	case action == keymap.K9s:
		return openK9s(s, member)
	case action == keymap.SignIn:
		return signIn(s, member)
	}
	return screen.Effect{}
}

// toggleSelected selects some members, or if all of them are selected, takes them out of the selection.
func toggleSelected(s *screen.State, names ...string) {
	selected := map[string]bool{}
	maps.Copy(selected, s.SelectedMembers)
	isAnyUnselected := slices.ContainsFunc(names, func(name string) bool { return !selected[name] })
	for _, name := range names {
		if isAnyUnselected {
			selected[name] = true
		} else {
			delete(selected, name)
		}
	}
	s.SelectedMembers = selected
	s.Version++
}
