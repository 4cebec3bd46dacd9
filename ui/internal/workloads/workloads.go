// Package workloads is the Workloads view, which shows the health and the images of each workload across members.
package workloads

import (
	"cmp"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/browse"
	"fleetdeck/ui/internal/pods"
	"fleetdeck/ui/internal/screen"
)

const (
	detailHeight = 4
	// maxDetailLines bounds the work for a workload that has a note on many members.
	maxDetailLines = 8
)

// View lists workloads, the unhealthy first. It watches them only while its tab is the active one.
type View struct {
	screen.Filtered
	screen.RankedTable
	screen.Loading
	backend pods.Backend
	query   inspect.Query

	snapshot *inspect.Workloads
	// isNarrow is true if the last frame had no room for a column of reasons.
	isNarrow bool

	builtFrom     screen.RowMemo[rowInputs]
	layout        layout
	workloadsByID map[string]*inspect.Row
	// rows share their cells with the table.
	rows     []screen.Row
	wordings screen.Wordings
}

// rowInputs are what the rows are built from, beside the filter.
type rowInputs struct {
	snapshot *inspect.Workloads
	isNarrow bool
}

// New returns the view. An empty namespace means all namespaces.
func New(backend pods.Backend, namespace string) *View {
	return &View{backend: backend, query: inspect.Query{Registry: backend.Registry, Namespace: namespace}}
}

// Title returns the text of the tab. It has no count, since nothing is watched while another tab is active.
func (v *View) Title(*screen.State) string { return "Workloads" }

// Scope implements screen.Screen.
func (v *View) Scope() keymap.Scope { return keymap.Workloads }

// StartLoading implements screen.Loader.
func (v *View) StartLoading(s *screen.State) tea.Cmd {
	ctx := v.NewContext(s)
	v.query.Only = s.SelectedMembers
	v.snapshot = &inspect.Workloads{Loading: true}
	tracker := inspect.Track(ctx, v.backend.Fleet, v.query)
	return screen.Pull(ctx, tracker.Next, func(_ *screen.State, snapshot *inspect.Workloads) uint64 {
		v.Show(snapshot)
		return snapshot.Revision
	})
}

// Show replaces the workloads that are listed.
func (v *View) Show(snapshot *inspect.Workloads) { v.snapshot = snapshot }

// current returns the workload at the cursor, or nil if none is listed.
func (v *View) current() *inspect.Row { return v.workloadsByID[v.ID()] }

// Copy implements screen.Copier. It returns the name of the workload at the cursor.
func (v *View) Copy() string {
	if workload := v.current(); workload != nil {
		return workload.Name
	}
	return ""
}

func (v *View) buildRows() {
	inputs := screen.Inputs[rowInputs]{Data: rowInputs{snapshot: v.snapshot, isNarrow: v.isNarrow}, Filter: v.FilterText}
	if v.builtFrom.Is(inputs) {
		return
	}
	v.builtFrom.Set(inputs)
	v.layout = layoutFor(v.snapshot.Rows, v.isNarrow)
	v.workloadsByID = make(map[string]*inspect.Row, len(v.snapshot.Rows))
	var rows []screen.Row
	for _, workload := range unhealthyFirst(v.snapshot.Rows, v.FilterText) {
		row := v.layout.row(workload, firstFew)
		rows = append(rows, row)
		v.workloadsByID[row.ID] = workload
	}
	v.rows = screen.MatchingRows(v.FilterText, rows)
	v.Set(v.layout.headings(), v.rows)
}

// Draw implements screen.Screen.
func (v *View) Draw(s *screen.State, width, height int) []string {
	v.isNarrow = width < minFullWidth
	v.buildRows()
	workload := v.current()
	if workload == nil {
		return v.drawEmpty(s, width, height)
	}
	detail := screen.Detail{Lines: v.detailLines(s, workload), Height: detailHeight}
	return s.Theme.WithDetail(width, height, detail, func(height int) []string {
		v.wordVisibleRows(s, height)
		return v.Table.Draw(s.Theme, width, height)
	})
}

// wordVisibleRows describes the members of each visible row with the roster, which is too slow
// for every row of a large fleet.
func (v *View) wordVisibleRows(s *screen.State, tableHeight int) {
	describe := v.wordings.Describer(s)
	from, to := v.Window(tableHeight - screen.HeadingHeight)
	for _, row := range v.rows[from:to] {
		copy(row.Cells, v.layout.row(v.workloadsByID[row.ID], describe).Cells)
	}
}

// drawEmpty explains why no workload is listed.
func (v *View) drawEmpty(s *screen.State, width, height int) []string {
	switch {
	case v.FilterText != "":
		return s.NoMatch(width, height, v.FilterText)
	case len(v.snapshot.Problems) > 0:
		const message = "No workloads could be read. With rights in one namespace only, start with -n NAMESPACE."
		return s.Theme.Empty(width, height, message, v.describeErrors(s))
	case v.snapshot.Loading:
		return s.Theme.Empty(width, height, "Reading workloads…", "They appear as each cluster answers.")
	}
	return s.Theme.Empty(width, height, "No workloads.", "Apply one, or list further kinds under workloads in fleetdeck.yaml.")
}

