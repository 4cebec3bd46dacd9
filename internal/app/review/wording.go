package review

import (
	"fmt"
	"slices"
	"strings"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/base/roster"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile"
)

const (
	maxVariantsNamed = 6
	maxValuesNamed   = 4
)

// Wording puts groups into words. It is a way to word a set of members, such as a roster's Describe.
type Wording func(members []string) string

// Preface gives what stands between a group's heading and its diff: its variants, members, variables and notes.
func (w Wording) Preface(g *Group) []string {
	lines := slices.Concat([]string{w.Variants(g), w.OddValues(g), w.Members(g)}, w.Legend(g), w.Notes(g))
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" })
}

// Members words a group's members. It is empty if that would only repeat the heading or the variants.
func (w Wording) Members(g *Group) string {
	if len(g.Members) <= roster.MaxListed && len(g.MainVariants()) > 1 {
		return ""
	}
	if members := w(g.Members); members != fmt.Sprintf("all %d", len(g.Members)) {
		return printable.Line(members)
	}
	return ""
}

// Variants names the members of each variant, the rarest first. It is empty for a group with only one.
func (w Wording) Variants(g *Group) string {
	variants := g.content.variants
	if len(variants) == 1 {
		return ""
	}
	count := printable.Count(len(variants), "variant")
	if slices.ContainsFunc(variants, func(other Variant) bool { return other.hiddenID != variants[0].hiddenID }) {
		count += ", whose hidden values differ"
	}
	main := g.MainVariants()
	switch {
	case len(main) == 1:
		return count + ": nearly every cluster has values of its own, and all else is the same"
	case len(main) < len(variants):
		return fmt.Sprintf("%s; %d apart from each cluster's own values: %s", count, len(main), w.rarestFirst(main))
	}
	return count + ": " + w.rarestFirst(main)
}

// rarestFirst words sets of members that together are a group's. It takes them largest first.
func (w Wording) rarestFirst(parts [][]string) string {
	var worded []string
	for _, members := range slices.Backward(parts[1:]) {
		if len(worded) < maxVariantsNamed-1 {
			worded = append(worded, w(members))
		}
	}
	namesAll := len(parts) <= maxVariantsNamed
	if !namesAll {
		worded = append(worded, fmt.Sprintf("%d more", len(parts)-maxVariantsNamed))
	}
	return printable.Line(strings.Join(append(worded, w.part(parts[0], namesAll)), " | "))
}

// OddValues names the few members on which a variable of a group's diff stands for another value than on most.
func (w Wording) OddValues(g *Group) string {
	var texts []string
	for _, variable := range g.variables() {
		for _, value := range slices.Backward(variable.odd()) {
			texts = append(texts, reference(variable.name)+" is "+value.text+" on "+w(value.members))
		}
	}
	if len(texts) > maxValuesNamed {
		texts = append(texts[:maxValuesNamed], fmt.Sprintf("%d more", len(texts)-maxValuesNamed))
	}
	return printable.Line(strings.Join(texts, "; "))
}

// part words some of a group's members. isRest says that all the others have just been named.
func (w Wording) part(members []string, isRest bool) string {
	if isRest && len(members) > roster.MaxListed {
		return fmt.Sprintf("the other %d", len(members))
	}
	return w(members)
}

// Legend says what each variable in a group's diff stands for.
func (w Wording) Legend(g *Group) []string {
	var lines []string
	for _, variable := range g.variables() {
		name := variable.name
		if name == fleet.NameVariable {
			lines = append(lines, reference(name)+" is each cluster's own name")
			continue
		}
		var texts []string
		for _, value := range variable.values {
			if len(g.Members) <= roster.MaxListed {
				value.text += " (" + w(value.members) + ")"
			} else if len(value.members) > 1 {
				value.text += fmt.Sprintf(" (%d)", len(value.members))
			}
			texts = append(texts, value.text)
		}
		examples := printable.FirstFew(texts, maxValuesNamed)
		lines = append(lines, printable.Line(reference(name)+" is each cluster's own: "+examples))
	}
	return lines
}

// Notes gives a group's reasons, what it takes along, and the server's warnings. One that is not for all members says for which.
func (w Wording) Notes(g *Group) []string {
	var takes []reconcile.Ref
	var warnings memberNotes
	for _, change := range g.Changes {
		takes = distinct.Append(takes, change.Takes...)
		if change.APIVersion != g.APIVersion {
			warnings.add("as "+change.APIVersion, change.Members)
		}
		for _, warning := range change.Warnings {
			warnings.add("warning: "+printable.Line(warning), change.Members)
		}
	}
	return slices.Concat(w.reasons(g), report.Takes(takes), w.noteLines(g, warnings))
}

func (w Wording) reasons(g *Group) []string {
	var reasons memberNotes
	if g.Action == reconcile.Blocked {
		for _, variant := range g.Variants() {
			reasons.add(variant.Reason, variant.Members)
		}
		return w.noteLines(g, reasons)
	}
	for _, change := range g.Changes {
		// The reason of a larger change names the members of a note itself, and that of a delete sums up what it takes.
		if len(change.Members) > roster.MaxListed || len(change.Takes) > 0 {
			reasons.add(change.Reason, change.Members)
			continue
		}
		for _, member := range change.Members {
			reasons.add(change.Only(member).Reason, []string{member})
		}
	}
	return w.noteLines(g, reasons)
}

// memberNotes collects texts in order, each with the members that it is about.
type memberNotes struct {
	texts   []string
	members map[string][]string
}

