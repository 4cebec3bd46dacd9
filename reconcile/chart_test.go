package reconcile_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"fleetdeck/fleet"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

func inBothModes(t *testing.T, names []string, templates string, test func(r *rig)) {
	t.Parallel()
	for mode, asRelease := range map[string]bool{"template": false, "release": true} {
		t.Run(mode, func(t *testing.T) {
			r := newRig(t, names...).withChart(templates)
			r.chart().AsRelease = asRelease
			test(r)
		})
	}
}

func TestEachMemberGetsItsOwnPasswordOnce(t *testing.T) {
	inBothModes(t, []string{"eu"}, KeptPassword, func(r *rig) {
		twin := r.first.Partition(Unique()) // it has the same version and kinds
		twin.Apply("test", Namespace(string(r.Space)))
		r.contexts = append(r.contexts, twin.Context())

		r.loadPlan(r.plan().saved()).apply()

		Check(r.t, Lacks(twin.Field(r.Core("secrets", "db"), "data.password"), r.password(), Missing))
		Check(r.t, Lacks(r.plan().is().Notices, "differently each time"))
	})
}

func TestAdoptionKeepsAPasswordAndRendersAnUpgrade(t *testing.T) {
	mode := ConfigMap("conf", "{{ if .Release.IsInstall }}bootstrap{{ else }}join{{ end }}")
	inBothModes(t, []string{"eu"}, KeptPassword+mode, func(r *rig) {
		helm := r.helm(4)
		helm.Run("install", "shop", r.chart().Path)
		helm.Run("upgrade", "shop", r.chart().Path)
		password := r.password()

		r.adopting().plan().apply()

		r.plan().is()
		Check(r.t, Equal(r.password(), password))
		r.first.Expect(r.ConfigMap("conf"), "data.value", "join")
	})
}

func TestWithoutAReleaseAPasswordOfAnInstallHookIsMadeOnce(t *testing.T) {
	password := AsHook(Secret("db", "password: {{ randAlpha 16 }}"), "pre-install")
	t.Run("by an apply", func(t *testing.T) {
		r := newRig(t, "eu").withChart(password + ConfigMap("conf", "{{ .Values.tag }}"))
		r.plan().apply()
		Check(t, Lacks(r.plan().is().Notices, "differently each time"))
		generated := r.password()
		r.set("tag", "2").plan().is("update ConfigMap conf [eu]").apply()
		Check(t, Equal(r.password(), generated))
		r.set().plan().apply()

		r.first.Delete(r.Core("secrets", "db"))
		r.loadPlan(r.plan().is("create Secret db [eu]").saved()).apply()
		Check(t, Lacks(r.password(), Missing))
		r.plan().is()
	})
	t.Run("by Helm", func(t *testing.T) {
		r := newRig(t, "eu").withChart(password + AsHook(ConfigMap("script", "1"), "pre-install,pre-upgrade"))
		r.helm(4).Run("install", "shop", r.chart().Path)
		generated := r.password()
		r.plan().is("blocked ConfigMap script [eu]", "blocked Release shop [eu]", "blocked Secret db [eu]").
			says("is a hook of Helm release shop")
		r.adopting().plan().apply()
		r.plan().is()
		Check(t, Equal(r.password(), generated))
	})
}

func TestAChartKnowsWhetherItIsInstalledAndItsRevision(t *testing.T) {
	facts := ConfigMap("conf", "{{ .Values.tag }} {{ .Release.IsInstall }} {{ .Release.IsUpgrade }} {{ .Release.Revision }}")
	inBothModes(t, []string{"eu"}, facts, func(r *rig) {
		for i, want := range []string{"1 true false 1", "2 false true 2", "3 false true 3"} {
			r.set("tag", fmt.Sprint(i+1)).plan().apply()
			r.first.Expect(r.ConfigMap("conf"), "data.value", want)
			r.plan().is()
		}
	})
}

func TestWhatAChartLooksUpIsWatchedAndMakesAnApprovalStale(t *testing.T) {
	copied := "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: copy}, data: " +
		`{{ (lookup "v1" "ConfigMap" .Release.Namespace "source").data | toJson }}}` + "\n"
	inBothModes(t, []string{"eu"}, copied, func(r *rig) {
		r.first.Apply("other", r.In(ConfigMap("source", "1")))
		plan := r.plan()
		saved := plan.saved()
		r.first.Apply("other", r.In(ConfigMap("source", "2")))
		for _, outdated := range []shownPlan{plan, r.loadPlan(saved)} {
			result := outdated.run(approveAll).Results[0]
			Check(r.t, Equal(result.Outcome, "stale"))
			Check(r.t, Contains(result.Message, "source, which the chart looks up, has changed"))
		}

		r.plan().apply()
		live := r.watch()
		awaitPlan(r.t, live)
		r.first.Apply("other", r.In(ConfigMap("source", "3")))
		Eventually(r.t, func() error { return Contains(details(live.Plan()), `"from":"2","to":"3"`) })
	})
}

func TestAChartWithoutAReleaseRetiresTheOneThatItMeets(t *testing.T) {
	r := newRig(t, "eu").withChart(shopObjects)
	helm := r.helm(4)
	helm.Run("install", "shop", r.chart().Path)
	r.plan().says("`helm uninstall` would delete the bundle's objects", "mode: release", "--adopt",
		"belongs to Helm release shop; set mode: release under helm to keep the release, since --adopt alone deletes")

	run := r.adopting().plan().says("delete Release shop", "is retired").apply()
	Check(t, Lacks(r.plan().is().Notices, "helm uninstall"))
	Check(t, Equal(helm.Run("list", "--short"), ""))
	r.first.Expect(r.Deployment("web"), Image, "web:1")

	r.undo(run).apply()
	expectNoInventory(r)
	helm.Run("upgrade", "shop", r.chart().Path, "--set-string", "tag=2")
	Check(t, Equal(helm.History("shop"), "2 superseded, 3 deployed"))
}

