package ui

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/dev/tty"
	"fleetdeck/ui/internal/screen"
)

// TestFrames compares each screen, at two sizes, with its golden file in testdata.
func TestFrames(t *testing.T) {
	keysByScreen := map[string]string{
		"clusters":  "1 j j",
		"kinds":     "2 G l",
		"changes":   "3 j space k",
		"summary":   "3 A",
		"workloads": "4",
		"history":   "5",
		"run":       "R",
		"help":      "3 ?",
		"palette":   ": p r",
	}
	for name, keys := range keysByScreen {
		for _, size := range []tea.WindowSizeMsg{{Width: 80, Height: 24}, {Width: 250, Height: 30}} {
			m := sampleModel(t)
			m.Update(size)
			press(m, keys)
			showSampleData(m)
			requireFrame(t, name, m, size.Width, size.Height)
		}
	}
}

// plainText returns a frame without colours and trailing spaces.
func plainText(drawn string) string {
	var text strings.Builder
	for line := range strings.Lines(ansi.Strip(drawn)) {
		text.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return text.String()
}

// savePicture writes the current frame as SVG, to be looked at, if $PICTURES names a folder.
func savePicture(t *testing.T, name string, m *model, lightBackground bool) {
	if folder := os.Getenv("PICTURES"); folder != "" {
		Write(t, filepath.Join(folder, name+".svg"), tty.Picture(m.View(), m.frame.width, m.frame.height, lightBackground))
	}
}

func TestThemesDifferInColourOnlyAndASCIIKeepsTheColumns(t *testing.T) {
	m := sampleModel(t)
	plain := ansi.Strip(m.View())
	frames := map[string]bool{}
	for _, name := range Themes() {
		m.state.Theme = screen.NewTheme(colourRenderer(), screen.ThemeColours[name])
		frames[m.View()] = true
		Check(t, Equal(ansi.Strip(m.View()), plain))
		savePicture(t, "theme-"+name, m, name == "light")
	}
	Check(t, Equal(len(frames), "4"))

	m.frame.asciiOnly = true
	plainLines := strings.Split(plain, "\n")
	for i, line := range strings.Split(ansi.Strip(m.View()), "\n") {
		if len(line) != ansi.StringWidth(plainLines[i]) {
			t.Errorf("%q is not ASCII, or has another width", line)
		}
	}
}

func TestASummaryThatCannotBeSeenCannotBeConfirmed(t *testing.T) {
	for height, want := range map[int]string{3: "false", 24: "true"} {
		m := sampleModel(t)
		m.Update(tea.WindowSizeMsg{Width: 80, Height: height})
		m.Update(keyPress("3"))
		m.Update(keyPress("A"))
		m.keyTimer.idle = time.Second
		m.Update(keyPress("y"))
		Check(t, Equal(m.status.prompt != nil, want)) // it asks for the word of the protected members
	}
}

func TestLongNamesStayDistinct(t *testing.T) {
	var names []string
	for _, region := range []string{"eu-west-1", "eu-west-2", "東京-1", "東京-2"} {
		for _, colour := range []string{"blue", "green"} {
			names = append(names, "arn:aws:eks:"+region+":123456789012:cluster/"+colour+"-"+strings.Repeat("x", 40))
		}
	}
	for width := 4; width < 100; width++ {
		seen := map[string]bool{}
		for _, short := range screen.Shorten(names, width) {
			if seen[short] || ansi.StringWidth(short) > width {
				t.Fatalf("at width %d: %q", width, screen.Shorten(names, width))
			}
			seen[short] = true
		}
	}
}
