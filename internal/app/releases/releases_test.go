package releases

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"fleetdeck/fleet"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

// recordSecret takes the name, the revision, the status and the record.
const recordSecret = `apiVersion: v1
kind: Secret
metadata:
  namespace: default
  name: sh.helm.release.v1.%[1]s.v%[2]d
  labels: {owner: helm, name: %[1]s, version: "%[2]d", status: %[3]s}
type: helm.sh/release.v1
stringData: {release: %[4]q}
`

// inventory takes the key "release".
const inventory = `apiVersion: v1
kind: ConfigMap
metadata: {namespace: default, name: fleetdeck-shop, labels: {fleetdeck/state: inventory, fleetdeck/of: shop}}
data: {version: "1", count: "0", release: %q}
`

func record(name string, revision int, status helm.Status, version string) string {
	chart := kube.JSON(map[string]helm.ChartName{"metadata": {Name: name, Version: version}})
	stored := &helm.Record{Name: name, Revision: revision, Chart: chart}
	return fmt.Sprintf(recordSecret, name, revision, status, stored.Encode())
}

// rig is one member of its own, whose requests for Secrets are noted and can be refused.
type rig struct {
	Cluster
	fleet *fleet.Fleet
	// listStatus and getStatus, unless they are zero, are the answer to each such request.
	listStatus, getStatus atomic.Int32

	mu sync.Mutex
	// reads has the Secrets that were asked for in full. A list of whole Secrets is "secrets".
	reads []string
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{Cluster: Get(t, "eu").Partition("m")}
	kubeconfig := Kubeconfig(t, r.Through(r.intercept))
	members, err := fleet.Open(t.Context(), fleet.Options{Kubeconfigs: []string{kubeconfig}, Live: true})
	Check(t, err)
	t.Cleanup(members.Close)
	_, err = members.Settled(t.Context())
	Check(t, err)
	r.fleet = members
	return r
}

func (r *rig) intercept(w http.ResponseWriter, request *http.Request, server http.Handler) {
	var status int32
	switch {
	case strings.HasSuffix(request.URL.Path, "/secrets"):
		status = r.listStatus.Load()
	case strings.Contains(request.URL.Path, "/secrets/"):
		status = r.getStatus.Load()
	}
	if status != 0 {
		w.WriteHeader(int(status))
		_, _ = fmt.Fprint(w, `{"kind": "Status", "message": "the server's words"}`)
		return
	}
	isForMetadata := strings.Contains(request.Header.Get("Accept"), "PartialObjectMetadata")
	if strings.Contains(request.URL.Path, "/secrets") && !isForMetadata {
		r.mu.Lock()
		r.reads = append(r.reads, strings.TrimPrefix(path.Base(request.URL.Path), "sh.helm.release.v1."))
		r.mu.Unlock()
	}
	server.ServeHTTP(w, request)
}

// takeReads returns those since the last call, sorted.
func (r *rig) takeReads() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	reads := r.reads
	r.reads = nil
	slices.Sort(reads)
	return reads
}

func (r *rig) track(ctx context.Context, cache *Cache) *Tracker {
	return Track(ctx, r.fleet, Options{Engine: reconcile.New(r.fleet, reconcile.Options{}), Cache: cache})
}

func describe(survey *Survey) string {
	var lines []string
	for _, row := range survey.Rows {
		for _, instance := range row.Instances {
			const format = "%s %s v%d %s %s"
			lines = append(lines, fmt.Sprintf(format,
				instance.ChartTitle(), instance.Chart.Version, instance.Revision, instance.Status, instance.Keeper()))
		}
	}
	for _, problem := range survey.Errors {
		lines = append(lines, "error: "+problem.Message)
	}
	for _, problem := range survey.Notices {
		lines = append(lines, "notice: "+problem.Message)
	}
	if survey.Loading {
		lines = append(lines, "loading")
	}
	return strings.Join(lines, "\n")
}

func await(t *testing.T, tracker *Tracker, lines ...string) {
	t.Helper()
	Eventually(t, func() error { return Equal(describe(tracker.Get()), strings.Join(lines, "\n")) })
}

func TestOnlyTheNewestRecordIsReadAndOnlyOnce(t *testing.T) {
	r := newRig(t)
	r.Apply("helm", record("web", 9, helm.Superseded, "1.0.0"))
	r.Apply("helm", record("web", 10, helm.Deployed, "1.1.0"))
	r.Apply("helm-controller", record("db", 1, helm.Deployed, "2.0.0"))
	cache := &Cache{}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	tracker := r.track(ctx, cache)
	const db = "db 2.0.0 v1 deployed Flux"
	await(t, tracker, db, "web 1.1.0 v10 deployed helm")
	Check(t, Equal(r.takeReads(), "[db.v1 web.v10]"))

	r.Apply("helm", record("web", 11, helm.Failed, "1.2.0"))
	await(t, tracker, db, "web 1.2.0 v11 failed helm")
	Check(t, Equal(r.takeReads(), "[web.v11]"))

	stop()
	tracker = r.track(t.Context(), cache)
	await(t, tracker, db, "web 1.2.0 v11 failed helm")
	Check(t, Equal(r.takeReads(), "[]"))

	r.Delete(Space("default").Core("secrets", "sh.helm.release.v1.web.v11"))
	r.Delete(Space("default").Core("secrets", "sh.helm.release.v1.db.v1"))
	await(t, tracker, "web 1.1.0 v10 deployed helm")
}

