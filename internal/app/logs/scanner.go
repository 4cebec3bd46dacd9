package logs

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"time"
	"unicode/utf8"
)

const (
	readBufferBytes = 4 << 10
	// maxTimestampBytes covers nine decimals, a time zone and the space after them.
	maxTimestampBytes = 36
)

// entry is a line as a kubelet sends it.
type entry struct {
	// time is zero for a line without a timestamp.
	time  time.Time
	text  string
	isCut bool
}

func (e entry) isZero() bool { return e.time.IsZero() && e.text == "" }

func (e entry) equals(other entry) bool { return e.time.Equal(other.time) && e.text == other.text }

// scanner splits a log into lines, and never holds much more than maxBytes of one.
type scanner struct {
	input    *bufio.Reader
	maxBytes int
	// isInCutLine is true while the rest of a line that was too long is passed over.
	isInCutLine bool
}

func newScanner(input io.Reader, maxBytes int) *scanner {
	return &scanner{input: bufio.NewReaderSize(input, readBufferBytes), maxBytes: maxBytes}
}

// next returns a line as soon as it has ended, or is too long. With an error it returns the start of a line that has not.
func (s *scanner) next() (entry, error) {
	var line []byte
	for {
		part, err := s.input.ReadSlice('\n')
		hasEnded := err == nil
		hasFailed := !hasEnded && !errors.Is(err, bufio.ErrBufferFull)
		switch {
		case s.isInCutLine:
			s.isInCutLine = !hasEnded
		case hasEnded && line == nil:
			return s.parse(part), nil
		default:
			line = append(line, part...)
		}
		switch {
		case hasFailed:
			return s.parse(line), err
		case hasEnded && line != nil:
			return s.parse(line), nil
		case len(line) > s.maxBytes+maxTimestampBytes+len("\r"):
			s.isInCutLine = true
			return s.parse(line), nil
		}
	}
}

func (s *scanner) parse(line []byte) entry {
	line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
	var parsed entry
	if space := bytes.IndexByte(line[:min(len(line), maxTimestampBytes)], ' '); space > 0 {
		if err := parsed.time.UnmarshalText(line[:space]); err == nil {
			line = line[space+1:]
		}
	}
	if len(line) > s.maxBytes {
		end := s.maxBytes
		for end > max(0, s.maxBytes-utf8.UTFMax) && !utf8.RuneStart(line[end]) {
			end--
		}
		line = line[:end]
		parsed.isCut = true
	}
	parsed.text = string(line)
	return parsed
}
