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
	Check(t, Equal(len(steps), "10"))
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

func TestTheManualsSettingsLoad(t *testing.T) {
	o := newOperator(t)
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(manualPage(t, "settings.md"), -1)
	o.save("fleetdeck.yaml", blocks[0][1]).run(0, "history", "--local")
	o.save(".config/fleetdeck/config.yaml", blocks[1][1]).run(0, "keys").prints("a f2")
}
