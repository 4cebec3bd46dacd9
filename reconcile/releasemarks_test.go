package reconcile_test

import (
	"strings"
	"testing"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/secret"
)

// These tests follow a password through Helm's records, from which an undo and an uninstall work without the chart.

const passwordInEnv = "env: [{name: A, value: '" + lookedUpPassword + "'}]"

// withPassword gives the first cluster the Secret of lookedUpPassword.
func withPassword(r *rig) *rig {
	r.first.Apply("other", r.In(Secret("db", "password: swordfish")))
	return r
}

func TestALookedUpValueInHelmsRecordIsNotShown(t *testing.T) {
	address := ConfigMap("conf", "pg://u:"+lookedUpPassword+"@db")
	r := withPassword(newRig(t, "eu")).withRelease(address + ConfigMap("tag", "{{ .Values.tag }}")).adopting()
	r.helm(4).Run("install", "shop", r.chart().Path)
	adoption := r.plan().says("gets no new revision", "gains a comment")
	Check(t, Lacks(details(adoption.Plan)+string(adoption.saved()), "swordfish"))
	adoption.apply()
	r.plan().is()

	r.first.Delete(r.ConfigMap("conf"))
	Check(t, Lacks(details(r.plan().is("create ConfigMap conf [eu]").Plan), "swordfish"))
}

func TestMarksOutlastHelmsUpgradeAndStayWithTheRecord(t *testing.T) {
	r := withPassword(newRig(t, "eu")).withRelease(Deployment("web-{{ .Values.tag }}", "web:1", passwordInEnv))
	r.plan().apply()
	r.helm(3).Run("upgrade", "shop", r.chart().Path)
	r.first.Expect(r.Deployment("web-1"), "metadata.generation", "1")
	Check(t, Lacks(details(planUninstall(r).Plan), "swordfish"))

	fromHelms := r.set("tag", "2").plan().apply()
	fromOurs := r.set("tag", "3").plan().apply()
	r.set("tag", "4").plan().apply()
	Check(t, Lacks(details(r.undo(fromOurs).says("create Deployment web-2").Plan), "swordfish"))
	Check(t, Lacks(details(r.undo(fromHelms).says("create Deployment web-1").Plan), "swordfish"))
}

func TestAnUndoToAnAdoptedRevisionKeepsItsValuesHidden(t *testing.T) {
	for name, adoptsFirst := range map[string]bool{"adopted as it is": true, "adopted by the upgrade": false} {
		t.Run(name, func(t *testing.T) {
			templates := Deployment("web-{{ .Values.tag }}", "web:1", passwordInEnv) + Deployment("api", "api:1", passwordInEnv)
			r := withPassword(newRig(t, "eu")).withRelease(templates).adopting()
			r.helm(3).Run("install", "shop", r.chart().Path)
			if adoptsFirst {
				r.plan().apply()
			}
			run := r.set("tag", "2").plan().apply()
			r.set("tag", "3").plan().apply()

			undo := r.undo(run).says("create Deployment web-1")
			Check(t, Lacks(details(undo.Plan), "swordfish"))
			undo.apply()
			Check(t, Contains(r.first.Object(r.Deployment("api")).GetAnnotations(), secret.MarksAnnotation))
		})
	}
}

func TestTheLogOfARecordedHookShowsNoLookedUpValue(t *testing.T) {
	drain := AsHook(strings.Replace(Job("drain", CrashingImage), "image:", passwordInEnv+", image:", 1), "pre-delete")
	address := ConfigMap("conf", lookedUpPassword)
	for name, test := range map[string]struct {
		templates       string
		installedByHelm bool
	}{
		"in the hook":           {templates: drain},
		"in an adopted hook":    {templates: drain + ConfigMap("conf", "1"), installedByHelm: true},
		"in what the hook uses": {templates: AsHook(Job("drain", CrashingImage), "pre-delete") + address},
	} {
		t.Run(name, func(t *testing.T) {
			r := withPassword(newRigWithControllers(t, "eu")).withRelease(test.templates).adopting()
			if test.installedByHelm {
				r.helm(4).Run("install", "shop", r.chart().Path)
			}
			r.plan().apply()
			r.plan().is()
			answerLogsWith(r, "cannot log in with swordfish\n")

			progress := planUninstall(r).run(approveAll)

			Check(t, Contains(progress.Errors, "cannot log in with "+secret.Hidden))
			if strings.Contains(test.templates, drain) {
				Check(t, Contains(r.first.Object(r.Job("drain")).GetAnnotations(), secret.MarksAnnotation))
			}
			r.helm(4).Run("uninstall", "shop", "--no-hooks")
		})
	}
}

func TestAGeneratedPasswordIsHiddenOutsideItsSecretToo(t *testing.T) {
	const generate = "{{ $p := randAlpha 20 | printf `generated%s` }}"
	const keep = "{{ with lookup `v1` `Secret` .Release.Namespace `db` }}{{ $p = .data.password | b64dec }}{{ end }}"
	uses := Secret("db", "password: {{ $p }}, unset: null") + AsHook(ConfigMap("seed", "--password={{ $p }}"), "post-install") +
		Deployment("web", "web:1", "env: [{name: URL, value: 'redis://:{{ $p }}@db'}, {name: B, value: in-the-open}]")
	check := func(r *rig) {
		plan := r.plan().says("in-the-open")
		saved := plan.saved()
		Check(r.t, Lacks(details(plan.Plan)+string(saved), ":generated", "=generated"))
		r.loadPlan(saved).apply()
		Check(r.t, Contains(r.first.Object(r.Deployment("web")).Object, ":generated", secret.MarksAnnotation))
		r.plan().is()
		Check(r.t, Lacks(details(r.undo(planUninstall(r).apply()).Plan), ":generated", "=generated"))
	}
	t.Run("kept by a lookup", func(t *testing.T) { inBothModes(t, []string{"eu"}, generate+keep+"\n"+uses, check) })
	t.Run("kept by the record", func(t *testing.T) { check(newRig(t, "eu").withRelease(generate + "\n" + uses)) })
}

func TestAPasswordThatIsGeneratedInAListIsHidden(t *testing.T) {
	const list = `{{ $p := randAlpha 20 | printf "generated%s" }}
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: {{ $p }} }}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: conf}, data: {value: "--password={{ $p }}"}}
`
	plan := newRig(t, "eu").withChart(list).plan().is("create ConfigMap conf [eu]", "create Secret db [eu]")
	Check(t, Lacks(details(plan.Plan), "=generated"))
}

func TestAJobWithALookedUpValueIsNotRunAgainByTheUpgradeThatAdoptsIt(t *testing.T) {
	job := strings.Replace(Job("seed", "web:1"), "image:", passwordInEnv+", image:", 1)
	job = withSpec(job, "ttlSecondsAfterFinished: 0")
	r := withPassword(newRigWithControllers(t, "eu")).withRelease(job + ConfigMap("conf", "{{ .Values.tag }}")).adopting()
	r.helm(4).Run("install", "shop", r.chart().Path)
	r.first.Await(r.Job("seed"), "kind", Missing)
	r.plan().says("gets no new revision")
	r.set("tag", "2").plan().is("update ConfigMap conf [eu]", "update Release shop [eu]")
}
