package changes

import (
	"fmt"
	"slices"
	"strings"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/app/review"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

// description is the text about a line of the list: a preface, and below it a diff.
type description struct {
	preface []screen.Text
	diff    []fields.Line
}

func (d description) lines() []screen.Text {
	return append(slices.Clip(d.preface), screen.DiffLines(d.diff)...)
}

// newWording returns a Wording that caches its description of each set of members, since many groups have the same set.
func newWording(s *screen.State) review.Wording {
	return review.Wording(new(screen.Wordings).Describer(s))
}

// describeGroup returns the heading, the variants, the members, the notes and the diff of a group.
func describeGroup(s *screen.State, wording review.Wording, group *review.Group) description {
	preface := []screen.Text{screen.Accent.Text(group.Heading())}
	if variants := wording.Variants(group); variants != "" {
		preface = append(preface, screen.Warn.Text(variants))
	}
	if odd := wording.OddValues(group); odd != "" {
		preface = append(preface, screen.Warn.Text(odd))
	}
	if members := wording.Members(group); members != "" {
		preface = append(preface, screen.Plain.Text(members))
	}
	preface = append(preface, screen.Faint.Texts(wording.Legend(group))...)
	preface = append(preface, screen.Warn.Texts(wording.Notes(group))...)
	if group.IsHandEdit {
		preface = append(preface, screen.Plain.Text(removalHint(s)))
	}
	diff := wording.Diff(group)
	if len(diff) > 0 && diff[0].Mark != 0 {
		preface = append(preface, screen.Text{})
	}
	return description{preface: preface, diff: diff}
}

// describeBundle gives a line to each of a bundle's groups, the riskiest first.
func describeBundle(s *screen.State, bundle entry, maxLines int) description {
	wording := newWording(s)
	pending := slices.DeleteFunc(slices.Clone(bundle.groups), func(group *review.Group) bool { return group.IsHandEdit })
	heading := "Bundle " + bundle.bundle
	if len(pending) > 0 {
		heading += ": " + report.Total(review.Changes(pending))
	}
	preface := []screen.Text{screen.Accent.Text(heading), screen.Faint.Text(s.KeyHint(keymap.Fold, "fold or unfold it")), {}}
	groups := review.ByRisk(bundle.groups)
	for _, group := range groups[:min(len(groups), maxLines)] {
		text := printable.Join("  ", group.Mark()+" "+group.String(), group.Size(),
			wording.Variants(group), wording.OddValues(group))
		preface = append(preface, screen.ActionTone(group.Action).Text(text))
	}
	if len(groups) > maxLines {
		preface = append(preface, screen.Faint.Textf("and %d more", len(groups)-maxLines))
	}
	return description{preface: preface}
}

// describeLabels shows each different diff among some groups once, above the objects that have it. The rarest is first.
func describeLabels(s *screen.State, groups []*review.Group) description {
	wording := newWording(s)
	type sharedDiff struct {
		lines, objects []fields.Line
	}
	var diffs []*sharedDiff
	byText := map[string]*sharedDiff{}
	for _, group := range groups {
		lines := []fields.Line{{Text: printable.Line("On " + wording(group.Members) + ":")}}
		for _, legend := range wording.Legend(group) {
			lines = append(lines, fields.Line{Text: legend})
		}
		lines = append(lines, wording.Diff(group)...)
		var text strings.Builder
		for _, line := range lines {
			text.WriteString(line.String() + "\n")
		}
		if byText[text.String()] == nil {
			byText[text.String()] = &sharedDiff{lines: lines}
			diffs = append(diffs, byText[text.String()])
		}
		shared := byText[text.String()]
		shared.objects = append(shared.objects, fields.Line{Mark: ' ', Text: printable.Line("in " + group.String())})
	}
	slices.SortStableFunc(diffs, func(a, b *sharedDiff) int { return len(a.objects) - len(b.objects) })
	heading := fmt.Sprintf("%s change only labels or annotations, in %s",
		printable.Count(len(groups), "object"), printable.Count(len(diffs), "way"))
	described := description{preface: []screen.Text{screen.Accent.Text(heading)}}
	for _, shared := range diffs {
		described.diff = append(described.diff, shared.lines...)
		described.diff = append(described.diff, shared.objects...)
	}
	return described
}

// namedSets returns the members of each variant of a group, the rarest first.
func namedSets(group *review.Group) []screen.NamedSet {
	variants := group.MainVariants()
	if len(variants) == 1 {
		return []screen.NamedSet{{Title: group.String(), Names: group.Members}}
	}
	var sets []screen.NamedSet
	for i, variant := range slices.Backward(variants) {
		sets = append(sets, screen.NamedSet{Title: fmt.Sprintf("%s, variant %d", group.Ref, i+1), Names: variant})
	}
	return sets
}

// removalHint says how to turn a hand edit into a removal.
func removalHint(s *screen.State) string {
	return "This is not pending. " + s.KeyHint(keymap.Drop, "turn it into a removal")
}

// describeErrors lists at most maxErrors of the errors of a plan.
func describeErrors(plan *reconcile.Plan, maxErrors int) []screen.Text {
	heading := describeSync(plan) + " What could not be planned shows here once this is mended:"
	lines := []screen.Text{{}, screen.Strong.Text(heading), {}}
	for _, problem := range plan.Errors[:min(len(plan.Errors), maxErrors)] {
		lines = append(lines, screen.Bad.Lines(problem.String())...)
	}
	return lines
}

// describeProblems gives a line to each message, with all the members that have it. Where there are notices, it words
// only the first few errors, so that many members that are down leave room for those.
func describeProblems(s *screen.State, errors, notices []reconcile.Problem) []screen.Text {
	const maxErrorsBeforeNotices = 2
	shared := report.ShareAllProblems(errors)
	if len(notices) > 0 && len(shared) > maxErrorsBeforeNotices {
		others := report.SharedProblem{Message: "could not be planned either"}
		for _, problem := range shared[maxErrorsBeforeNotices-1:] {
			others.Members = distinct.Append(others.Members, problem.Members...)
		}
		shared = append(shared[:maxErrorsBeforeNotices-1], others)
	}
	var lines []screen.Text
	for _, problem := range slices.Concat(shared, report.ShareAllProblems(notices)) {
		lines = append(lines, screen.Warn.Lines(problem.Worded(s.Roster().Describe).String())...)
	}
	return lines
}

// describeSync says how many members are in sync.
func describeSync(plan *reconcile.Plan) string {
	return fmt.Sprintf("%d of %s in sync.", report.CountInSync(plan), printable.Count(len(plan.Members), "cluster"))
}

// describePlanning names the members that a plan still waits for. It is empty if there are none.
func describePlanning(s *screen.State, plan *reconcile.Plan) string {
	var names []string
	for name, standing := range plan.Members {
		if standing.Planning {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	slices.Sort(names)
	return "Waiting for " + s.Roster().Describe(names) + "."
}

// describeConnecting names the members that have neither answered nor failed. It is empty if there are none.
// An undo, a restart or a scale shows no plan until it is complete, and such members are what usually delays it.
func describeConnecting(s *screen.State) string {
	var names []string
	for _, member := range s.Fleet.Members {
		if member.State == fleet.Connecting {
			names = append(names, member.Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "Still connecting: " + s.Roster().Describe(names) + "."
}
