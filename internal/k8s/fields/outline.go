package fields

import (
	"strconv"
	"strings"

	"fleetdeck/internal/base/printable"
)

const indentStep = "  "

// Outline nests paths in the order given, and returns a place for each.
func Outline(paths []string) []Place {
	o := outline{places: make([]Place, len(paths)), steps: make([][]string, len(paths))}
	for i, path := range paths {
		o.places[i].path = path
		o.steps[i] = splitPath(path)
	}
	o.nest(0, len(paths), 0, "")
	return o.places
}

type outline struct {
	places []Place
	steps  [][]string
}

// nest places the paths from start up to end, which have their first depth steps in common.
func (o *outline) nest(start, end, depth int, indent string) {
	for start < end {
		steps := o.steps[start]
		if len(steps) == depth+1 {
			o.places[start].indent = indent
			o.places[start].key = keyOfSteps(steps[depth:], specialInValue)
			start++
			continue
		}
		siblingsEnd := o.runEnd(start, end, depth)
		chainEnd := depth + 1
		for o.runEnd(start, siblingsEnd, chainEnd) == siblingsEnd {
			chainEnd++
		}
		key := keyOfSteps(steps[depth:chainEnd], specialInName) // a name with a dot must not read as a chain
		parent := Line{Mark: ' ', Text: indent + key + ":", Path: o.places[start].path}
		o.places[start].Parents = append(o.places[start].Parents, parent)
		o.nest(start, siblingsEnd, chainEnd, indent+indentStep)
		start = siblingsEnd
	}
}

// runEnd returns the first path from start on that does not lead through the same step at depth as the one at start.
func (o *outline) runEnd(start, end, depth int) int {
	for i := start; i < end; i++ {
		if len(o.steps[i]) <= depth+1 || o.steps[i][depth] != o.steps[start][depth] {
			return i
		}
	}
	return end
}

// splitPath cuts the text of a path before each name. The item of a list stays with the list's name, as in ".ports[port=53]".
// A name may be a variable, such as ${a.b}.
func splitPath(path string) []string {
	var steps []string
	start := 0
	var closing byte
	for i := 0; i < len(path); i++ {
		startsName := path[i] == '.' || strings.HasPrefix(path[i:], `["`)
		if closing == 0 && startsName && i > start {
			steps = append(steps, path[start:i])
			start = i
		}
		switch {
		case path[i] == '"':
			quoted, _ := strconv.QuotedPrefix(path[i:])
			i += max(len(quoted)-1, 0)
		case path[i] == closing:
			closing = 0
		case closing == 0 && path[i] == '[':
			closing = ']'
		case closing == 0 && strings.HasPrefix(path[i:], "${") && strings.Contains(path[i:], "}"):
			closing = '}'
		}
	}
	return append(steps, path[start:])
}

// keyOfSteps joins steps. A name that stands alone needs no brackets, and quotes only if it has a special character.
func keyOfSteps(steps []string, special string) string {
	key := strings.TrimPrefix(strings.Join(steps, ""), ".")
	if strings.HasPrefix(key, `["`) {
		quoted := strings.TrimSuffix(key[1:], "]")
		if name, err := strconv.Unquote(quoted); err == nil && isPlain(name, special) {
			key = name
		} else if err == nil {
			key = quoted
		}
	}
	return printable.Line(key)
}
