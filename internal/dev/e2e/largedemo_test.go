package e2e_test

import (
	"io"
	"os"
	"strings"
	"testing"

	"fleetdeck/internal/dev/sandbox/demofleet"
	. "fleetdeck/internal/dev/testbed"
)

// It starts three servers of its own, so it does not run beside the others.
func TestTheLargeDemoHasDistinctMembersAndOneHotfix(t *testing.T) {
	var progress strings.Builder
	demo, err := demofleet.StartLarge(t.Context(), binary, demofleet.MinMembers, io.MultiWriter(&progress, os.Stderr))
	Check(t, err)
	defer demo.Close()
	Check(t, Contains(&progress, "20 members that share three API servers"))
	output := func(status string, args ...string) string {
		t.Helper()
		cmd := demo.Command(t.Context(), args...)
		printed, _ := cmd.CombinedOutput()
		if err := Equal(cmd.ProcessState.ExitCode(), status); err != nil {
			t.Fatalf("%v: %v\n%s", args, err, printed)
		}
		return string(printed)
	}
	Check(t, Lacks(output("0", "clusters"), "same cluster"))
	Check(t, Contains(output("0", "workloads"), "prod-ap-2, prod-eu-2, prod-us-5: 2 pods in CrashLoopBackOff"))
	previousLog := output("0", "logs", "deploy/web", "-n", "shop", "--previous", "--context", "prod-eu-2")
	Check(t, Contains(previousLog, "the cache is corrupt"))
	plan := output("1", "plan", "-o", "json")
	Check(t, Contains(plan, "web:1.8.2", "web:1.8.3-hotfix", "prod-us-3.shop.example.com", "staging-eu-1.shop.example.com"))
	output("0", "apply", "--yes")
	output("0", "plan")
}

func TestPartitionsOfOneServerHoldTheirOwnObjects(t *testing.T) {
	o := newOperator(t)
	first := Get(t, "eu").Partition("first")
	second := Get(t, "eu").Partition("second")
	o.Space = NewSpace(first, second)
	o.setContexts(first.Context(), second.Context())
	deck := o.save("web.yaml", Deployment("web", "web:1")).dashboard("-f", "web.yaml").Press("3").WaitFor("/web", "2 of 2")
	deck.Press("A").Confirm().WaitFor("finished: 2 done").Press("esc").WaitFor("2 of 2 clusters in sync")

	second.Apply("kubectl", o.In(Deployment("web", "web:hotfix")))
	deck.WaitFor("web:hotfix", "1 of 2").Quit()
	first.Expect(o.Deployment("web"), Image, "web:1")
	Check(t, Equal(first.Names("/apis/apps/v1/deployments"), "[web]"))
	Check(t, Equal(first.Names("/api/v1/namespaces"), "[default kube-system "+string(o.Space)+"]"))
}
