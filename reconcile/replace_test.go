package reconcile_test

import (
	"fmt"
	"strings"
	"testing"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

func TestAnImmutableFieldMeansAReplace(t *testing.T) {
	r := newRig(t, "eu", "old").named()
	job := func(container string) string {
		return fmt.Sprintf(`---
{apiVersion: batch/v1, kind: Job, metadata: {name: migrate},
 spec: {template: {spec: {restartPolicy: Never, containers: [%s]}}}}
`, container)
	}
	r.converge(job("{name: m, image: m:1}"), Deployment("web", "web:1"), statefulSet)
	uid := r.first.Field(r.Deployment("web"), "metadata.uid")
	changed := strings.ReplaceAll(Deployment("web", "web:1"), "app: web", "app: shop") +
		strings.Replace(statefulSet, "serviceName: db", "serviceName: other", 1)

	plan := r.save(job("{name: m, image: m:2}"), changed).plan().
		is("blocked Deployment web [eu old]", "blocked Job migrate [eu old]", "blocked StatefulSet db [eu old]").
		says("spec.selector cannot be changed in place", "--allow-replace")
	Check(t, Equal(diffOf(plan.Changes[1]), `spec.template.spec.containers[name=m].image: "m:1" -> "m:2"`))
	Check(t, Lacks(outcomes(plan.run(approveAll)), "done"))
	r.first.Expect(r.Deployment("web"), "metadata.uid", uid)

	r.options.Allow = reconcile.AllowReplace
	Check(t, Lacks(rows(r.save(job("{name: m}"), changed).plan().says("Required value").Plan), "replace Job"))
	r.save(job("{name: m, image: m:2}"), changed).plan().says("replace Deployment web").apply()
	r.plan().is()
	r.save(changed).plan().is("delete Job migrate [eu old]")
}

func TestEachWayOfSayingImmutableIsUnderstood(t *testing.T) {
	r := newRig(t, "eu", "old")
	all := func(value, role, address string) string {
		return fmt.Sprintf(`---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: %[1]s}, value: %[2]s}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %[1]s}, provisioner: a.example/b, parameters: {a: "%[2]s"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, immutable: true, data: {a: "%[2]s"}}
---
{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: c, args: ["%[2]s"]}]}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: b},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[3]s}}
`, r.Space, value, role) + service(address)
	}
	r.converge(all("1", "view", ""))
	r.options.Allow = reconcile.AllowReplace
	plan := r.save(all("2", "edit", "clusterIP: None")).plan()
	for _, c := range plan.Changes {
		Check(t, Equal(fmt.Sprint(c.Kind, " ", c.Action, c.Members), c.Kind+" replace[eu old]"))
	}
	Check(t, Equal(len(plan.apply().Results), "12"))
	r.plan().is()
}
