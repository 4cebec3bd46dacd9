package e2e_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "fleetdeck/internal/dev/testbed"
)

// shopChart runs no Job, and so needs no controllers.
var shopChart = KeptPassword + ConfigMap("conf-{{ .Values.tag }}", "x") + Deployment("web", "web:{{ .Values.tag }}") +
	AsHook(ConfigMap("script", "{{ .Values.tag }}"), "pre-install,pre-upgrade,pre-delete", "hook-delete-policy: hook-succeeded") +
	AsHook(Secret("token", "token: {{ .Values.token }}"), "post-install,post-upgrade")

// saveRelease writes settings in which bundle shop keeps a chart as a release.
func saveRelease(o *operator, chart string, tag int) {
	const settings = "bundles:\n- {name: shop, match: '*', namespace: %[1]s, stateNamespace: %[1]s, " +
		"helm: {chart: %[2]s, mode: release, values: [values.yaml]}}\n"
	o.saveAsItIs("fleetdeck.yaml", fmt.Sprintf(settings, o.Space, chart))
	o.saveAsItIs("values.yaml", fmt.Sprintf("tag: %d\ntoken: hidden-token-%[1]d\nunused: hidden-unused\n", tag))
}

func TestAReleaseFromTheCommandLineListsItsHooksAndShowsNoValue(t *testing.T) {
	o := newOperator(t, "eu", "us")
	o.env = []string{"PATH=" + t.TempDir()} // a local chart needs no helm
	saveRelease(o, SaveChart(t, "", shopChart), 1)
	var printed strings.Builder
	run := func(status int, args ...string) result {
		ran := o.run(status, args...)
		printed.WriteString(ran.stdout + ran.stderr)
		return ran
	}

	hook := `{"bundle":"shop","event":"%s","kind":"%s","namespace":"` + string(o.Space) + `","name":"%s","clusters":["eu","us"]}`
	hooks := fmt.Sprintf(hook, "pre-install", "ConfigMap", "script") + "," + fmt.Sprintf(hook, "post-install", "Secret", "token")
	run(1, "plan", "-o", "json").compact().prints(`"hooks":[` + hooks + `]`)
	for _, format := range [][]string{{"--out", "shop.plan"}, {"--summary"}, {"-o", "markdown"}} {
		run(1, append([]string{"plan"}, format...)...).
			prints("no dry-run shows what they do", "shop: pre-install ConfigMap "+string(o.Space)+"/script on ")
	}
	run(0, "apply", "--yes", "--plan", "shop.plan").prints("is at revision 1")
	run(0, "plan", "-o", "json").compact().prints(`"hooks":[]`)
	saveRelease(o, SaveChart(t, "", shopChart), 2)
	run(0, "apply", "--yes")
	run(0, "render", "--context", "eu").prints("web:2")
	run(0, "uninstall", "shop", "--yes").prints("shop: pre-delete ConfigMap")

	Check(t, filepath.WalkDir(o.home, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == "values.yaml" {
			return err
		}
		content, err := os.ReadFile(path)
		printed.Write(content)
		return err
	}))
	Check(t, Lacks(printed.String(), "hidden-token", "hidden-unused", "aGlkZGVuLXRva2V", "H4sI", "SDRzSU"))
}

func TestAChartsFaultIsPrintedOnce(t *testing.T) {
	o := newOperator(t, "eu", "us", "old")
	saveRelease(o, SaveChart(t, "", KeptPassword+`{{ required "a domain is needed" .Values.domain }}`), 1)
	Check(t, Equal(strings.Count(o.run(2, "plan").stderr, "a domain is needed"), "1"))
}

func TestAnUnknownModeIsRefusedWithItsPlace(t *testing.T) {
	o := newOperator(t, "eu")
	o.saveAsItIs("fleetdeck.yaml", "bundles:\n- name: shop\n  helm:\n    chart: ./c\n    mode: install\n")
	o.run(2, "plan").complains("fleetdeck.yaml:5", "template or release")
}

