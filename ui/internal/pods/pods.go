// Package pods is the screen that shows why a workload is unhealthy: its pods on all members, and their warning events.
// It leads on to their logs, and to a restart or a scale.
package pods

import (
	"maps"
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/keymap"
	"fleetdeck/ui/internal/browse"
	"fleetdeck/ui/internal/logview"
	"fleetdeck/ui/internal/screen"
)

// Operation opens the plan of a restart or a scale of a workload on some members.
type Operation func(s *screen.State, workload inspect.Ref, members []string) screen.Effect

// Backend is what the screen needs from the root model: the fleet to read, and the functions that plan a restart and a scale.
type Backend struct {
	Fleet          *fleet.Fleet
	Registry       *discovery.Registry
	Restart, Scale Operation
}

// Perform answers the actions that concern a whole workload on some members, and ignores the others.
func (b Backend) Perform(s *screen.State, action keymap.Action, workload inspect.Ref, members []string) screen.Effect {
	switch action {
	case keymap.WorkloadLogs:
		return screen.Effect{Open: logview.New(b.Fleet, logview.Source{Object: workload, Members: members})}
	case keymap.Restart:
		return b.Restart(s, workload, members)
	case keymap.Scale:
		return b.Scale(s, workload, members)
	}
	return screen.Effect{}
}

// View lists the pods of one workload, the unhealthy first.
type View struct {
	screen.Filtered
	screen.RankedTable
	screen.Loading
	backend Backend
	query   inspect.PodQuery
	// firstMember is the member whose pods come first among those that are equally unhealthy.
	firstMember string

	snapshot *inspect.Pods
	// selected names the members that the operator has picked here.
	selected map[string]bool

	builtFrom screen.RowMemo[rowInputs]
	entries   map[string]entry
	// rows share their cells with the table.
	rows     []screen.Row
	wordings screen.Wordings
}

// rowInputs are what the rows are built from, beside the filter.
type rowInputs struct {
	snapshot *inspect.Pods
	isNarrow bool
	// hasSelection makes room for the marks.
	hasSelection bool
}

// New returns the screen for a workload on some members, or on all if only is empty. firstMember may be empty.
func New(backend Backend, workload inspect.Ref, only inspect.MemberFilter, firstMember string) *View {
	return &View{
		backend:     backend,
		query:       inspect.PodQuery{Workload: workload, Only: only, Registry: backend.Registry, WithWarnings: true},
		firstMember: firstMember,
		snapshot:    &inspect.Pods{Loading: true},
		selected:    map[string]bool{},
	}
}

// Scope implements screen.Screen.
func (v *View) Scope() keymap.Scope { return keymap.Pods }

// StartLoading implements screen.Loader.
func (v *View) StartLoading(s *screen.State) tea.Cmd {
	ctx := v.NewContext(s)
	tracker := inspect.TrackPods(ctx, v.backend.Fleet, v.query)
	return screen.Pull(ctx, tracker.Next, func(_ *screen.State, snapshot *inspect.Pods) uint64 {
		v.Show(snapshot)
		return snapshot.Revision
	})
}

// Show replaces the pods that are listed.
func (v *View) Show(snapshot *inspect.Pods) { v.snapshot = snapshot }

// IsAvailable implements screen.ActionLimiter. Open does as PodLog does, and so needs no room in the footer.
func (v *View) IsAvailable(_ *screen.State, action keymap.Action) bool { return action != keymap.Open }

// Copy implements screen.Copier. It returns the name of the pod at the cursor.
func (v *View) Copy() string {
	if pod := v.entries[v.ID()].pod; pod != nil {
		return pod.Name
	}
	return ""
}

func (v *View) buildRows(s *screen.State, width int) {
	inputs := screen.Inputs[rowInputs]{
		Data:   rowInputs{snapshot: v.snapshot, isNarrow: width < minFullWidth, hasSelection: len(v.selected) > 0},
		Filter: v.FilterText,
	}
	if v.builtFrom.Is(inputs) {
		return
	}
	v.builtFrom.Set(inputs)
	v.entries = map[string]entry{}
	v.rows = nil
	for _, e := range sortedEntries(v.snapshot, v.firstMember, s.Now) {
		if v.FilterText == "" || e.matches(v.FilterText) {
			v.entries[e.id()] = e
			v.rows = append(v.rows, screen.Row{ID: e.id(), Cells: e.cells(v.selected, inputs.Data.isNarrow, s.Now)})
		}
	}
	v.Set(headings, v.rows)
}

