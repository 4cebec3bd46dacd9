package ui

import (
	"io"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/browse"
	"fleetdeck/ui/internal/clusters"
	"fleetdeck/ui/internal/deprecations"
	"fleetdeck/ui/internal/logview"
	"fleetdeck/ui/internal/screen"
)

const quitWarning = "A run is under way. Quit once more to cancel it and leave."

// dispatcher carries out the actions that mean the same on every screen, and passes the rest to the top screen.
type dispatcher struct {
	state      *screen.State
	backend    *backend
	navigation *navigation
	status     *statusLine
	// clusters is the view in which the palette shows a member.
	clusters *clusters.View
	// deprecations is kept while it is closed, with the version that the operator chose.
	deprecations *deprecations.View
	// terminal receives the escape code that sets the clipboard.
	terminal io.Writer
}

// perform carries out an action. Every action clears the message on the status line.
func (d *dispatcher) perform(action keymap.Action) screen.Effect {
	wasWarned := d.status.message == quitWarning
	d.status.message = ""
	if index, found := d.navigation.tabFor(action); found {
		return d.navigation.switchTo(index)
	}
	switch action {
	case keymap.NextView:
		return d.navigation.switchBy(1)
	case keymap.LastView:
		return d.navigation.switchBy(-1)
	case keymap.Back:
		return d.goBack()
	case keymap.Filter:
		return d.askForFilter()
	case keymap.Palette:
		return d.openPalette()
	case keymap.Copy:
		return d.copyToClipboard()
	case keymap.Names:
		return d.openNames()
	case keymap.PodLog:
		return d.openLog()
	case keymap.Suspend:
		return d.suspend()
	case keymap.Help:
		return d.openHelp()
	case keymap.Problems:
		return d.openProblems()
	case keymap.GoRun:
		return d.openRun()
	case keymap.GoDeprecations:
		return screen.Effect{Open: d.deprecations}
	case keymap.Refresh:
		return d.refresh()
	case keymap.Quit:
		return d.quit(wasWarned)
	}
	return d.passToScreen(action)
}

func (d *dispatcher) passToScreen(action keymap.Action) screen.Effect {
	return d.navigation.top().Perform(d.state, action)
}

// goBack clears the filter, or else closes the top screen, or else lets the view clear its selection.
func (d *dispatcher) goBack() screen.Effect {
	filter := d.navigation.top().Filter()
	switch {
	case *filter != "":
		*filter = ""
		return screen.Effect{}
	case d.navigation.canGoBack():
		return screen.Effect{Close: true}
	}
	return d.passToScreen(keymap.Back)
}

// askForFilter lets the operator edit the filter of the top screen. The screen gets the action once the filter is accepted.
func (d *dispatcher) askForFilter() screen.Effect {
	filter := d.navigation.top().Filter()
	return screen.Effect{Ask: &screen.Question{
		Prompt:      "/",
		InitialText: *filter,
		OnChange:    func(text string) { *filter = text },
		OnAnswer:    func(*screen.State, string) screen.Effect { return d.passToScreen(keymap.Filter) },
	}}
}

// copyToClipboard sets the clipboard through the terminal (OSC 52), which also works over SSH.
func (d *dispatcher) copyToClipboard() screen.Effect {
	copier, ok := d.navigation.top().(screen.Copier)
	if !ok || copier.Copy() == "" {
		return screen.Effect{Message: "There is nothing to copy here."}
	}
	text := strings.Join(printable.Lines(copier.Copy()), "\n")
	lineCount := strings.Count(text, "\n") + 1
	return screen.Effect{
		Message: "Sent " + printable.Count(lineCount, "line") + " to the terminal's clipboard.",
		Cmd: func() tea.Msg {
			_, _ = io.WriteString(d.terminal, ansi.SetSystemClipboard(text)) // a terminal that is gone ends the program anyway
			return nil
		},
	}
}

func (d *dispatcher) openNames() screen.Effect {
	var sets []screen.NamedSet
	if namer, ok := d.navigation.top().(screen.Namer); ok {
		sets = namer.NamedSets(d.state)
	}
	if len(sets) == 0 {
		return screen.Effect{Message: "There are no clusters to name here."}
	}
	return screen.Effect{Open: screen.NewNamesPage(sets)}
}

