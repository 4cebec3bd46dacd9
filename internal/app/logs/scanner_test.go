package logs

import (
	"fmt"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	. "fleetdeck/internal/dev/testbed"
)

func TestTheScannerSplitsWhatAKubeletSends(t *testing.T) {
	const stamp = "2026-01-02T03:04:05.000000006Z "
	for input, want := range map[string]string{
		stamp + "a\r\n" + stamp + "\n":        `5s "a" | 5s "" | ""`,
		"2026-01-02T04:04:07+01:00 zone\n":    `7s "zone" | ""`,
		"no time\n\n":                         `"no time" | "" | ""`,
		stamp + "\xff\x00\n" + stamp + "half": `5s "\xff\x00" | 5s "half"`,
		stamp + "12345678\r\n":                `5s "12345678" | ""`,
		stamp + "1234567é\n":                  `5s "1234567" cut | ""`,

		stamp + strings.Repeat("x", 3*readBufferBytes) + "\n" + stamp + "b\n": `5s "xxxxxxxx" cut | 5s "b" | ""`,
		stamp + strings.Repeat("y", 3*readBufferBytes):                        `5s "yyyyyyyy" cut | ""`,
	} {
		lines := newScanner(iotest.OneByteReader(strings.NewReader(input)), 8)
		var got []string
		for err := error(nil); err == nil; {
			var line entry
			line, err = lines.next()
			got = append(got, describe(line))
		}
		Check(t, Equal(strings.Join(got, " | "), want))
	}
}

func describe(line entry) string {
	text := fmt.Sprintf("%q", line.text)
	if !line.time.IsZero() {
		text = fmt.Sprint(line.time.Second(), "s ", text)
	}
	if line.isCut {
		text += " cut"
	}
	return text
}

func TestALogWithoutTimestampsIsResumedByItsFirstLine(t *testing.T) {
	var read cursor
	for _, text := range []string{"b", "c", "b"} {
		read.advance(entry{text: text})
	}
	started := time.Now()
	for _, test := range []struct {
		sent, want string
		after      time.Duration
	}{
		{sent: "a b c b b d", want: "[b d]"},
		{sent: "x y", after: 2 * untimedSearch, want: "[x y]"},
	} {
		again := newReplay(read, started)
		var fresh []string
		for text := range strings.FieldsSeq(test.sent) {
			if !again.isRepeat(entry{text: text}, started.Add(test.after)) {
				fresh = append(fresh, text)
			}
		}
		Check(t, Equal(fresh, test.want))
	}
}

func TestALineHoldsATextInAnyCase(t *testing.T) {
	line := &Line{Text: "Échec: [Timeout] @ DB"}
	for text, want := range map[string]bool{"échec": true, "[timeout]": true, "db": true, "{timeout}": false, "dbs": false} {
		if got := line.Holds(text); got != want {
			t.Errorf("%q: got %t", text, got)
		}
	}
}
