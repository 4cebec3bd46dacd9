package kinds

import (
	"fmt"
	"slices"
	"strings"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/matrix"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/keymap"
	"fleetdeck/ui/internal/screen"
)

var answerPhrases = map[matrix.Answer]string{
	matrix.Served:        "served",
	matrix.Absent:        "absent",
	matrix.OtherVersion:  "only in other versions",
	matrix.Unknown:       "unknown",
	matrix.SchemaPending: "served, schema not read yet",
	matrix.SchemaUnknown: "served, schema unknown",
	matrix.OtherSchema:   "served with another schema",
}

func phraseOf(answer matrix.Answer) string {
	if answer > matrix.OtherSchema {
		return fmt.Sprintf("%s (%d)", answerPhrases[matrix.OtherSchema], answer.SchemaIndex())
	}
	return answerPhrases[answer]
}

// describeCell says whether and how the members of the column at the cursor serve its kind.
// If some members are out of sight or share a column, it also names all that lack the kind.
func describeCell(s *screen.State, g *grid) []screen.Text {
	row, c := g.current()
	shares := g.matrix.Shares(row, c.members)
	answer := shares[0].Answer
	verdict := phraseOf(answer)
	if len(shares) > 1 {
		verdict = "they differ"
	}
	title := screen.Strong.Textf("%s on %s: %s", row.Name, g.matrix.Describe(c.members), verdict)
	lines := []screen.Text{title}
	if answer.HasOtherSchema() && !c.isOthers {
		lines = append(lines, screen.Faint.Text(s.KeyHint(keymap.Open, "see the difference")))
	}
	if g.isSummary || len(g.columns.visible()) < len(g.columns.list) {
		lines = append(lines, describeExceptions(g.matrix, row, c)...)
	}
	lines = append(lines, describeNote(row)...)
	if len(shares) == 1 {
		lines = append(lines, describeCause(g.matrix, row, c)...)
		lines = append(lines, describeServing(g.matrix, row, c.members)...)
	}
	if c.isOthers || c.isShared() && !answer.HasOtherSchema() {
		lines = append(lines, screen.Faint.Text(s.KeyHint(keymap.Open, "open the column")))
	}
	return lines
}

// describeExceptions has a line for each answer but a plain "served", unless the title has just said the same.
func describeExceptions(answers *matrix.Matrix, row *matrix.Row, c *column) []screen.Text {
	var lines []screen.Text
	for _, share := range answers.Shares(row, answers.Members) {
		if share.Answer == matrix.Served || !c.isOthers && slices.Equal(share.Members, c.members) {
			continue
		}
		names := answers.Describe(share.Members)
		lines = append(lines, cellOf(share.Answer).Tone.Textf("%s on %s", phraseOf(share.Answer), names))
	}
	return lines
}

func describeNote(row *matrix.Row) []screen.Text {
	if row.HasBothScopes {
		return []screen.Text{screen.Warn.Text("It is namespaced on only some clusters. Compare schemas to see which.")}
	}
	if row.Note() == "" {
		return nil
	}
	labelled := func(label, value string) string {
		if value == "" {
			return ""
		}
		return label + " " + value
	}
	end := row.Lifecycle
	dates := printable.Join(", ", labelled("deprecated in", end.DeprecatedIn), labelled("removed in", end.RemovedIn))
	return []screen.Text{screen.Warn.Text(printable.Join("; ", dates, labelled("use", end.Replacement)))}
}

// describeCause says why the answer of a column is unknown. Where its members have several causes, it gives the first.
func describeCause(answers *matrix.Matrix, row *matrix.Row, c *column) []screen.Text {
	causeOf := func(member *fleet.Member) string {
		switch answers.Answer(row, member) {
		case matrix.Unknown:
			return member.Problem() + strings.Join(member.Catalog.Failures(), "; ")
		case matrix.SchemaUnknown:
			return answers.SchemaProblem(row, member)
		}
		return ""
	}
	cause := causeOf(c.members[0])
	if cause == "" {
		return nil
	}
	if slices.ContainsFunc(c.members, func(member *fleet.Member) bool { return causeOf(member) != cause }) {
		cause = c.members[0].Name + ": " + cause
	}
	return []screen.Text{screen.Warn.Text(cause)}
}

// describeServing gives the scope and the verbs of a kind, and the other versions that any of the members serves.
func describeServing(answers *matrix.Matrix, row *matrix.Row, members matrix.Cohort) []screen.Text {
	var lines []screen.Text
	if kind, served := members[0].Catalog.Kind(row.GroupVersionKind); served {
		scope := "cluster-scoped"
		if kind.Namespaced {
			scope = "namespaced"
		}
		lines = append(lines, screen.Plain.Textf("%s; %s", scope, strings.Join(kind.Verbs, " ")))
	}
	var versions []string
	holders := map[string]int{}
	for _, served := range answers.Catalogs(members) {
		for _, kind := range served.Catalog.Versions(row.GroupKind()) {
			if kind.Version != row.Version && holders[kind.Version] == 0 {
				versions = append(versions, kind.Version)
			}
			holders[kind.Version] += served.Holders
		}
	}
	for i, version := range versions {
		if holders[version] < len(members) {
			versions[i] += fmt.Sprintf(" (on %d)", holders[version])
		}
	}
	if len(versions) > 0 {
		lines = append(lines, screen.Plain.Text("other versions served: "+strings.Join(versions, ", ")))
	}
	return lines
}

// newSchemaPage shows how one of a kind's schemas differs from the commonest.
func newSchemaPage(answers *matrix.Matrix, row *matrix.Row, index int) screen.Screen {
	holders := answers.SchemaHolders(row)
	lines := []screen.Text{
		screen.Bad.Text("- on " + answers.Roster().Describe(holders[0])),
		screen.Good.Text("+ on " + answers.Roster().Describe(holders[index])),
		{},
	}
	lines = append(lines, screen.DiffLines(fields.Diff(row.Schemas[0].Differences(row.Schemas[index])))...)
	return &schemaPage{
		Page: screen.NewPage("Schemas of "+row.Name, lines),
		sets: []screen.NamedSet{
			{Title: "With the schema marked +", Names: holders[index]},
			{Title: "With the schema marked -", Names: holders[0]},
		},
	}
}

// schemaPage is the difference between two schemas, which can name the members that have each.
type schemaPage struct {
	*screen.Page
	sets []screen.NamedSet
}

// NamedSets implements screen.Namer.
func (p *schemaPage) NamedSets(*screen.State) []screen.NamedSet { return p.sets }
