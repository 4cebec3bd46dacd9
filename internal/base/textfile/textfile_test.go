package textfile_test

import (
	"testing"

	"fleetdeck/internal/base/textfile"
)

func TestDecode(t *testing.T) {
	for _, test := range []struct{ name, raw, want string }{
		{"nothing", "", ""},
		{"only a mark", "\xef\xbb\xbf", ""},
		{"UTF-8", "ü\n", "ü\n"},
		{"UTF-8 with a mark", "\xef\xbb\xbfü", "ü"},
		{"UTF-8 that holds U+FFFD", "\xef\xbb\xbfa\uFFFD", "a\uFFFD"},
		{"joined files", "\uFEFFa\r\n\uFEFFb", "a\nb"},
		{"line ends", "a\r\nb\rc\n", "a\nb\nc\n"},
		{"little-endian", "\xff\xfea\x00\xfc\x00\x3d\xd8\x00\xde", "aü😀"},
		{"big-endian", "\xfe\xff\x00a\x00\xfc\xd8\x3d\xde\x00", "aü😀"},
		{"little-endian without a mark", "a\x00\xfc\x00", "aü"},
		{"big-endian without a mark", "\x00a\x00\xfc", "aü"},
		{"UTF-16 that holds U+FFFD", "\xff\xfea\x00\xfd\xff", "a\uFFFD"},
		{"UTF-16 converted with its UTF-8 mark", "\xff\xfe\xff\xfea\x00", "a"},
	} {
		t.Run(test.name, func(t *testing.T) {
			got, err := textfile.Decode([]byte(test.raw))
			if err != nil || string(got) != test.want {
				t.Errorf("got %q and error %v, want %q", got, err, test.want)
			}
		})
	}
}

func TestDecodeNamesTheLineThatCannotBeDecoded(t *testing.T) {
	const notUTF8 = "line 2 is not UTF-8; save the file as UTF-8"
	for _, test := range []struct{ name, raw, want string }{
		{"Latin-1", "a\r\ncaf\xe9", notUTF8},
		{"Latin-1 after a UTF-8 mark", "\xef\xbb\xbfa\ncaf\xe9", notUTF8},
	} {
		t.Run(test.name, func(t *testing.T) {
			got, err := textfile.Decode([]byte(test.raw))
			if err == nil || err.Error() != test.want {
				t.Errorf("got %q and error %v, want error %q", got, err, test.want)
			}
		})
	}
}