func TestTheKeeperFollowsTheInventory(t *testing.T) {
	r := newRig(t)
	tracker := r.track(t.Context(), &Cache{})
	await(t, tracker)
	r.Apply("helm", record("web", 1, helm.Deployed, "1.0.0"))
	await(t, tracker, "web 1.0.0 v1 deployed helm")
	r.Apply("test", fmt.Sprintf(inventory, `{"namespace":"default","name":"web"}`))
	await(t, tracker, "web 1.0.0 v1 deployed bundle shop")
	r.Apply("test", fmt.Sprintf(inventory, `{"namespace":"elsewhere","name":"web"}`))
	await(t, tracker, "web 1.0.0 v1 deployed helm")
}

func TestADamagedRecordStopsNothingAndIsNotQuoted(t *testing.T) {
	r := newRig(t)
	r.Apply("helm", fmt.Sprintf(recordSecret, "bad", 3, helm.Deployed, "hunter2!"))
	r.Apply("helm", record("long", 1, helm.Deployed, strings.Repeat("é", 5000)))
	r.Apply("test", `{apiVersion: v1, kind: Secret, metadata: {namespace: default, name: no-record, labels: {owner: helm}}}`)
	Check(t, Equal(describe(Read(t.Context(), r.fleet.Snapshot().Members, Query{})), strings.Join([]string{
		"(unreadable)  v3 deployed helm",
		"long " + strings.Repeat("é", maxTextLength) + " v1 deployed helm",
		"notice: release default/bad: " + helm.ErrNotARecord.Error(),
	}, "\n")))
}

func TestARecordThatCouldNotBeReadIsTriedAgain(t *testing.T) {
	r := newRig(t)
	r.Apply("helm", record("web", 1, helm.Deployed, "1.0.0"))
	r.getStatus.Store(http.StatusBadRequest)
	tracker := r.track(t.Context(), &Cache{})
	await(t, tracker, "(unreadable)  v1 deployed helm",
		"error: release default/web: its record could not be read: the server answered 400 Bad Request")
	r.getStatus.Store(0)
	await(t, tracker, "web 1.0.0 v1 deployed helm")
}

func TestARefusalIsANoticeAndAnotherFailureAnError(t *testing.T) {
	r := newRig(t)
	r.Apply("helm", record("web", 1, helm.Deployed, "1.0.0"))
	read := func(query Query) string { return describe(Read(t.Context(), r.fleet.Snapshot().Members, query)) }
	r.getStatus.Store(http.StatusForbidden)
	Check(t, Contains(read(Query{}), "(unreadable)  v1 deployed", "notice: Helm's Secrets may be listed but not read"))
	r.listStatus.Store(http.StatusBadRequest)
	Check(t, Equal(read(Query{}), "error: cannot look for Helm releases: the server's words"))
	r.listStatus.Store(http.StatusForbidden)
	Check(t, Equal(read(Query{Namespace: "shop"}), "notice: Secrets may not be listed in shop, so Helm releases may be missing"))
	await(t, r.track(t.Context(), &Cache{}),
		"notice: Secrets may not be listed in all namespaces, so Helm releases may be missing; -n NAMESPACE looks in one")
}

func TestAMemberThatGoesDownLeavesTheRowsAndComesBack(t *testing.T) {
	t.Parallel()
	member := Get(t, "eu").Partition("m")
	member.Apply("helm", record("web", 1, helm.Deployed, "1.0.0"))
	link := member.Link(0)
	kubeconfig := Kubeconfig(t, sandbox.Context{Name: "m", Address: link.Address})
	members, err := fleet.Open(t.Context(), fleet.Options{Kubeconfigs: []string{kubeconfig}, Live: true})
	Check(t, err)
	t.Cleanup(members.Close)
	tracker := Track(t.Context(), members, Options{Engine: reconcile.New(members, reconcile.Options{}), Cache: &Cache{}})
	await(t, tracker, "web 1.0.0 v1 deployed helm")
	link.Cut()
	await(t, tracker)
	member.Apply("helm", record("web", 2, helm.Deployed, "1.1.0"))
	link.Restore()
	await(t, tracker, "web 1.1.0 v2 deployed helm")
}