// Draw implements screen.Screen.
func (v *View) Draw(s *screen.State, width, height int) []string {
	v.buildRows(s, width)
	summary := overview{Pods: v.snapshot, state: s, describe: v.wordings.Describer(s)}
	title := " " + s.Theme.Cell(summary.title(v.query.Workload, v.selectedNames()), width-1)
	lines := summary.detailLines(v.entries[v.ID()], width)
	detail := screen.Detail{Lines: lines, Height: min(maxDetailHeight, height/3)}
	body := s.Theme.WithDetail(width, height-1, detail, func(height int) []string { return v.drawTable(s, width, height) })
	return append([]string{title}, body...)
}

func (v *View) drawTable(s *screen.State, width, height int) []string {
	switch {
	case v.Len() > 0:
		v.renewVisibleRows(s, width, height)
		return v.Table.Draw(s.Theme, width, height)
	case v.FilterText != "":
		return s.NoMatch(width, height, v.FilterText)
	case v.snapshot.Loading:
		return s.Theme.Empty(width, height, "Reading pods…", "They appear as each cluster answers.")
	}
	return s.Theme.Empty(width, height, "No cluster that answered has it.", s.KeyHint(keymap.Back, "go back"))
}

// renewVisibleRows brings their ages and marks up to date, which would take too long for all rows.
func (v *View) renewVisibleRows(s *screen.State, width, tableHeight int) {
	from, to := v.Window(tableHeight - screen.HeadingHeight)
	for _, row := range v.rows[from:to] {
		copy(row.Cells, v.entries[row.ID].cells(v.selected, width < minFullWidth, s.Now))
	}
}

func (v *View) selectedNames() []string { return slices.Sorted(maps.Keys(v.selected)) }

// chosenMembers returns the selected members, or else all that were asked and may have the workload.
func (v *View) chosenMembers(s *screen.State) []string {
	if len(v.selected) > 0 {
		return v.selectedNames()
	}
	var names []string
	for _, member := range s.Fleet.Members {
		_, isMissing := slices.BinarySearch(v.snapshot.Missing, member.Name)
		if v.query.Only.Includes(member.Name) && !isMissing {
			names = append(names, member.Name)
		}
	}
	return names
}

// NamedSets implements screen.Namer.
func (v *View) NamedSets(s *screen.State) []screen.NamedSet {
	return overview{Pods: v.snapshot, state: s}.namedSets(v.selectedNames())
}

// Perform implements screen.Screen. It acts on the rows that were drawn last.
func (v *View) Perform(s *screen.State, action keymap.Action) screen.Effect {
	v.Move(action)
	switch action {
	case keymap.Warnings:
		return screen.Effect{Open: newWarningsPage(v.query.Workload, func() *inspect.Pods { return v.snapshot })}
	case keymap.SelectUnhealthy:
		return v.selectUnhealthy(s)
	case keymap.Refresh:
		return screen.Effect{Cmd: v.StartLoading(s)}
	case keymap.WorkloadLogs, keymap.Restart, keymap.Scale:
		members := v.chosenMembers(s)
		if len(members) == 0 {
			return screen.Effect{Message: "No cluster has " + v.query.Workload.String() + "."}
		}
		return v.backend.Perform(s, action, v.query.Workload, members)
	}
	if e, isListed := v.entries[v.ID()]; isListed {
		return v.performOnRow(action, e)
	}
	return screen.Effect{}
}

func (v *View) performOnRow(action keymap.Action, e entry) screen.Effect {
	member := e.onMember.Member
	switch action {
	case keymap.Select:
		v.toggle(member)
	case keymap.PodYAML:
		if e.pod == nil {
			return screen.Effect{Open: browse.Object(member, v.query.Workload)}
		}
		return screen.Effect{Open: browse.Object(member, e.pod.Ref())}
	case keymap.Open, keymap.PodLog, keymap.PreviousPodLog:
		if e.pod == nil {
			return screen.Effect{Message: "There is no pod on " + member + " to read a log of."}
		}
		source := logview.Source{Object: e.pod.Ref(), Members: []string{member}, Previous: action == keymap.PreviousPodLog}
		return screen.Effect{Open: logview.New(v.backend.Fleet, source)}
	}
	return screen.Effect{}
}

func (v *View) toggle(member string) {
	if v.selected[member] {
		delete(v.selected, member)
	} else {
		v.selected[member] = true
	}
}

// selectUnhealthy selects just the members on which the workload is unhealthy, or none if those are selected already.
func (v *View) selectUnhealthy(s *screen.State) screen.Effect {
	unhealthy := overview{Pods: v.snapshot, state: s}.unhealthyMembers()
	if len(unhealthy) == 0 {
		return screen.Effect{Message: "It is unhealthy on no cluster that has answered."}
	}
	wereSelected := slices.Equal(unhealthy, v.selectedNames())
	clear(v.selected)
	if wereSelected {
		return screen.Effect{}
	}
	for _, name := range unhealthy {
		v.selected[name] = true
	}
	return screen.Effect{}
}
