package reconcile_test

import (
	"fmt"
	"strings"
	"testing"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

// withNodePort returns a Service. Tests share servers, so each takes ports of its own, from the range that is not given out.
func withNodePort(name string, port int) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: Service\nmetadata: {name: %s}\n"+
		"spec: {type: NodePort, ports: [{port: 80, nodePort: %d}]}\n", name, port)
}

// releaseNodePorts deletes the rig's Services when the test ends, so that it can run again on the same servers.
func releaseNodePorts(r *rig) {
	r.t.Cleanup(func() {
		for _, name := range r.first.Names(r.Core("services", "")) {
			r.first.Delete(r.Core("services", name))
		}
	})
}

func TestARenamedServiceTakesTheNodePortOfItsFormerSelf(t *testing.T) {
	r := newRig(t, "eu").named()
	releaseNodePorts(r)
	r.converge(withNodePort("web", 30011))
	plan := r.save(withNodePort("shop", 30011)).plan().says("needs node port 30011 of Service", "--allow-replace")
	Check(t, Lacks(outcomes(plan.run(approveAll)), "done"))
	Check(t, Equal(r.first.Names(r.Core("services", "")), "[web]"))

	r.options.Allow = reconcile.AllowReplace
	plan = r.plan().is("replace Service shop [eu]", "delete Service web [eu]")
	Check(t, Contains(plan.Changes[0].Takes, "/web"))
	address := r.first.Field(r.Core("services", "web"), "spec.clusterIP")
	run := r.loadPlan(plan.saved()).apply()
	Check(t, Contains(run.Results, "deleted to make room for Service"))
	Check(t, Equal(r.first.Names(r.Core("services", "")), "[shop]"))
	r.plan().is()

	r.undo(run).apply()
	Check(t, Equal(r.first.Names(r.Core("services", "")), "[web]"))
	r.first.Expect(r.Core("services", "web"), "spec.ports[0].nodePort", "30011")
	r.first.Expect(r.Core("services", "web"), "spec.clusterIP", address)
}

func TestAnEditedServiceIsNotDisplaced(t *testing.T) {
	r := newRig(t, "eu").named()
	releaseNodePorts(r)
	r.options.Allow = reconcile.AllowReplace
	r.converge(withNodePort("web", 30012))
	plan := r.save(withNodePort("shop", 30012)).plan()
	r.first.Edit("kubectl-edit", r.Core("services", "web"), `{"spec": {"selector": {"app": "rescued"}}}`)
	Check(t, Lacks(outcomes(plan.run(approveAll)), "done"))
	Check(t, Equal(r.first.Names(r.Core("services", "")), "[web]"))
}

func TestNothingIsDisplacedForAServiceThatHasChanged(t *testing.T) {
	r := newRig(t, "eu").named()
	releaseNodePorts(r)
	r.options.Allow = reconcile.AllowReplace
	r.converge(withNodePort("a", 30018), withNodePort("b", 30019))
	plan := r.save(withNodePort("b", 30018)).plan()
	r.first.Edit("kubectl-edit", r.Core("services", "b"), `{"spec": {"selector": {"app": "rescued"}}}`)
	Check(t, Equal(outcomes(plan.run(approveAll)), "eu a skipped, eu b stale"))

	plan = r.save(withNodePort("b", 30019), withNodePort("c", 30018)).plan()
	r.first.Apply("other", r.In(withNodePort("c", 30020)))
	Check(t, Equal(outcomes(plan.run(approveAll)), "eu a skipped, eu c stale"))
	Check(t, Equal(r.first.Names(r.Core("services", "")), "[a b c]"))
}

func TestANodePortMovesBetweenServicesThatStay(t *testing.T) {
	r := newRig(t, "eu").named()
	releaseNodePorts(r)
	r.converge(withNodePort("a", 30013), withNodePort("b", 30014))
	r.save(withNodePort("a", 30014), withNodePort("b", 30015), withNodePort("c", 30013)).plan().
		is("update Service a [eu]", "update Service b [eu]", "create Service c [eu]").says("not validated").apply()
	r.plan().is()
}

func TestANodePortThatNobodyGivesUpBlocks(t *testing.T) {
	r := newRig(t, "eu").named()
	releaseNodePorts(r)
	r.options.Allow = allowAll
	r.converge(withNodePort("a", 30016))
	r.save(withNodePort("a", 30016), withNodePort("b", 30016)).plan().is("blocked Service b [eu]").says("/a has node port 30016")
	r.converge(withNodePort("a", 30016), withNodePort("b", 30017))
	r.save(withNodePort("a", 30017), withNodePort("b", 30016)).plan().
		is("blocked Service a [eu]", "blocked Service b [eu]").says("has to give it up first")
}

func TestAReplaceOrARenameFitsAFullQuota(t *testing.T) {
	r := newRigWithControllers(t, "eu").named()
	r.options.Allow = allowAll
	job := func(name, image string) string {
		return strings.Replace(Job(name, image), "spec:", "spec:\n  suspend: true", 1)
	}
	r.converge(job("migrate", "m:1"))
	r.kubectl("", "create", "quota", "jobs", "--hard=count/jobs.batch=1")
	r.first.Await(r.Core("resourcequotas", "jobs"), `status.used["count/jobs.batch"]`, "1")

	r.save(job("migrate", "m:1"), job("second", "m:1")).plan().is("blocked Job second [eu]").says("exceeded quota")
	r.save(job("migrate", "m:2")).plan().is("replace Job migrate [eu]").says("not validated").apply()
	r.first.Expect(r.Job("migrate"), "spec.template.spec.containers[0].image", "m:2")
	r.save(job("renamed", "m:2")).plan().is("delete Job migrate [eu]", "replace Job renamed [eu]").apply()
	r.plan().is()
}

func TestAQuotaIsRaisedAndUsedInOneRun(t *testing.T) {
	r := newRigWithControllers(t, "eu").named()
	const quota = "---\napiVersion: v1\nkind: ResourceQuota\nmetadata: {name: q}\nspec: {hard: {services: %d}}\n"
	r.converge(fmt.Sprintf(quota, 0))
	r.first.Await(r.Core("resourcequotas", "q"), "status.used.services", "0")
	r.save(fmt.Sprintf(quota, 0), service("")).plan().is("blocked Service web [eu]")
	r.converge(fmt.Sprintf(quota, 1), service(""))
}
