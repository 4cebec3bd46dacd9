package e2e_test

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
)

const twoNodes = `{apiVersion: v1, kind: Node, metadata: {name: up}, spec: {unschedulable: true},
  status: {conditions: [{type: Ready, status: "True"}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: lost}, status: {conditions: [{type: Ready, status: Unknown}]}}
`

// readHealthOf runs a HealthReader until the test ends. The function waits until a member's health, printed, has each part.
func readHealthOf(t *testing.T, contexts ...sandbox.Context) (*inspect.HealthReader, func(name string, parts ...string)) {
	options := fleet.Options{Kubeconfigs: []string{Kubeconfig(t, contexts...)}, Live: true, Timeout: time.Hour}
	members, err := fleet.Open(t.Context(), options)
	Check(t, err)
	t.Cleanup(members.Close)
	reader := inspect.NewHealthReader(members, inspect.Query{Registry: discovery.NewRegistry()})
	ctx, stop := context.WithCancel(t.Context())
	t.Cleanup(stop)
	go reader.Run(ctx)
	return reader, func(name string, parts ...string) {
		t.Helper()
		Eventually(t, func() error {
			return Contains(fmt.Sprintf("%+v", reader.Get().Of(members.Snapshot().Member(name))), parts...)
		})
	}
}

func TestHealthCountsNodesAndWorkloadsAndSaysWhatIsForbidden(t *testing.T) {
	t.Parallel()
	OnNewestAndOldest(t, func(t *testing.T, name string) {
		cluster := Get(t, name).Partition("admin")
		cluster.Apply("test", twoNodes+Space("default").In(Deployment("web", "web:1")+Job("running", "job:1")))
		silent := cluster.Link(0)
		silent.Freeze()
		_, await := readHealthOf(t, cluster.Context(),
			sandbox.Context{Name: "tenant", Address: cluster.Address, User: "tenant"},
			sandbox.Context{Name: "silent", Address: silent.Address})
		await("admin", "Nodes:{Total:2 Troubled:1 Troubles:[Node lost: NotReady] Errors:[]",
			"Workloads:{Total:2 Troubled:1 Troubles:[Deployment default/web: ")
		await("tenant", "cannot read nodes: ", "cannot read apps/v1/Deployment: ", "IsForbidden:true")
	})
}

func TestHealthCountsTheFailedJobsOfACronJobOnceAndUntilItSucceeds(t *testing.T) {
	t.Parallel()
	NeedsOldest(t) // newer servers are strict about the status that a Job may be given
	cluster := Get(t, "old").Partition("old")
	const batch = "/apis/batch/v1/namespaces/default/"
	setStatus := func(object, status string) {
		Check(t, cluster.Patch(t.Context(), "test", batch+object+"/status", types.MergePatchType, `{"status":`+status+`}`))
	}
	cluster.Apply("test", Space("default").In(cronJob("batch/v1", "nightly")))
	owner := fmt.Sprintf("ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: nightly, uid: %q, controller: true}]",
		cluster.Field(batch+"cronjobs/nightly", "metadata.uid"))
	for name, metadata := range map[string]string{"run-1": owner, "run-2": owner, "lone": "labels: {}"} {
		cluster.Apply("test", Space("default").In(WithMetadata(Job(name, "job:1"), metadata)))
		setStatus("jobs/"+name, `{"conditions":[{"type":"Failed","status":"True"}]}`)
	}
	reader, await := readHealthOf(t, cluster.Context())
	await("old", "Workloads:{Total:4 Troubled:2 ", "Job default/run-")
	setStatus("cronjobs/nightly", fmt.Sprintf(`{"lastSuccessfulTime":%q}`, time.Now().Add(time.Minute).Format(time.RFC3339)))
	reader.ReadAgain(0)
	await("old", "Workloads:{Total:4 Troubled:1 Troubles:[Job default/lone")
}

func TestHealthIsReadOnlyOnDemand(t *testing.T) {
	t.Parallel()
	cluster := Get(t, "eu").Partition("eu")
	var probes, lists atomic.Int32
	counted := cluster.Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if resource := path.Base(r.URL.Path); resource == "nodes" || strings.HasPrefix(r.URL.Path, "/apis/apps/v1/") {
			lists.Add(1)
		} else {
			probes.Add(1)
		}
		server.ServeHTTP(w, r)
	})
	link, err := sandbox.NewLink(counted.Address, 0)
	Check(t, err)
	t.Cleanup(link.Close)
	reader, await := readHealthOf(t, sandbox.Context{Name: "eu", Address: link.Address})
	await("eu", "Nodes:{Total:0", "Workloads:{Total:0")

	reader.ReadAgain(time.Hour)
	probes.Store(0)
	Eventually(t, func() error { return Equal(probes.Load() >= 2, "true") })
	Check(t, Equal(lists.Load(), "4"))

	cluster.Apply("test", twoNodes)
	reader.ReadAgain(0)
	await("eu", "Nodes:{Total:2")

	cluster.Apply("test", Space("default").In(Deployment("web", "web:1")))
	link.Cut()
	await("eu", "<nil>")
	link.Restore()
	await("eu", "Workloads:{Total:1 Troubled:1")

	cluster.Apply("test", Space("default").In(Deployment("api", "api:1")))
	reader.ReadAfterRun([]string{"eu"})
	await("eu", "Workloads:{Total:2 Troubled:2")
	cluster.Delete(Space("default").Deployment("api"))
	await("eu", "Workloads:{Total:1 Troubled:1") // from a recheck
}
