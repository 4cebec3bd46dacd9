package manifest

import (
	"bytes"
	"regexp"
	"strings"
	"unicode/utf8"

	"fleetdeck/internal/base/yamldoc"
	"fleetdeck/internal/k8s/secret"
)

// envLine is a line of a generator's env file that is no comment, cut as kustomize cuts it.
type envLine struct {
	number     int
	key, value string
	hasValue   bool
}

func envLinesOf(text []byte) []envLine {
	var lines []envLine
	for i, line := range strings.Split(strings.TrimPrefix(string(text), "\uFEFF"), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		key, value, hasValue := strings.Cut(line, "=")
		lines = append(lines, envLine{number: i + 1, key: key, value: value, hasValue: hasValue})
	}
	return lines
}

// checkEnvFile refuses an env file of a Secret in which kustomize would take a value for a key, which every diff shows,
// or would lose keys. It reports the first such line only, since the others tend to be the rest of the same value.
func checkEnvFile(path string, text []byte) []error {
	if trimmed := string(bytes.TrimSpace(text)); strings.Contains(trimmed, "\r") && !strings.Contains(trimmed, "\n") {
		const message = "secretGenerator: lines that end in CR alone are read as one; save the file with LF line ends"
		return []error{&yamldoc.Error{File: path, Line: 1, Message: message}}
	}
	lines := envLinesOf(text)
	for i, line := range lines {
		message := line.fault()
		if message == "" && continuesValue(lines[:i], line) {
			message = "this line seems to continue a value; a value of several lines belongs in a file of its own, under files"
		}
		if message != "" {
			return []error{&yamldoc.Error{File: path, Line: line.number, Message: "secretGenerator: " + message}}
		}
	}
	return nil
}

func (l envLine) fault() string {
	switch {
	case !utf8.ValidString(l.key + l.value), strings.ContainsRune(l.key, 0):
		return "this line is not UTF-8; save the file as UTF-8"
	case !l.hasValue:
		return "each line must be KEY=value, or KEY= for an empty value; " +
			"a value of several lines belongs in a file of its own, under files"
	case l.key != "" && !secret.IsKey(l.key, l.value):
		return "what stands before = is no key; a key has only letters, digits, -, _ and ."
	}
	return ""
}

// wrappedBase64 matches a full line as openssl or base64 wraps it.
var wrappedBase64 = regexp.MustCompile(`^([A-Za-z0-9+/]{64}|[A-Za-z0-9+/]{76})$`)

// continuesValue reports whether a line that reads as KEY=value is rather the end of the value
// before it: that has opened a quote which this line closes, or this line is the padded end of base64.
func continuesValue(before []envLine, line envLine) bool {
	endsInTwoPads := line.value == "="
	if len(before) == 0 {
		return endsInTwoPads
	}
	previous := before[len(before)-1].value
	for _, quote := range []string{`"`, `'`} {
		opens := strings.HasPrefix(previous, quote) && strings.Count(previous, quote) == 1
		if opens && strings.HasSuffix(line.value, quote) && strings.Count(line.value, quote) == 1 {
			return true
		}
	}
	isWrapped := wrappedBase64.MatchString(previous) && previous != strings.ToLower(previous)
	endsInOnePad := line.value == "" && len(line.key)%4 == 3 && !strings.Contains(line.key, "_")
	return endsInTwoPads || isWrapped && endsInOnePad
}
