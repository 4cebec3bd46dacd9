package pods

import (
	"fmt"
	"slices"

	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
	"fleetdeck/ui/internal/screen"
)

const (
	maxDetailHeight = 10
	// maxProblemLines leaves room for the warnings.
	maxProblemLines = 2
)

// overview words what a snapshot says of the workload as a whole.
type overview struct {
	*inspect.Pods
	state    *screen.State
	describe report.Describer
}

func (o overview) unhealthyMembers() []string {
	var names []string
	for _, onMember := range o.Members {
		if onMember.IsUnhealthy(o.state.Now) {
			names = append(names, onMember.Member)
		}
	}
	return names
}

// title names the workload, and the members that are selected, or else those on which it is unhealthy.
func (o overview) title(workload inspect.Ref, selected []string) screen.Text {
	unhealthy := o.unhealthyMembers()
	total := printable.Count(len(o.Members), "cluster")
	var state, selection screen.Text
	switch {
	case len(unhealthy) == 0:
		state = screen.Plain.Textf("  %s on %s", printable.Count(len(o.Pods.Pods), "pod"), total)
	case len(selected) == 0:
		state = screen.Bad.Textf("  unhealthy on %d of %s: %s", len(unhealthy), total, o.describe(unhealthy))
	default:
		state = screen.Bad.Textf("  unhealthy on %d of %d", len(unhealthy), len(o.Members))
	}
	if len(selected) > 0 {
		selection = screen.Strong.Text("  " + screen.SelectedMark + " " + o.describe(selected))
	}
	return screen.Join(screen.Accent.Text(workload.String()), state, selection)
}

func (o overview) sharedProblems() []report.SharedProblem {
	return report.ShareProblems(report.InspectedProblems(o.Problems))
}

// gaps says which members the screen knows too little of.
func (o overview) gaps() []screen.Text {
	var lines []screen.Text
	if len(o.Awaited) > 0 {
		lines = append(lines, screen.Warn.Text("waiting for "+o.describe(o.Awaited)))
	}
	for _, problem := range o.sharedProblems() {
		lines = append(lines, screen.Bad.Text(problem.Worded(o.describe).String()))
	}
	return lines
}

// detailLines describe the row at the cursor, and then have one line for each of the first gaps and warnings.
func (o overview) detailLines(current entry, width int) []screen.Text {
	var lines []screen.Text
	if current.onMember != nil {
		lines = append(lines, screen.Strong.Text(current.describe(o.state.Now)))
	}
	listKey := o.state.Keys.Key(keymap.Warnings)
	gaps := o.gaps()
	if len(gaps) > maxProblemLines {
		more := screen.Bad.Textf("%d more errors; %s lists them", len(gaps)-maxProblemLines+1, listKey)
		gaps = append(gaps[:maxProblemLines-1], more)
	}
	for _, gap := range gaps {
		lines = append(lines, cutToOneLine(gap, width))
	}
	if len(o.Warnings) == 0 {
		return append(lines, screen.Faint.Text(o.whyNoWarnings()))
	}
	lines = append(lines, screen.Faint.Textf("%s; %s shows all in full", printable.Count(len(o.Warnings), "warning"), listKey))
	for _, warning := range o.Warnings[:min(len(o.Warnings), maxDetailHeight)] {
		line := fmt.Sprintf("%dx %s on %s: %s", warning.Count, warning.Reason, o.describe(warning.Members), warning.Message)
		lines = append(lines, cutToOneLine(screen.Warn.Text(line), width))
	}
	return lines
}

func (o overview) whyNoWarnings() string {
	if o.Loading || len(o.Problems) > 0 {
		return "No warning events in what has been read."
	}
	return "No warning events."
}

func cutToOneLine(text screen.Text, width int) screen.Text {
	const margins = 2
	return text.Tone.Text(screen.Fit(printable.Line(text.Text), width-margins))
}

// warningLines give every gap and every warning in full.
func (o overview) warningLines() []screen.Text {
	lines := o.gaps()
	if len(o.Warnings) == 0 {
		return append(lines, screen.Faint.Text(o.whyNoWarnings()))
	}
	for _, warning := range o.Warnings {
		lines = append(lines, screen.Warn.Textf("%s  %s, last %s ago, %s on %s",
			warning.Reason, printable.Count(warning.Count, "time"), printable.Age(o.state.Now.Sub(warning.LastSeen)),
			printable.Count(warning.Objects, warning.Kind), o.describe(warning.Members)))
		lines = append(lines, screen.Plain.Lines(warning.Message)...)
		lines = append(lines, screen.Text{})
	}
	return lines
}

func (o overview) namedSets(selected []string) []screen.NamedSet {
	sets := []screen.NamedSet{
		{Title: "selected", Names: selected},
		{Title: "unhealthy", Names: o.unhealthyMembers()},
		{Title: "yet to answer", Names: o.Awaited},
		{Title: "without the workload", Names: o.Missing},
	}
	sets = slices.DeleteFunc(sets, func(set screen.NamedSet) bool { return len(set.Names) == 0 })
	for _, warning := range o.Warnings {
		sets = append(sets, screen.NamedSet{Title: warning.Reason + ": " + warning.Message, Names: warning.Members})
	}
	return append(sets, screen.MergedSets(o.sharedProblems())...)
}
