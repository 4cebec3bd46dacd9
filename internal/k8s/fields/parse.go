package fields

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const (
	quotedText = `"(?:[^"\\]|\\.)*"`
	keyValue   = quotedText + `|[^,\]"]+`
)

// stepPattern matches the first step of a path. Each of its alternatives has one group.
var stepPattern = regexp.MustCompile(`^(?:` +
	`\.([^.\[\]"]+)` + // .name
	`|\[(` + quotedText + `)\]` + // ["quoted name"]
	`|\[(\d+|\*)\]` + // [2] or [*]
	`|\[((?:\w+=(?:` + keyValue + `),?)+)\]` + // [key=value,key=value]
	`)`)

// The groups of stepPattern.
const (
	nameGroup = iota + 1
	quotedNameGroup
	indexGroup
	keysGroup
)

var keyPattern = regexp.MustCompile(`(\w+)=(` + keyValue + `)`)

// Parse reads what Path.String writes, and [*] for every item of a list.
func Parse(text string) (Path, error) {
	notAPath := fmt.Errorf(
		`%q is not a path such as spec.replicas, spec.containers[name=web].image or metadata.annotations["a.b/c"]`, text)
	if !strings.HasPrefix(text, `["`) {
		text = "." + text
	}
	var path Path
	for text != "" {
		match := stepPattern.FindStringSubmatch(text)
		if match == nil {
			return nil, notAPath
		}
		step, err := parseStep(match)
		if err != nil {
			return nil, notAPath
		}
		path = append(path, step)
		text = text[len(match[0]):]
	}
	return path, nil
}

func parseStep(match []string) (Step, error) {
	switch {
	case match[quotedNameGroup] != "":
		name, err := strconv.Unquote(match[quotedNameGroup])
		return Step{Name: name}, err
	case match[indexGroup] == "*":
		return Step{InList: true, Index: everyItem}, nil
	case match[indexGroup] != "":
		index, err := strconv.Atoi(match[indexGroup])
		return Step{InList: true, Index: index}, err
	case match[keysGroup] != "":
		return Step{InList: true, Keys: parseKeys(match[keysGroup])}, nil
	}
	return Step{Name: match[nameGroup]}, nil
}

func parseKeys(text string) []Key {
	var keys []Key
	for _, match := range keyPattern.FindAllStringSubmatch(text, -1) {
		key := Key{Name: match[1], Value: match[2]}
		if unquoted, err := strconv.Unquote(key.Value); err == nil {
			key.Value = unquoted
		}
		keys = append(keys, key)
	}
	return keys
}

// MustParse is Parse for a path that is written in the code. It panics if that is malformed.
func MustParse(text string) Path {
	path, err := Parse(text)
	if err != nil {
		panic(err)
	}
	return path
}