func (v *View) problems() []report.SharedProblem {
	return report.ShareProblems(report.InspectedProblems(v.snapshot.Problems))
}

// describeErrors counts the errors, of which there must be some, and quotes the first.
func (v *View) describeErrors(s *screen.State) string {
	problems := v.problems()
	return printable.Count(len(problems), "error") + ", such as " + problems[0].Worded(v.wordings.Describer(s)).String()
}

func (v *View) detailLines(s *screen.State, workload *inspect.Row) []screen.Text {
	var lines []screen.Text
	if awaited := v.snapshot.Awaited; len(awaited) > 0 {
		count := printable.Count(len(awaited), "cluster")
		lines = append(lines, screen.Warn.Textf("… %s not read yet: %s", count, firstFew(awaited)))
	}
	if len(v.snapshot.Problems) > 0 {
		lines = append(lines, screen.Bad.Text(v.describeErrors(s)))
	}
	lines = append(lines, screen.Strong.Textf("%s  %s", workload, strings.Join(workload.Images, " ")))
	for _, note := range sharedNotes(workload) {
		if len(lines) < maxDetailLines {
			lines = append(lines, screen.Warn.Text(note.Worded(v.wordings.Describer(s)).String()))
		}
	}
	return lines
}

// sharedNotes gives the notes of a workload's instances, the most urgent first. One that many members have comes once.
func sharedNotes(workload *inspect.Row) []report.SharedProblem {
	var notes []reconcile.Problem
	for _, instance := range oddFirst(workload.Instances) {
		if note := instanceNote(instance); note != "" {
			notes = append(notes, reconcile.Problem{Member: instance.Member, Message: note})
		}
	}
	return report.ShareProblems(notes)
}

// NamedSets implements screen.Namer. It names the members by what the detail says of them.
func (v *View) NamedSets(*screen.State) []screen.NamedSet {
	v.buildRows()
	var named []screen.NamedSet
	if workload := v.current(); workload != nil {
		positions := map[string]int{}
		for _, instance := range oddFirst(workload.Instances) {
			note := cmp.Or(instanceNote(instance), "runs "+strings.Join(instance.Images, " "))
			if _, isKnown := positions[note]; !isKnown {
				positions[note] = len(named)
				named = append(named, screen.NamedSet{Title: note})
			}
			set := &named[positions[note]]
			set.Names = append(set.Names, instance.Member)
		}
	}
	return append(named, screen.MergedSets(v.problems())...)
}

// instanceNote gives the reason for the health of a workload on one member, and its images if they are not the usual ones.
func instanceNote(instance inspect.Instance) string {
	reason := printable.Join(": ", cmp.Or(instance.Reason, instance.Note), instance.Detail)
	if !instance.HasOtherImages {
		return reason
	}
	return printable.Join("; ", "runs "+strings.Join(instance.Images, " "), reason)
}

// Perform implements screen.Screen.
func (v *View) Perform(s *screen.State, action keymap.Action) screen.Effect {
	v.buildRows()
	v.Move(action)
	workload := v.current()
	if workload == nil {
		return screen.Effect{}
	}
	switch action {
	case keymap.Open:
		return screen.Effect{Open: pods.New(v.backend, workload.Ref, v.query.Only, "")}
	case keymap.WorkloadLogs, keymap.Restart, keymap.Scale:
		return v.backend.Perform(s, action, workload.Ref, v.membersThatMayHave(s, workload))
	case keymap.ByCluster:
		return screen.Effect{Open: v.newInstancePicker(v.ID(), workload.Ref)}
	case keymap.CompareAll:
		return screen.Effect{Open: browse.Comparison(workload.Ref)}
	case keymap.Everywhere:
		return screen.Effect{Open: browse.Objects(workload.GroupVersionKind, workload.Instances[0].Member, true)}
	}
	return screen.Effect{}
}

// membersThatMayHave returns those that have a workload, and those of which that is not known, so that a plan names them.
func (v *View) membersThatMayHave(s *screen.State, workload *inspect.Row) []string {
	names := sets.New(inspect.MembersOf(workload.Instances)...)
	for _, problem := range v.snapshot.Problems {
		names.Insert(problem.Member)
	}
	for _, member := range s.Members() {
		if v.snapshot.Loading || member.State != fleet.Ready {
			names.Insert(member.Name)
		}
	}
	return sets.List(names)
}

// newInstancePicker returns a screen with a row for each member that has a workload. It follows the view's snapshots.
func (v *View) newInstancePicker(rowID string, ref inspect.Ref) screen.Screen {
	return &screen.Picker{
		Title:        ref.String(),
		Headings:     instanceHeadings,
		EmptyMessage: "It is gone from every cluster.",
		Rows: func(*screen.State) []screen.Row {
			v.buildRows()
			if workload := v.workloadsByID[rowID]; workload != nil {
				return instanceRows(workload)
			}
			return nil
		},
		OnPick: func(_ *screen.State, member string) screen.Effect {
			return screen.Effect{Open: browse.Object(member, ref)}
		},
	}
}