func TestApprovingOneRowOfAReleaseApprovesItWhole(t *testing.T) {
	o := newOperator(t, "eu", "us")
	chart := SaveChart(t, "", shopChart)
	saveRelease(o, chart, 1)
	helm := NewHelm(t, 4, o.first.Context(), o.Space)
	helm.Run("install", "shop", chart, "--values", filepath.Join(o.home, "values.yaml"))
	saveRelease(o, chart, 2)

	deck := o.dashboard("--context", "eu")
	deck.Press("3").WaitFor("Release "+string(o.Space)+"/shop", "blocked")
	deck.Press("a").WaitFor("Write this?", "no dry-run shows what they do", "pre-upgrade ConfigMap")
	deck.Confirm().WaitFor("Type adopt").Press("adopt", "enter").WaitFor("finished: 5 done")
	deck.Quit()
	Check(t, Equal(helm.History("shop"), "1 superseded, 2 deployed"))
}

// killAt runs a command that is killed at one of its writes. It reports false if the command has fewer.
func killAt(o *operator, write int, args ...string) (struck bool) {
	o.t.Helper()
	ending := fault{kind: killed, write: write, after: true}.run(o, nil, args...)
	expireLease(o)
	if !ending.struck {
		Check(o.t, Equal(ending.status, "0"))
	}
	return ending.struck
}

func TestAReleaseThatIsKilledAfterAnyWriteCanBeGoneOnFrom(t *testing.T) {
	t.Parallel()
	chart := SaveChart(t, "", shopChart)
	requireRelease := func(o *operator, helm Helm, tag int) {
		o.t.Helper()
		o.run(0, "plan")
		o.first.Expect(o.Deployment("web"), Image, fmt.Sprint("web:", tag))
		o.first.Expect(o.ConfigMap(fmt.Sprint("conf-", tag-1)), "kind", Missing)
		history := strings.Split(helm.History("shop"), ", ")
		Check(o.t, Contains(history[len(history)-1], "deployed"))
		Check(o.t, Lacks(history[max(0, len(history)-2):], "pending")) // Helm's own rollback leaves one behind it
		Check(o.t, Contains(helm.Run("get", "manifest", "shop"), fmt.Sprint("conf-", tag)))
	}
	t.Run("install and uninstall", func(t *testing.T) {
		o := newOperator(t, "eu")
		helm := NewHelm(t, 4, o.first.Context(), o.Space)
		saveRelease(o, chart, 1)
		struck := true
		for write := 1; struck; write++ {
			struck = killAt(o, write, "apply", "--yes")
			o.run(0, "apply", "--yes")
			requireRelease(o, helm, 1)
			struck = killAt(o, write, "uninstall", "shop", "--yes") || struck
			o.run(0, "uninstall", "shop", "--yes")
			Check(t, Lacks(o.first.Names(o.Path()+"/secrets"), "sh.helm"))
			o.first.Expect(o.Core("secrets", "db"), "kind", Missing)
			Check(t, Lacks(o.first.Names(o.Path()+"/configmaps"), "conf-", "fleetdeck-shop"))
		}
	})
	t.Run("upgrade, and then fleetdeck or Helm", func(t *testing.T) {
		o := newOperator(t, "eu")
		helm := NewHelm(t, 4, o.first.Context(), o.Space)
		tag := 1
		saveRelease(o, chart, tag)
		o.run(0, "apply", "--yes")
		password := o.first.Field(o.Core("secrets", "db"), "data.password")
		struck := true
		for write := 1; struck; write++ {
			for _, helmGoesOn := range []bool{false, true} {
				tag++
				saveRelease(o, chart, tag)
				struck = killAt(o, write, "apply", "--yes")
				if helmGoesOn { // as after a helm that was killed, the way on is a rollback
					helm.Run("rollback", "shop", lastDeployed(helm))
				}
				o.run(0, "apply", "--yes")
				requireRelease(o, helm, tag)
			}
		}
		o.first.Expect(o.Core("secrets", "db"), "data.password", password)
	})
}

func lastDeployed(helm Helm) (revision string) {
	for entry := range strings.SplitSeq(helm.History("shop"), ", ") {
		if number, isDeployed := strings.CutSuffix(entry, " deployed"); isDeployed {
			revision = number
		}
	}
	return revision
}
