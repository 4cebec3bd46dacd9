package fields

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// everyItem is the Index of the step [*].
const everyItem = -1

const quotedText = `"(?:[^"\\]|\\.)*"`

var (
	stepPattern = regexp.MustCompile(`^(?:\.([^.\[\]"]+)|\[(` + quotedText + `)\]|\[(\d+|\*)\]|\[((?:\w+=(?:` + quotedText + `|[^,\]"]+),?)+)\])`)
	keyPattern  = regexp.MustCompile(`(\w+)=(` + quotedText + `|[^,\]"]+)`)
)

// Parse reads what Path.String writes, and [*] for every item of a list.
func Parse(text string) (Path, error) {
	bad := fmt.Errorf(`%q is not a path such as spec.replicas, spec.containers[name=web].image or metadata.annotations["a.b/c"]`, text)
	if !strings.HasPrefix(text, `["`) {
		text = "." + text
	}
	var path Path
	for text != "" {
		match := stepPattern.FindStringSubmatch(text)
		if match == nil {
			return nil, bad
		}
		var err error
		step := Step{Name: match[1], InList: match[3]+match[4] != ""}
		switch {
		case match[2] != "":
			step.Name, err = strconv.Unquote(match[2])
		case match[3] == "*":
			step.Index = everyItem
		case match[3] != "":
			step.Index, err = strconv.Atoi(match[3])
		}
		for _, key := range keyPattern.FindAllStringSubmatch(match[4], -1) {
			if unquoted, err := strconv.Unquote(key[2]); err == nil {
				key[2] = unquoted
			}
			step.Keys = append(step.Keys, Key{key[1], key[2]})
		}
		if err != nil {
			return nil, bad
		}
		path, text = append(path, step), text[len(match[0]):]
	}
	return path, nil
}

// Expand replaces each [*] by the items that the list has in object.
func (p Path) Expand(object map[string]any) []Path {
	for i, step := range p {
		if step.Index != everyItem {
			continue
		}
		value, _ := p[:i].Get(object)
		list, _ := value.([]any)
		names := keyNames(list)
		var paths []Path
		for index, item := range list {
			paths = append(paths, append(p[:i].with(Step{InList: true, Index: index, Keys: keysOf(item, names)}), p[i+1:]...).Expand(object)...)
		}
		return paths
	}
	return []Path{p}
}
