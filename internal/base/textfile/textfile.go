// Package textfile reads text files in the encodings and with the line ends that editors save.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the size in bytes of the largest file that is read.
const MaxSize = 64 << 20

// tooLarge takes a limit in bytes.
func tooLarge(limit int64) error { return fmt.Errorf("is larger than the limit of %d MiB", limit>>20) }

// Read returns a file as UTF-8 with plain line ends. Errors start with the path.
func Read(path string) ([]byte, error) {
	raw, err := ReadBytes(path, MaxSize)
	if err == nil {
		raw, err = Decode(raw)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, Cause(err))
	}
	return raw, nil
}

// ReadBytes returns a file as it is, unless it is larger than limit. A pipe or
// a device shows its size only by being read, and so is held to MaxSize.
func ReadBytes(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case info.Size() > limit:
		return nil, &fs.PathError{Op: "read", Path: path, Err: tooLarge(limit)}
	case !info.Mode().IsRegular():
		limit = MaxSize
	}
	return readUpTo(file, limit)
}

// ReadAll returns the rest of a stream as Read returns a file.
func ReadAll(r io.Reader) ([]byte, error) {
	raw, err := readUpTo(r, MaxSize)
	if err != nil {
		return nil, err
	}
	return Decode(raw)
}

func readUpTo(r io.Reader, limit int64) ([]byte, error) {
	raw, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(raw)) > limit {
		return nil, tooLarge(limit)
	}
	return raw, nil
}

const byteOrderMark = "\uFEFF"

// Decode turns UTF-8 or UTF-16 into UTF-8 without byte order marks, and with "\n" for Windows and old Mac line ends.
// Text that is neither is an error that names the line.
func Decode(raw []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(decoderWithoutMark(raw)), raw)
	if err != nil {
		return nil, err
	}
	text = replaceAll(text, "\r\n", "\n")
	text = replaceAll(text, "\r", "\n")
	// Files that were converted, or joined with cat, keep marks beyond the first.
	text = bytes.TrimPrefix(text, []byte(byteOrderMark))
	text = replaceAll(text, "\n"+byteOrderMark, "\n")
	if !utf8.Valid(text) {
		line := 1 + slices.IndexFunc(bytes.Split(text, []byte("\n")), func(line []byte) bool { return !utf8.Valid(line) })
		return nil, fmt.Errorf("line %d is not UTF-8; save the file as UTF-8", line)
	}
	return text, nil
}

// decoderWithoutMark returns the decoder for text that has no byte order mark.
// As the YAML specification has it, a zero beside the first character means UTF-16.
func decoderWithoutMark(raw []byte) transform.Transformer {
	switch {
	case len(raw) >= 2 && raw[0] != 0 && raw[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	case len(raw) >= 2 && raw[0] == 0 && raw[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	}
	return transform.Nop
}

// replaceAll is bytes.ReplaceAll that makes no copy when there is nothing to replace.
func replaceAll(text []byte, old, replacement string) []byte {
	if !bytes.Contains(text, []byte(old)) {
		return text
	}
	return bytes.ReplaceAll(text, []byte(old), []byte(replacement))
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