// openLog opens the log of the object that is being browsed. Other screens answer the action themselves.
func (d *dispatcher) openLog() screen.Effect {
	opener, ok := d.navigation.top().(browse.LogOpener)
	if !ok {
		return d.passToScreen(keymap.PodLog)
	}
	source, hasLogs := opener.LogSource()
	if !hasLogs {
		return screen.Effect{Message: "Only pods and workloads have logs."}
	}
	return screen.Effect{Open: logview.New(d.backend.options.Fleet, source)}
}

func (d *dispatcher) suspend() screen.Effect {
	if d.state.Running() { // its locks would expire
		return screen.Effect{Message: "A run is under way, and cannot be suspended."}
	}
	return screen.Effect{Cmd: tea.Suspend}
}

func (d *dispatcher) openHelp() screen.Effect {
	const keysWidth = 16
	scope := d.navigation.top().Scope()
	var lines []screen.Text
	for _, binding := range d.state.Keys.In(scope) {
		keys := screen.Fit(strings.Join(binding.Keys, " "), keysWidth)
		lines = append(lines, screen.Plain.Text(keys+binding.Help))
	}
	return screen.Effect{Open: screen.NewPage("Keys in "+scope.String(), lines)}
}

func (d *dispatcher) openProblems() screen.Effect {
	found := d.status.problems()
	if reporter := d.navigation.reporter(); reporter != nil {
		errors, notices := reporter.Problems()
		errors = slices.DeleteFunc(slices.Clone(errors), d.isOfMemberThatIsDown) // those are listed already
		found.errors = slices.Concat(report.ShareProblems(errors), found.errors)
		found.notices = slices.Concat(report.ShareProblems(notices), found.notices)
	}
	return screen.Effect{Open: found.page(d.state)}
}

func (d *dispatcher) isOfMemberThatIsDown(problem reconcile.Problem) bool {
	member := d.state.Fleet.Member(problem.Member)
	return member != nil && member.State != fleet.Ready && member.State != fleet.Connecting
}

func (d *dispatcher) openRun() screen.Effect {
	if d.state.Run == nil {
		return screen.Effect{Message: "Nothing has been approved yet."}
	}
	isAlreadyOpen := d.navigation.top().Scope() == keymap.Run
	return screen.Effect{Close: isAlreadyOpen, Open: d.backend.newRunScreen()}
}

func (d *dispatcher) refresh() screen.Effect {
	reloadScreen := d.passToScreen(keymap.Refresh).Cmd
	return screen.Effect{Message: "Reading files and clusters again.", Cmd: tea.Batch(d.backend.refresh, reloadScreen)}
}

// quit ends the dashboard. During a run it first warns, and quits only if that is the next action too.
func (d *dispatcher) quit(wasWarned bool) screen.Effect {
	if d.state.Running() && !wasWarned {
		return screen.Effect{Message: quitWarning}
	}
	return screen.Effect{Cmd: tea.Quit}
}

func (d *dispatcher) openPalette() screen.Effect {
	entries := slices.Concat(d.actionEntries(), d.memberEntries())
	p := newPalette(entries, inspect.ServedKinds(d.state.Fleet.Members), d.navigation.closeTop)
	return screen.Effect{Open: p, Ask: p.question()}
}

// actionEntries returns an entry of the palette for each action of the top screen that may be offered there.
func (d *dispatcher) actionEntries() []paletteEntry {
	var entries []paletteEntry
	for _, binding := range d.state.Keys.In(d.navigation.top().Scope()) {
		if isOfferedInPalette(binding) {
			entries = append(entries, paletteEntry{
				group:  "action",
				name:   string(binding.Action),
				hint:   binding.Help + " (" + strings.Join(binding.Keys, " ") + ")",
				onPick: func() screen.Effect { return d.perform(binding.Action) },
			})
		}
	}
	return entries
}

// memberEntries returns an entry of the palette for each member, which shows it in the Clusters view.
func (d *dispatcher) memberEntries() []paletteEntry {
	var entries []paletteEntry
	for _, member := range d.state.Fleet.Members {
		entries = append(entries, paletteEntry{
			group: "cluster",
			name:  member.Name,
			hint:  string(member.State),
			onPick: func() screen.Effect {
				effect := d.perform(keymap.GoClusters)
				d.clusters.ShowMember(d.state, member.Name)
				return effect
			},
		})
	}
	return entries
}
