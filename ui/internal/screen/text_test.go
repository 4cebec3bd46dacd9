package screen

import (
	"strings"
	"testing"
)

func TestAWrappedLineFitsAndLosesOnlyBlanks(t *testing.T) {
	for _, text := range []string{"- a: b  # one two -", "one two - - - three", "+ args: [--one, --two]"} {
		for width := 8; width < 24; width++ {
			var shown strings.Builder
			for _, line := range WrapInMargins([]Text{Plain.Text(text)}, width) {
				if Width(line.Text) > width-2 {
					t.Errorf("%q does not fit into %d cells with margins", line.Text, width)
				}
				shown.WriteString(line.Text)
			}
			if strings.ReplaceAll(shown.String(), " ", "") != strings.ReplaceAll(text, " ", "") {
				t.Errorf("%q became %q at %d cells", text, shown.String(), width)
			}
		}
	}
}
