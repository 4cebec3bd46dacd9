package compat

import (
	"fmt"
	"slices"
	"strings"
)

// entry is a command, a flag or a key, with what users may rely on. Later code may add properties, and must keep these.
// It is stored as one line: `fleetdeck plan --timeout: duration; default "15s"`.
type entry struct {
	name       string
	properties []string
}

const (
	nameSeparator     = ": "
	propertySeparator = "; "
)

func (e entry) String() string { return e.name + nameSeparator + e.propertyText() }

func (e entry) propertyText() string { return strings.Join(e.properties, propertySeparator) }

// keeps reports whether e has the name and all the properties of a released entry.
func (e entry) keeps(released entry) bool {
	isLost := func(property string) bool { return !slices.Contains(e.properties, property) }
	return e.name == released.name && !slices.ContainsFunc(released.properties, isLost)
}

func formatEntries(entries []entry) string {
	var lines []string
	for _, e := range entries {
		lines = append(lines, e.String()+"\n")
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

func parseEntries(text string) []entry {
	var entries []entry
	for line := range strings.Lines(text) {
		name, properties, _ := strings.Cut(strings.TrimRight(line, "\r\n"), nameSeparator)
		entries = append(entries, entry{name: name, properties: strings.Split(properties, propertySeparator)})
	}
	return entries
}

// brokenEntries returns a message for each released entry that is gone or changed.
// An entry that was released twice, as a key is that two outputs of one command have, must be there twice.
func brokenEntries(released, current []entry) []string {
	unmatched := slices.Clone(current)
	var broken []entry
	for _, old := range released {
		if i := slices.IndexFunc(unmatched, func(e entry) bool { return e.keeps(old) }); i >= 0 {
			unmatched = slices.Delete(unmatched, i, i+1)
		} else {
			broken = append(broken, old)
		}
	}
	var messages []string
	for _, old := range broken {
		message := old.name + ": removed"
		if i := slices.IndexFunc(unmatched, func(e entry) bool { return e.name == old.name }); i >= 0 {
			message = fmt.Sprintf("%s: changed from (%s) to (%s)", old.name, old.propertyText(), unmatched[i].propertyText())
		}
		messages = append(messages, message)
	}
	return messages
}
