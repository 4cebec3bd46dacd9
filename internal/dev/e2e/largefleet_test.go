package e2e_test

import (
	"fmt"
	"testing"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
)

func TestCommandsWordManyMembersByWhatTheyShare(t *testing.T) {
	o := newOperator(t)
	var members []Cluster
	var contexts []sandbox.Context
	for i := range 14 {
		member := Get(t, "us").Partition(fmt.Sprint([]string{"prod-", "test-"}[i/8], i))
		members = append(members, member)
		contexts = append(contexts, member.Context())
	}
	o.Space = NewSpace(members...)
	o.setContexts(contexts...)
	o.save("shop/web.yaml", Deployment("web", "web:1")).run(0, o.namedBundleArgs("shop", "apply", "--yes")...)
	for _, member := range members[8:] {
		member.Apply("kubectl", o.In(Deployment("web", "web:2")))
	}
	members[3].Apply("kubectl", o.In(Deployment("web", "web:hotfix")))
	o.run(0, "workloads").prints("prod-3 (web:hotfix), test-*, all 6 (web:2)")
	o.run(0, "bundles").prints("14/14  all 14")
	listed := o.run(0, "history", "--state-namespace", string(o.Space)).prints("all 14")
	o.run(0, "history", runName.FindString(listed.stdout)).prints("create on all 14", "done     all 14: create", "test-13")

	for i := range contexts[:8] {
		contexts[i].Address = sandbox.FreeAddress()
	}
	o.setContexts(contexts...)
	o.run(2, "workloads").complains("error: prod-*, all 8: unreachable: connection refused\n")
}
