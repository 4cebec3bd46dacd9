package screen

import (
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

var asciiSymbols = map[string]string{
	"─": "-", "│": "|", CursorMark: ">", SelectedMark: "*", "✓": "+", "✗": "x", "…": ".",
	UnfoldedMark: "v", FoldedMark: "+", "·": "-", "•": ".", "≠": "#", "→": ">", "←": "<",
}

// ASCII converts a frame for a terminal that cannot show Unicode. The dashboard's own symbols get ASCII equivalents.
// Any other character becomes a question mark for each cell that it takes, so that columns stay in line.
func ASCII(frame string) string {
	var out strings.Builder
	for frame != "" {
		if frame[0] < utf8.RuneSelf {
			out.WriteByte(frame[0])
			frame = frame[1:]
			continue
		}
		character, width := ansi.FirstGraphemeCluster(frame, ansi.GraphemeWidth)
		frame = frame[len(character):]
		if symbol, known := asciiSymbols[character]; known {
			out.WriteString(symbol)
		} else {
			out.WriteString(strings.Repeat("?", width))
		}
	}
	return out.String()
}
