package e2e_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/dev/tty"
)

func TestPersonalSettings(t *testing.T) {
	o := newOperator(t, "eu")
	const path = ".config/fleetdeck/config.yaml"
	o.save(path, "theme: light\nkeys:\n  approve: x\n").run(2, "keys").
		complains(`config.yaml:2: "x" is bound to both approve and skip`)
	o.save(path, "ascii: true\nkeys: {approve: [z, f2], confirm: Y, view-changes: 9}\n").run(0, "keys").prints("z f2")
	o.env = []string{"NO_COLOR=1"}
	deck := o.save("a.yaml", ConfigMap("a", "界")).dashboard("-f", "a.yaml").Press("9").WaitFor("z approve", "value: ??")
	deck.Press("z").WaitFor("Y write")
	deck.PressAlone("Y").WaitFor("+ done")
	// It asks the terminal nothing, so it cannot wait for an answer either.
	Check(t, Lacks(deck.Raw(), "\x1b]11;?", "\x1b[6n"))
	Check(t, Equal(regexp.MustCompile(`[^\x00-\x7f]|\x1b\[[0-9;]*[1-9]m`).FindString(deck.Raw()), ""))
}

// setClipboard matches the escape sequence OSC 52, which carries its text in base64.
var setClipboard = regexp.MustCompile(`\x1b\]52;c;([^\a]*)\a`)

// clipboard returns the last text that the dashboard has copied.
func clipboard(deck dashboard) string {
	copies := setClipboard.FindAllStringSubmatch(deck.Raw(), -1)
	if len(copies) == 0 {
		return ""
	}
	text, err := base64.StdEncoding.DecodeString(copies[len(copies)-1][1])
	Check(deck.t, err)
	return string(text)
}

// click and wheelDown return what a terminal sends for the mouse.
func click(column, line int) string     { return fmt.Sprintf("\x1b[<0;%d;%dM", column, line) }
func wheelDown(column, line int) string { return fmt.Sprintf("\x1b[<65;%d;%dM", column, line) }

func TestPaletteMouseAndCopy(t *testing.T) {
	o := newOperator(t, "eu", "us")
	deck := o.save("a.yaml", ConfigMap("a", "1"), ConfigMap("b", "2")).dashboard("-f", "a.yaml")
	deck.WaitFor("Clusters 2/2", "Changes 2 ")
	expectCopy := func(want string) {
		t.Helper()
		deck.Press("C")
		Eventually(t, func() error { return Contains(clipboard(deck), want) })
	}
	deck.Press(click(5, 5)).WaitFor("›us")
	expectCopy("us")
	deck.Press(":", "vwchg", "enter").WaitFor("/a: create").Press(wheelDown(5, 5)).WaitFor("/b: create")
	expectCopy("+   value: \"2\"")
	Check(t, Lacks(deck.Press(":", "approve").WaitFor(":approve").Screen(), "approve the selection", "approve all that"))
	deck.Press("esc").WaitFor("/b: create").Press(":", "eu", "enter").WaitFor("›eu")
	deck.Press(":", "ConfigMap", "enter").WaitFor("ConfigMap on 2 clusters")
	deck.Press(click(32, 1)).WaitFor("[2 Kinds")
}

// A fault here is a race with the reading of keys, which shows in about one try of six.
func TestASignalEndsTheDashboardInOrder(t *testing.T) {
	o := newOperator(t, "eu")
	for range Rounds(8) {
		for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP} {
			deck := o.dashboard()
			Check(t, deck.Cmd.Process.Signal(signal))
			deck.expectCleanExit()
		}
	}
}

func TestSuspendingGivesTheTerminalBack(t *testing.T) {
	o := newOperator(t, "eu")

	shell := exec.Command("bash", "--norc", "-i")
	shell.Dir = o.home
	shell.Env = o.command().Env
	terminal, err := tty.Start(shell, 100, 24)
	Check(t, err)
	defer terminal.Close()
	deck := dashboard{Terminal: terminal, t: t}.Press(binary, "enter").WaitFor("Clusters 1/1").Press("ctrl+z").WaitFor("Stopped")
	Check(t, Equal(deck.Restored(), "true"))
	deck.Press("fg; echo status $?.", "enter").WaitFor("Clusters 1/1").Press("2").WaitFor("KIND").Press("q").WaitFor("status 0.")
}

func TestAsAKubectlPluginWithCompletions(t *testing.T) {
	o := newOperator(t, "eu")
	o.save("fleetdeck.yaml", "bundles:\n", o.bundleEntry("shop", "")).run(0, "__complete", "plan", "--bundle", "").
		prints("shop\n")
	kubectl, err := sandbox.Kubectl(t.Context(), os.Stderr)
	Check(t, err)
	for _, name := range []string{"kubectl-fleetdeck", "kubectl_complete-fleetdeck"} {
		Check(t, os.Symlink(binary, filepath.Join(o.home, name)))
	}
	for args, want := range map[string]string{
		"fleetdeck clusters":                    "ready",
		"fleetdeck plan --help":                 "kubectl fleetdeck plan [flags]",
		"__complete fleetdeck plan --context e": "eu\n",
	} {
		cmd := exec.Command(kubectl, strings.Fields(args)...)
		cmd.Dir = o.home
		cmd.Env = o.command().Env
		cmd.Env = append(cmd.Env, "PATH="+o.home)
		output, err := cmd.Output()
		Check(t, err)
		Check(t, Contains(string(output), want))
	}
}
