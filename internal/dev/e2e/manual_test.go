package e2e_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"fleetdeck/internal/dev/sandbox/demofleet"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/dev/tty"
)

func manualPage(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(checkout, "docs", name))
	Check(t, err)
	return string(text)
}

// It starts three servers of its own, so it does not run beside the others.
func TestTheWalkThroughsCommands(t *testing.T) {
	demo, err := demofleet.Start(t.Context(), binary, os.Stderr)
	Check(t, err)
	defer demo.Close()
	// A step is a line such as "fleetdeck plan   # 1", which ends in the exit status.
	steps := regexp.MustCompile(`(?m)^fleetdeck (.*?) +# (\d)`).FindAllStringSubmatch(manualPage(t, "walkthrough.md"), -1)
	Check(t, Equal(len(steps), "13"))
	var newestRun string
	for _, step := range steps {
		args := step[1]
		status := step[2]
		cmd := demo.Command(t.Context(), strings.Fields(strings.Replace(args, "RUN", newestRun, 1))...)
		output, _ := cmd.CombinedOutput()
		if strconv.Itoa(cmd.ProcessState.ExitCode()) != status {
			t.Fatalf("%s: %v\n%s", step[0], cmd.ProcessState, output)
		}
		newestRun = runName.FindString(string(output))
	}
	findAndCureTheCrashLoop(t, demo)
	for settings, want := range map[string]string{
		"fleetdeck.yaml":          "SITE: shop.staging.example.com",
		"../chart.fleetdeck.yaml": "PriorityLevelConfiguration",
	} {
		cmd := demo.Command(t.Context(), "render", "--config", settings, "--context", "staging")
		cmd.Env = append(cmd.Env, "PATH="+NewAgeKey(t).Path())
		output, _ := cmd.CombinedOutput()
		Check(t, Contains(string(output), want))
	}
}

// findAndCureTheCrashLoop presses the keys of the walk-through, and expects the log that it quotes.
func findAndCureTheCrashLoop(t *testing.T, demo *demofleet.Demo) {
	quotedLog := regexp.MustCompile(`prod-eu │ .*`).FindAllString(manualPage(t, "walkthrough.md"), -1)
	Check(t, Contains(quotedLog, "FATAL"))
	terminal, err := tty.Start(demo.Command(t.Context()), 120, 32)
	Check(t, err)
	defer terminal.Close()
	deck := dashboard{Terminal: terminal, t: t}.WaitFor("Clusters 3/4")
	deck.Press("4").WaitFor("›Deployment shop/checkout", "3/7", "CrashLoopBackOff")
	deck.Press("enter").WaitFor("unhealthy on 2 of 3", "›prod-eu", "BackOff on prod-eu, prod-us")
	deck.Press("p").WaitFor(quotedLog...)
	deck.Press("esc").WaitFor("unhealthy on 2 of 3").Press("u", "t").WaitFor("Restart of Deployment shop/checkout", "2 of 2")
	deck.Press("A").Confirm().WaitFor("Type protected").Press("protected", "enter").WaitFor("finished: 2 done")
	deck.Press("4", "/checkout", "enter").WaitFor("›Deployment shop/checkout", "7/7")
	deck.Press("L").WaitFor("7 pods on 3 clusters", "POST /orders").Quit()
}

func TestTheManualsSettingsLoad(t *testing.T) {
	o := newOperator(t)
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(manualPage(t, "settings.md"), -1)
	o.save("fleetdeck.yaml", blocks[0][1]).run(0, "history", "--local")
	o.save(".config/fleetdeck/config.yaml", blocks[1][1]).run(0, "keys").prints("a f2")
}
