// Package deprecations is the screen that says who blocks an upgrade of Kubernetes.
package deprecations

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/upgrade"
	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

const (
	detailHeight = 5
	// Below narrowWidth the API version is left to the detail, so that the names of objects stay readable.
	narrowWidth = 110
)

// View lists the uses of removed APIs, and the evidence that could not be read. It reads when it is opened or refreshed.
type View struct {
	screen.Filtered
	screen.Table
	screen.Loading
	members *fleet.Fleet
	plan    *reconcile.Live

	// survey is nil until the scan has published its first.
	survey *upgrade.Survey
	// chosen is the version that the operator has asked for. It is zero until then, and outlasts the closing of the screen.
	chosen upgrade.Version
	// width is that at which the screen was last drawn.
	width int

	builtFrom  screen.RowMemo[rowInputs]
	assessment *upgrade.Assessment
	rowsByID   map[string]*row
	header     []screen.Text
}

// rowInputs is what the rows depend on, besides the filter.
type rowInputs struct {
	survey *upgrade.Survey
	target upgrade.Version
	width  int
}

// New returns the screen. plan gives the bundles, and is nil if there is no live plan.
func New(members *fleet.Fleet, plan *reconcile.Live) *View {
	return &View{members: members, plan: plan}
}

// Scope implements screen.Screen.
func (v *View) Scope() keymap.Scope { return keymap.Deprecations }

// StartLoading implements screen.Loader.
func (v *View) StartLoading(s *screen.State) tea.Cmd {
	ctx := v.NewContext(s)
	v.survey = nil
	options := upgrade.Options{Only: s.SelectedMembers}
	scan := sync.OnceValue(func() *upgrade.Scan { // in the background, as it looks at the files
		if v.plan != nil {
			options.Bundles = v.plan.Previewer()
		}
		return upgrade.Start(ctx, v.members, options)
	})
	next := func(ctx context.Context, revision uint64) (*upgrade.Survey, error) { return scan().Next(ctx, revision) }
	return screen.Pull(ctx, next, func(_ *screen.State, survey *upgrade.Survey) uint64 {
		v.Show(survey)
		return survey.Revision
	})
}

// Show replaces the evidence that is listed.
func (v *View) Show(survey *upgrade.Survey) { v.survey = survey }

func (v *View) target() upgrade.Version { return cmp.Or(v.chosen, v.survey.NextVersion()) }

// buildRows brings the rows up to date. Call it only when there is a survey.
func (v *View) buildRows(s *screen.State) {
	data := rowInputs{survey: v.survey, target: v.target(), width: v.width}
	inputs := screen.Inputs[rowInputs]{Data: data, Filter: v.FilterText}
	if v.builtFrom.Is(inputs) {
		return
	}
	v.builtFrom.Set(inputs)
	v.assessment = v.survey.Assess(data.target)
	v.header = headerLines(s, v.survey, v.assessment)
	v.rowsByID = map[string]*row{}
	columns := len(headings)
	if v.width < narrowWidth {
		columns--
	}
	var lines []screen.Row
	for _, listed := range rowsOf(v.survey, v.assessment) {
		if listed.matches(v.FilterText) {
			v.rowsByID[listed.id] = listed
			lines = append(lines, screen.Row{ID: listed.id, Cells: listed.cells[:columns]})
		}
	}
	shortenUsers(lines, v.width)
	wasAtTop := v.Index() == 0 // such a cursor does not follow the row of whichever member answered first
	v.Set(headings[:columns], lines)
	if wasAtTop {
		v.Move(keymap.Top)
	}
}

// Draw implements screen.Screen.
func (v *View) Draw(s *screen.State, width, height int) []string {
	if v.survey == nil {
		return s.Theme.Empty(width, height, "Reading the bundles and the clusters…", s.KeyHint(keymap.Back, "go back"))
	}
	v.width = width
	v.buildRows(s)
	var lines []string
	for _, line := range v.header[:min(len(v.header), height/2)] {
		lines = append(lines, " "+s.Theme.Cell(line, width-1))
	}
	const ruleAndHeadings = 2
	if room := height - len(lines) - detailHeight - ruleAndHeadings; v.Len() > room && len(lines) == len(v.header) {
		position := screen.Faint.Textf("row %d of %d", v.Index()+1, v.Len())
		lines[len(lines)-1] = " " + s.Theme.Cell(position, width-1) // the header ends with a blank line
	}
	return append(lines, v.drawRows(s, width, height-len(lines))...)
}

func (v *View) drawRows(s *screen.State, width, height int) []string {
	switch {
	case v.Len() > 0:
		detail := screen.Detail{Lines: v.rowsByID[v.ID()].detail(s.Roster().Describe), Height: detailHeight}
		return v.DrawWithDetail(s.Theme, width, height, detail)
	case v.FilterText != "":
		return s.NoMatch(width, height, v.FilterText)
	case !v.survey.Done:
		return s.Theme.Empty(width, height, "Reading the clusters…", "Findings appear as each cluster answers.")
	case v.assessment.MemberCount() == 0:
		return s.Theme.Empty(width, height, "There are no clusters to check.", s.KeyHint(keymap.Back, "go back"))
	}
	message := fmt.Sprintf("Nothing was found that uses an API which %s has removed.", v.target())
	return s.Theme.Empty(width, height, message, s.KeyHint(keymap.TargetVersion, "check another version"))
}

// Perform implements screen.Screen.
func (v *View) Perform(s *screen.State, action keymap.Action) screen.Effect {
	if action == keymap.Refresh {
		return screen.Effect{Cmd: v.StartLoading(s)}
	}
	if action == keymap.TargetVersion {
		return screen.Effect{Ask: &screen.Question{Prompt: "Upgrade to version: ", OnAnswer: v.choose}}
	}
	if v.survey == nil {
		return screen.Effect{}
	}
	v.buildRows(s)
	v.Move(action)
	switch {
	case action == keymap.EarlierVersion:
		v.chosen = max(v.target()-1, upgrade.FirstTarget)
	case action == keymap.LaterVersion:
		v.chosen = v.target() + 1
	case action == keymap.Open && v.Len() > 0:
		return screen.Effect{Open: screen.NewPage("", v.rowsByID[v.ID()].detail(listAll))}
	}
	return screen.Effect{}
}

func listAll(names []string) string { return strings.Join(names, ", ") }

func (v *View) choose(_ *screen.State, text string) screen.Effect {
	text = strings.TrimSpace(text)
	if text == "" {
		return screen.Effect{}
	}
	version, err := upgrade.ParseTarget(text)
	if err != nil {
		return screen.Effect{Message: err.Error() + "."}
	}
	v.chosen = version
	return screen.Effect{}
}

// Copy implements screen.Copier.
func (v *View) Copy() string {
	if v.survey == nil || v.Len() == 0 {
		return ""
	}
	var lines []string
	for _, line := range v.rowsByID[v.ID()].detail(listAll) {
		lines = append(lines, printable.Line(line.Text))
	}
	return strings.Join(lines, "\n")
}

// NamedSets implements screen.Namer.
func (v *View) NamedSets(s *screen.State) []screen.NamedSet {
	if v.survey == nil {
		return nil
	}
	v.buildRows(s)
	var sets []screen.NamedSet
	if listed := v.rowsByID[v.ID()]; listed != nil && len(listed.members) > 0 {
		sets = append(sets, screen.NamedSet{Title: listed.title.Text, Names: listed.members})
	}
	for _, group := range verdictsOf(v.assessment) {
		sets = append(sets, screen.NamedSet{Title: group.mark + " " + group.word, Names: group.members})
	}
	return sets
}