func TestWhatHelmInstallsWeInstall(t *testing.T) {
	const account = "---\napiVersion: v1\nkind: ServiceAccount\nmetadata: {name: s}\n"
	const inBlocks = "apiVersion: v1\nkind: ServiceAccount\nmetadata:\n  name: s\n  "
	unnamed := strings.Replace(AsHook(ConfigMap("x", "1"), "pre-delete"), "name: x", "generateName: x-", 1)
	for name, templates := range map[string]string{
		"a label twice":    inBlocks + "labels:\n    a: x\n    a: z\n",
		"a null value":     inBlocks + "annotations:\n    a: {{ .Values.a }}\n",
		"a hook's twin":    account + AsHook(account, "pre-install,pre-upgrade", cleansUp),
		"an unnamed hook":  account + unnamed,
		"a list":           "apiVersion: v1\nkind: List\nitems: [{apiVersion: v1, kind: ServiceAccount, metadata: {name: s}}]\n",
		"Windows newlines": strings.ReplaceAll(account, "\n", "\r\n"),
	} {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, []string{"eu"}, templates, func(r *rig) {
				for _, tag := range []string{"1", "2"} {
					r.set("tag", tag).plan().apply()
					r.plan().is()
					r.first.Expect(r.Core("serviceaccounts", "s"), "metadata.annotations[\"helm.sh/hook\"]", Missing)
					r.first.Expect(r.Core("serviceaccounts", "s"), "kind", "ServiceAccount")
				}
			})
		})
	}
}

func TestTheNoticeOfAnUnrepeatableRenderGoesWithIgnore(t *testing.T) {
	r := newRig(t, "eu", "us").withChart(Secret("db", "password: {{ randAlpha 16 }}"))
	Check(t, Equal(strings.Count(fmt.Sprint(r.plan().Notices), "differently each time"), "1"))
	r.bundle.Ignore = []reconcile.Ignore{{Kind: "Secret", Paths: []string{"data.password"}}}
	Check(t, Lacks(r.plan().is("create Secret db [eu]", "create Secret db [us]").Notices, "differently each time"))
}

func TestAChangeOfASubchartOrOfADefaultIsAnUpgrade(t *testing.T) {
	r := newRig(t, "eu").withRelease(ConfigMap("conf", "{{ .Values.tag }}")).adopting()
	inner := filepath.Join(r.chart().Path, "charts", "inner")
	Write(t, filepath.Join(inner, "Chart.yaml"), "apiVersion: v2\nname: inner\nversion: 1.0.0\n")
	Write(t, filepath.Join(inner, "templates", "a.yaml"), ConfigMap("inner", "1"))
	r.helm(4).Run("install", "shop", r.chart().Path)

	Write(t, filepath.Join(inner, "templates", "a.yaml"), ConfigMap("inner", "2"))
	r.plan().says("is upgraded").apply()
	r.first.Expect(r.ConfigMap("inner"), "data.value", "2")
	Write(t, filepath.Join(r.chart().Path, "values.yaml"), "tag: other\n")
	r.plan().is("update ConfigMap conf [eu]", "update Release shop [eu]")
}

func TestRenderReadsAMemberOnlyWhileItsFleetIsOpen(t *testing.T) {
	r := newRig(t, "eu").withChart(ConfigMap("conf", "{{ .Release.IsInstall }}"))
	r.helm(4).Run("install", "shop", r.chart().Path)
	members, err := fleet.Open(t.Context(), fleet.Options{Kubeconfigs: []string{Kubeconfig(t, r.contexts...)}})
	Check(t, err)
	snapshot, err := members.Settled(t.Context())
	Check(t, err)
	for _, isInstall := range []string{"false", "true"} {
		objects, _, err := reconcile.Render(t.Context(), r.spec.Bundles, snapshot.Members)
		Check(t, err)
		Check(t, Equal(objects[0][0].Object["data"], "map[value:"+isInstall+"]"))
		members.Close()
	}
}

func TestEachWayToKeepAPasswordPlansEmptyAfterTheInstall(t *testing.T) {
	onlyIfMissing := "{{ if not (lookup `v1` `Secret` .Release.Namespace `db`) }}\n" + Secret("db", "password: x") + "{{ end }}\n"
	for name, templates := range map[string]string{
		"looked up":       KeptPassword + ConfigMap("of-{{ .Release.Revision }}", "1"),
		"by IsInstall":    passwordOfInstall,
		"only if missing": onlyIfMissing + ConfigMap("conf", "1"),
	} {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, []string{"eu"}, templates, func(r *rig) {
				r.plan().apply()
				r.plan().is()
			})
		})
	}
}

func TestAListThatAChartLooksUpLacksOurOwnRecords(t *testing.T) {
	count := ConfigMap("conf", "{{ len (lookup `v1` `Secret` .Release.Namespace ``).items }}")
	inBothModes(t, []string{"eu"}, count, func(r *rig) {
		r.first.Apply("other", r.In(Secret("one", "a: b")))
		r.plan().apply()
		r.first.Expect(r.ConfigMap("conf"), "data.value", "1")
	})
}
