// Package textfile reads text as editors really save it.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// MaxSize is the largest file that is read.
const MaxSize = 64 << 20

var errTooLarge = errors.New("is larger than the limit of 64 MiB; split it")

// Read returns a file as UTF-8 with plain line ends. Errors start with the path.
func Read(path string) ([]byte, error) {
	text, err := read(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, Cause(err))
	}
	return text, nil
}

func read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil && info.Size() > MaxSize {
		return nil, errTooLarge
	}
	return ReadAll(file)
}

// ReadAll is Read for a stream.
func ReadAll(r io.Reader) ([]byte, error) {
	raw, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return nil, err
	}
	if len(raw) > MaxSize {
		return nil, errTooLarge
	}
	return Decode(raw)
}

// Decode undoes UTF-16, byte order marks and Windows or old Mac line ends.
func Decode(raw []byte) ([]byte, error) {
	if order, wide := utf16Order(raw); wide {
		var err error
		if raw, err = unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(raw); err != nil {
			return nil, fmt.Errorf("is not valid UTF-16: %w", err)
		}
	}
	if bytes.IndexByte(raw, '\r') >= 0 {
		raw = bytes.ReplaceAll(raw, []byte("\r\n"), []byte("\n"))
		raw = bytes.ReplaceAll(raw, []byte("\r"), []byte("\n"))
	}
	const mark = "\uFEFF"
	raw = bytes.TrimPrefix(raw, []byte(mark))
	if bytes.Contains(raw, []byte("\n"+mark)) { // files joined with cat keep their marks
		raw = bytes.ReplaceAll(raw, []byte("\n"+mark), []byte("\n"))
	}
	if !utf8.Valid(raw) {
		for i, line := range bytes.Split(raw, []byte("\n")) {
			if !utf8.Valid(line) {
				return nil, fmt.Errorf("line %d is not UTF-8; save the file as UTF-8", i+1)
			}
		}
	}
	return raw, nil
}

func utf16Order(raw []byte) (order unicode.Endianness, wide bool) {
	switch {
	case len(raw) < 2:
		return order, false
	case raw[0] == 0xff && raw[1] == 0xfe, raw[0] != 0 && raw[1] == 0:
		return unicode.LittleEndian, true
	case raw[0] == 0xfe && raw[1] == 0xff, raw[0] == 0 && raw[1] != 0:
		return unicode.BigEndian, true
	}
	return order, false
}

// Cause drops the system call and path from a file error, for callers that name the path themselves.
func Cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// Clutter reports whether a folder entry is hidden, or an editor's or a tool's leftover.
func Clutter(name string) bool {
	if strings.HasPrefix(name, ".") || strings.HasPrefix(name, "#") || strings.HasPrefix(name, "~$") {
		return true
	}
	for _, suffix := range []string{"~", ".swp", ".swo", ".bak", ".orig", ".tmp", ".lock"} {
		if strings.HasSuffix(name, suffix) {
			return true
		}
	}
	return false
}
