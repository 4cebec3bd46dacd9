package yamldoc

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Error is a fault at a line of a file.
type Error struct {
	File    string
	Line    int
	Message string
	// Text is the document at fault, for a caller that wants to tell what it is. It is never printed.
	Text []byte
}

func (e *Error) Error() string { return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Message) }

// ExceedsLimit reports whether the document is too deep or too large to be given to any parser.
func (e *Error) ExceedsLimit() bool {
	return slices.Contains([]string{tooDeep, tooExpanded, tooMuchText, tooMany, tooLong}, e.Message)
}

var (
	linePrefix       = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	unknownAnchor    = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
	codeFence        = regexp.MustCompile("(?m)^```")
	noBreakSpace     = regexp.MustCompile(`(?m)^[ -]*([\w./-]+:)?\x{a0}`)
	controlCharacter = regexp.MustCompile(`[^\P{Cc}\t\n]`)
)

// syntaxError rewords a message of the YAML parser, so that it names the likely cause and quotes no value.
func syntaxError(message string, chunk []byte) *Error {
	fault := &Error{Line: 1, Message: linePrefix.ReplaceAllString(message, "")}
	if match := linePrefix.FindStringSubmatch(message); match != nil && match[1] != "" {
		fault.Line, _ = strconv.Atoi(match[1]) // digits only
	}
	anchor := unknownAnchor.FindStringSubmatch(message)
	switch {
	case anchor != nil: // the name may be a password that starts with a star
		fault.Line = lineAt(chunk, bytes.Index(chunk, []byte("*"+anchor[1])))
		fault.Message = "an alias names no anchor; quote a value that starts with *"
	case strings.Contains(message, "exceeded max depth"):
		fault.Message = tooDeep
	case strings.Contains(message, "control characters"):
		if at := controlCharacter.FindIndex(chunk); at != nil {
			fault.Line = lineAt(chunk, at[0])
		}
	case codeFence.Match(chunk):
		fault.Line = lineAt(chunk, codeFence.FindIndex(chunk)[0])
		fault.Message = "a Markdown code fence was copied with the text; remove it"
	case noBreakSpace.Match(chunk):
		fault.Line = lineAt(chunk, noBreakSpace.FindIndex(chunk)[0])
		fault.Message = "a no-break space stands where YAML needs a plain one"
	case strings.Contains(message, "cannot start any token") && bytes.Contains(chunk, []byte("\n\t")):
		fault.Message += "; indent with spaces, not tabs"
	case strings.Contains(message, "did not find expected ','") && bytes.Contains(chunk, []byte("${")):
		fault.Message += "; between { } or [ ], put a value with ${name} in quotes"
	}
	return fault
}

func lineAt(text []byte, offset int) int {
	offset = min(max(offset, 0), len(text))
	return 1 + bytes.Count(text[:offset], []byte("\n"))
}
