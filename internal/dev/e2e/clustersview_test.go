package e2e_test

import (
	"testing"

	. "fleetdeck/internal/dev/testbed"
)

func TestTheClustersViewReadsHealthWhenItOpensAfterARunAndOnRefresh(t *testing.T) {
	o := newOperator(t)
	cluster := Get(t, "eu").Partition("eu")
	o.Space = NewSpace(cluster)
	o.setContexts(cluster.Context())
	deck := o.save("web.yaml", Deployment("web", "web:1")).dashboard("-f", "web.yaml")
	deck.WaitFor("no nodes, no workloads; just read")
	deck.Press("3").WaitFor("Changes 1]").Press("A").Confirm().WaitFor("finished: 1 done")
	deck.Press("1").WaitFor("! 1 unhealthy", "Deployment "+string(o.Space)+"/web: ")
	cluster.Apply("test", twoNodes)
	deck.Press("r").WaitFor("! 1/2", "Node lost: NotReady").Quit()
}
