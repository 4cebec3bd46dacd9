// Package helmreleases is the Releases view, which shows the chart, the version and the status of each Helm release.
package helmreleases

import (
	"fmt"
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/releases"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

const (
	detailHeight = 6
	// maxVariantLines leaves room in the detail for the members that lack a release.
	maxVariantLines = 4
)

// View lists releases. It watches them only while its tab is the active one.
type View struct {
	screen.Filtered
	screen.Table
	screen.Loading
	fleet   *fleet.Fleet
	options releases.Options

	survey *releases.Survey
	// onlyStandingOut hides the releases that are deployed and alike on all their members.
	onlyStandingOut bool

	builtFrom    screen.RowMemo[rowInputs]
	releasesByID map[string]*releases.Row
	// rows share their cells with the table.
	rows []screen.Row
	// problems has the errors first.
	problems []report.SharedProblem
	// wasLoading is true if the rows were built from a survey that was still loading.
	wasLoading bool
	wordings   screen.Wordings
}

// rowInputs is what the rows depend on, besides the filter.
type rowInputs struct {
	survey          *releases.Survey
	onlyStandingOut bool
}

// New returns the view. An empty namespace means all namespaces.
func New(members *fleet.Fleet, engine *reconcile.Engine, namespace string) *View {
	return &View{fleet: members, options: releases.Options{Engine: engine, Cache: &releases.Cache{}, Namespace: namespace}}
}

// Title returns the text of the tab. It has no count, since nothing is watched while another tab is active.
func (v *View) Title(*screen.State) string { return "Releases" }

// Scope implements screen.Screen.
func (v *View) Scope() keymap.Scope { return keymap.Releases }

// StartLoading implements screen.Loader.
func (v *View) StartLoading(s *screen.State) tea.Cmd {
	ctx := v.NewContext(s)
	v.options.Only = s.SelectedMembers
	v.survey = &releases.Survey{Loading: true}
	tracker := releases.Track(ctx, v.fleet, v.options)
	return screen.Pull(ctx, tracker.Next, func(_ *screen.State, survey *releases.Survey) uint64 {
		v.Show(survey)
		return survey.Revision
	})
}

// Show replaces the releases that are listed.
func (v *View) Show(survey *releases.Survey) { v.survey = survey }

// current returns the release at the cursor, or nil if none is listed.
func (v *View) current() *releases.Row { return v.releasesByID[v.ID()] }

func (v *View) buildRows() {
	data := rowInputs{survey: v.survey, onlyStandingOut: v.onlyStandingOut}
	inputs := screen.Inputs[rowInputs]{Data: data, Filter: v.FilterText}
	if v.builtFrom.Is(inputs) {
		return
	}
	v.builtFrom.Set(inputs)
	v.problems = slices.Concat(report.ShareProblems(v.survey.Errors), report.ShareProblems(v.survey.Notices))
	v.releasesByID = make(map[string]*releases.Row, len(v.survey.Rows))
	v.rows = nil
	for i := range v.survey.Rows {
		release := &v.survey.Rows[i]
		v.releasesByID[release.Release.String()] = release
		isHidden := v.onlyStandingOut && len(release.StandingOut()) == 0
		if !isHidden && matches(v.FilterText, release) {
			v.rows = append(v.rows, releaseRow(release, v.survey.MemberCount))
		}
	}
	wasAtTop := v.Index() == 0
	v.Set(releaseHeadings, v.rows)
	if wasAtTop && v.wasLoading { // the cursor does not follow the row of whichever member answered first
		v.Move(keymap.Top)
	}
	v.wasLoading = v.survey.Loading
}

// Draw implements screen.Screen.
func (v *View) Draw(s *screen.State, width, height int) []string {
	v.buildRows()
	release := v.current()
	if release == nil {
		return v.drawEmpty(s, width, height)
	}
	var lines []string
	if banner := v.banner(s); banner.Text != "" {
		lines = append(lines, " "+s.Theme.Cell(banner, width-1))
	}
	detail := screen.Detail{Lines: v.detailLines(s, release), Height: detailHeight}
	return append(lines, s.Theme.WithDetail(width, height-len(lines), detail, func(height int) []string {
		v.wordVisibleRows(s, height)
		return v.Table.Draw(s.Theme, width, height)
	})...)
}

// banner says why the list may lack releases or members. It is empty if it lacks none.
func (v *View) banner(s *screen.State) screen.Text {
	switch {
	case v.survey.Loading:
		return screen.Faint.Text("Reading releases… They appear as each cluster answers.")
	case len(v.survey.Errors) > 0:
		return screen.Bad.Text(v.describeProblems(s))
	case len(v.problems) > 0:
		return screen.Warn.Text(v.describeProblems(s))
	case v.onlyStandingOut:
		hint := s.KeyHint(keymap.OnlyDiffers, "list all")
		return screen.Faint.Textf("%d of %d stand out. %s", v.Len(), len(v.survey.Rows), hint)
	}
	return screen.Text{}
}

// describeProblems counts the problems, of which there must be some, and quotes the first.
func (v *View) describeProblems(s *screen.State) string {
	const format = "%s (%s lists all): %s"
	first := v.problems[0].Worded(v.wordings.Describer(s))
	return fmt.Sprintf(format, printable.Count(len(v.problems), "problem"), s.Keys.Key(keymap.Problems), first)
}

// Problems implements screen.Reporter.
func (v *View) Problems() (errors, notices []reconcile.Problem) {
	return v.survey.Errors, v.survey.Notices
}

// wordVisibleRows words the members that stand out. That takes too long to do for every row of a large fleet.
func (v *View) wordVisibleRows(s *screen.State, tableHeight int) {
	describe := v.wordings.Describer(s)
	from, to := v.Window(tableHeight - screen.HeadingHeight)
	for _, row := range v.rows[from:to] {
		row.Cells[standsOutColumn].Text = describe(v.releasesByID[row.ID].StandingOut())
	}
}

// drawEmpty explains why no release is listed.
func (v *View) drawEmpty(s *screen.State, width, height int) []string {
	switch {
	case v.FilterText != "":
		return s.NoMatch(width, height, v.FilterText)
	case v.survey.Loading:
		return s.Theme.Empty(width, height, "Reading releases…", "They appear as each cluster answers.")
	case len(v.survey.Rows) > 0:
		return s.Theme.Empty(width, height, "No release stands out.", s.KeyHint(keymap.OnlyDiffers, "list all"))
	case len(v.problems) > 0:
		return s.Theme.Empty(width, height, "No Helm releases could be found.", v.describeProblems(s))
	}
	return s.Theme.Empty(width, height, "No Helm releases.", "Those of bundles, helm and controllers such as Flux appear here.")
}

func (v *View) detailLines(s *screen.State, release *releases.Row) []screen.Text {
	describe := v.wordings.Describer(s)
	var lines []screen.Text
	for _, variant := range release.Variants[:min(len(release.Variants), maxVariantLines)] {
		lines = append(lines, variantLine(variant, describe(variant.Members)))
	}
	if more := len(release.Variants) - len(lines); more > 0 {
		lines = append(lines, screen.Faint.Textf("… and %d more. %s", more, s.KeyHint(keymap.Open, "list the clusters")))
	}
	if lacking := v.survey.Lacking(release); len(lacking) > 0 && !v.survey.Loading {
		lines = append(lines, screen.Faint.Text("- not installed: "+describe(lacking)))
	}
	return lines
}

// NamedSets implements screen.Namer. It names the members by what the detail says of them.
func (v *View) NamedSets(*screen.State) []screen.NamedSet {
	v.buildRows()
	var sets []screen.NamedSet
	if release := v.current(); release != nil {
		for _, variant := range slices.Backward(release.Variants) { // the few before the many
			sets = append(sets, screen.NamedSet{Title: describeState(variant.State), Names: variant.Members})
		}
		if lacking := v.survey.Lacking(release); len(lacking) > 0 {
			sets = append(sets, screen.NamedSet{Title: "not installed", Names: lacking})
		}
	}
	return append(sets, screen.MergedSets(v.problems)...)
}

// Perform implements screen.Screen.
func (v *View) Perform(s *screen.State, action keymap.Action) screen.Effect {
	v.buildRows()
	v.Move(action)
	switch {
	case action == keymap.Refresh:
		return screen.Effect{Cmd: v.StartLoading(s)}
	case action == keymap.OnlyDiffers:
		v.onlyStandingOut = !v.onlyStandingOut
	case action == keymap.Open && v.current() != nil:
		return screen.Effect{Open: v.newInstancePicker(v.ID())}
	}
	return screen.Effect{}
}

// newInstancePicker returns a screen with a row for each member that has a release. It follows the view's surveys.
func (v *View) newInstancePicker(rowID string) screen.Screen {
	latest := func() *releases.Row {
		v.buildRows()
		if release := v.releasesByID[rowID]; release != nil {
			return release
		}
		return &releases.Row{}
	}
	return &screen.Picker{
		Title:        "Release " + rowID,
		Headings:     instanceHeadings,
		EmptyMessage: "It is gone from every cluster.",
		Rows:         func(*screen.State) []screen.Row { return instanceRows(latest()) },
		OnPick: func(_ *screen.State, member string) screen.Effect {
			for _, instance := range latest().Instances {
				if instance.Member == member {
					return screen.Effect{Open: screen.NewPage("Release "+rowID+" on "+member, instanceLines(instance))}
				}
			}
			return screen.Effect{}
		},
	}
}