func (n *memberNotes) add(text string, members []string) {
	if text == "" {
		return
	}
	if n.members == nil {
		n.members = map[string][]string{}
	}
	if n.members[text] == nil {
		n.texts = append(n.texts, text)
	}
	n.members[text] = append(n.members[text], members...)
}

// noteLines puts the rarest first.
func (w Wording) noteLines(g *Group, notes memberNotes) []string {
	slices.SortStableFunc(notes.texts, func(a, b string) int { return len(notes.members[a]) - len(notes.members[b]) })
	var lines []string
	for _, text := range notes.texts {
		if members := notes.members[text]; len(members) < len(g.Members) {
			slices.Sort(members)
			text = "on " + printable.Line(w(members)) + ": " + text
		}
		lines = append(lines, printable.Lines(text)...)
	}
	return lines
}

// Diff returns the lines of a group's diff: what few members have, then what most have, then what all have.
// That of a CRD opens with an overview. The lines must not be changed.
func (w Wording) Diff(g *Group) []fields.Line {
	lines := w.schemaOverview(g)
	sections := g.content.sections()
	for _, part := range sections {
		if len(sections) > 1 || part.members != nil || len(lines) > 0 {
			lines = append(lines, fields.Line{Text: printable.Line(w.sectionHeading(g, part))})
		}
		lines = w.appendSection(lines, part, g.content.variants)
	}
	if g.IsHandEdit {
		return asTheyAre(lines)
	}
	return lines
}

func (w Wording) sectionHeading(g *Group, part section) string {
	isAgainstManifest := func(other section) bool { return other.kind == againstManifest }
	where := w.whereIs(g, part)
	switch {
	case part.kind == againstManifest:
		return "Unlike the manifest, on " + where + ":"
	case part.kind == wholeManifest && slices.ContainsFunc(g.content.sections(), isAgainstManifest):
		creating := slices.IndexFunc(g.content.variants, func(variant Variant) bool { return len(variant.Manifest) > 0 })
		return "The manifest, as it is on " + w(g.content.variants[creating].Members) + ":"
	case part.isScattered && part.members == nil:
		return "Each cluster's own values:"
	case part.kind == withAlternatives && part.members == nil:
		return "Differs between clusters:"
	case len(g.content.sections()) == 1 && part.members == nil:
		return "In full:"
	}
	return "On " + where + ":"
}

// whereIs words the members that have a section.
func (w Wording) whereIs(g *Group, part section) string {
	switch {
	case part.members != nil:
		return w(part.members)
	case len(g.Members) == 1:
		return w(g.Members)
	case len(g.Members) == 2:
		return "both clusters"
	}
	return fmt.Sprintf("all %d clusters", len(g.Members))
}

func (w Wording) appendSection(lines []fields.Line, part section, variants []Variant) []fields.Line {
	offset := len(lines)
	lines = append(lines, part.lines...)
	// Many lines have the same members, which take a while to word.
	worded := map[string]string{}
	for number, only := range part.restrictions {
		key := fmt.Sprint(only)
		if worded[key] == "" {
			worded[key] = printable.Line(w.part(membersOf(pick(variants, only.numbers)), only.isRest))
		}
		line := &lines[offset+number]
		line.Comment = printable.Join(", ", worded[key], line.Comment)
	}
	return lines
}

// asTheyAre turns the removal of some fields into those fields.
func asTheyAre(removal []fields.Line) []fields.Line {
	var lines []fields.Line
	for _, line := range removal {
		if line.Mark == '+' {
			continue
		}
		if line.Mark == '-' {
			line.Mark = ' '
			line.Picked = nil
			line.Comment, _, _ = strings.Cut(line.Comment, fields.TakenFrom)
			line.Comment = strings.TrimSuffix(line.Comment, ", ")
		}
		lines = append(lines, line)
	}
	return lines
}

// The marks and the headings of the overview of a CRD.
var (
	effectMarks = map[schemaEffect]byte{
		versionGoes: '-', fieldGoes: '-', fieldNarrows: '!', versionComes: '+', fieldComes: '+',
	}
	effectHeadings = map[schemaEffect]string{
		versionGoes:  "Warning: versions go. What still uses them will fail:",
		fieldGoes:    "Warning: fields go. Objects lose what they hold in them:",
		fieldNarrows: "Objects that were valid may no longer be:",
		versionComes: "New versions:",
		fieldComes:   "New fields:",
	}
)

func (w Wording) schemaOverview(g *Group) []fields.Line {
	var lines []fields.Line
	changes := g.schemaChanges()
	for i, change := range changes {
		if i == 0 || change.effect != changes[i-1].effect {
			lines = append(lines, fields.Line{Text: effectHeadings[change.effect]})
		}
		line := fields.Line{Mark: effectMarks[change.effect], Text: printable.Line(change.text)}
		if change.members != nil {
			line.Comment = printable.Line(w(change.members))
		}
		lines = append(lines, line)
	}
	return lines
}

// OneLine gives a group without its diff: its heading, its size, its variants and, unless it is plain, its reasons.
func (w Wording) OneLine(g *Group) string {
	parts := []string{g.Mark() + " " + g.Heading(), g.Size(), w.Variants(g), w.OddValues(g)}
	takesAlong := slices.ContainsFunc(g.Changes, func(change *reconcile.Change) bool { return len(change.Takes) > 0 })
	if takesAlong || g.Action != reconcile.Create && g.Action != reconcile.Update {
		parts = append(parts, printable.FirstFew(w.reasons(g), maxValuesNamed))
	}
	return printable.Line(printable.Join(" · ", parts...))
}
