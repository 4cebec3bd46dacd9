package fields

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
	"go.yaml.in/yaml/v3"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"fleetdeck/internal/base/printable"
)

// TakenFrom starts the comment that names the manager who would lose a field.
const TakenFrom = "taken from "

// Diff shows the fields of one object that differ, as nested YAML.
func Diff(differing []Shown) []Line {
	paths := make([]string, len(differing))
	for i, field := range differing {
		paths[i] = field.Path
	}
	var lines []Line
	for i, place := range Outline(paths) {
		lines = append(lines, place.Parents...)
		lines = append(lines, place.Lines(differing[i])...)
	}
	return lines
}

// Place is where one field stands in a nested diff.
type Place struct {
	// Parents are the lines of the mappings that open before the field. A chain with one way through it is one line.
	Parents []Line

	path, indent, key string
}

// Lines shows the two values of the field at a place, or a line diff of them if both have several lines.
func (p Place) Lines(field Shown) []Line {
	from := Decode(field.From)
	to := Decode(field.To)
	fromText, _ := from.(string)
	toText, _ := to.(string)
	var lines []Line
	switch {
	case isBlock(fromText) && isBlock(toText):
		lines = []Line{{Mark: ' ', Text: p.key + ": |"}}
		lines = append(lines, indented(indentStep, TextDiff(fromText, toText, contextLines))...)
	case isListOfMappings(from) && isListOfMappings(to):
		lines = append([]Line{{Mark: ' ', Text: p.key + ":"}}, compareItems(from, to)...)
	default:
		lines = p.compareAsYAML(from, to)
	}
	lines = indented(p.indent, lines)
	for i := range lines {
		lines[i].Path = p.path
	}
	if field.Owner != "" && len(lines) > 0 {
		lines[0].Comment = printable.Line(TakenFrom + field.Owner)
	}
	return lines
}

func (p Place) compareAsYAML(from, to any) []Line {
	before := entryText(p.key, from)
	after := entryText(p.key, to)
	if strings.Count(before, "\n") > 1 && strings.Count(after, "\n") > 1 {
		return withKeyLine(p.key, TextDiff(before, after, contextLines))
	}
	return pickWords(slices.Concat(Marked('-', before), Marked('+', after)))
}

func isListOfMappings(value any) bool {
	list, _ := value.([]any)
	return len(list) > 0 && !slices.ContainsFunc(list, func(item any) bool {
		_, isMapping := item.(map[string]any)
		return !isMapping
	})
}

// compareItems shows whole the items that come and go. A line diff would pair the lines of unrelated items, such as RBAC rules.
func compareItems(from, to any) []Line {
	before := itemTexts(from)
	after := itemTexts(to)
	var lines []Line
	end := 0
	addUnchanged := func(count int) {
		if count > 0 {
			lines = append(lines, Line{Mark: ' ', Text: elision + " " + printable.Count(count, "unchanged item")})
		}
	}
	for _, edit := range lcs.DiffLines(before, after) {
		addUnchanged(edit.Start - end)
		lines = append(lines, Marked('-', strings.Join(before[edit.Start:edit.End], ""))...)
		lines = append(lines, Marked('+', strings.Join(after[edit.ReplStart:edit.ReplEnd], ""))...)
		end = edit.End
	}
	addUnchanged(len(before) - end)
	return pickWords(lines)
}

// itemTexts writes each item of a list as YAML, with its dash.
func itemTexts(list any) []string {
	items, _ := list.([]any)
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = strings.TrimPrefix(entryText("", []any{item}), ":\n")
	}
	return texts
}

// withKeyLine puts the key back before a diff whose context does not reach up to it.
func withKeyLine(key string, lines []Line) []Line {
	if strings.HasPrefix(lines[0].Text, key+":") {
		return lines
	}
	return append([]Line{{Mark: ' ', Text: key + ":"}, {Mark: ' ', Text: elision}}, lines...)
}

// Decode returns the value of one side of a Shown, or nil if that side is missing.
func Decode(value json.RawMessage) any {
	var decoded any
	_ = utiljson.Unmarshal(value, &decoded) // only a missing side is no JSON
	return decoded
}

// isBlock reports whether a text has several lines, and not only blanks around one.
func isBlock(text string) bool { return strings.Contains(strings.TrimSpace(text), "\n") }

// isInvisible reports whether the eye could miss a character, such as a line break or a space without width.
func isInvisible(character rune) bool { return !strconv.IsPrint(character) }

// entryText writes a key with its value. It is empty for a missing value.
func entryText(key string, value any) string {
	text, isText := value.(string)
	switch {
	case value == nil:
		return ""
	case isText && isBlock(text):
		header := key + ": |-\n"
		if strings.HasSuffix(text, "\n") {
			header = key + ": |\n"
		}
		return header + indentStep + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+indentStep) + "\n"
	case isText && strings.ContainsFunc(text, isInvisible):
		return key + ": " + strconv.Quote(text) + "\n"
	}
	const standIn = "k"
	return key + strings.TrimPrefix(Unfolded(map[string]any{standIn: value}), standIn)
}

// Unfolded writes an object as YAML in which no long line is folded, so that the screen alone decides where it breaks.
func Unfolded(object map[string]any) string {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(len(indentStep))
	encoder.CompactSeqIndent()
	_ = encoder.Encode(object) // what was decoded from JSON can be encoded
	return text.String()
}

// indented puts an indent before the text of each line, in place.
func indented(indent string, lines []Line) []Line {
	for i := range lines {
		lines[i].Text = indent + lines[i].Text
		for k, picked := range lines[i].Picked {
			lines[i].Picked[k] = Range{Start: picked.Start + len(indent), End: picked.End + len(indent)}
		}
	}
	return lines
}
