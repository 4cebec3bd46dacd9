package e2e_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/secret"
)

func TestACrashLoopIsFiveKeysFromItsLogAndFiveMoreFromARestart(t *testing.T) {
	o := newOperatorWithControllers(t, "eu", "old", "us")
	eu := o.clusters[0]
	old := o.clusters[1]
	us := o.clusters[2]
	for _, cluster := range []Cluster{eu, us} {
		cluster.Apply("test", o.In(Deployment("api", "api:1")+Deployment("web", CrashingImage)))
		cluster.Await(o.Deployment("api"), "status.availableReplicas", "2")
	}
	old.Apply("test", o.In(Deployment("web", "web:1")))
	old.Await(o.Deployment("web"), "status.availableReplicas", "2")

	deck := o.dashboard("-n", string(o.Space)).WaitFor("Clusters 3/3")
	deck.Press("4").WaitFor("›Deployment "+string(o.Space)+"/web", "2 pods in CrashLoopBackOff on eu, us", "api:1")
	deck.Press("enter").WaitFor("unhealthy on 2 of 3 clusters: eu, us", "›eu", "✗ CrashLoopBackOff", "✓ Running", "code 1, ",
		sandbox.NodeName, "1 warning;", "4x BackOff on eu, us: Back-off restarting failed container")
	deck.Press("p").WaitFor(sandbox.PreviousLog)

	deck.Press("esc").WaitFor("LAST EXIT")
	deck.Press("u").WaitFor("● eu, us")
	deck.Press("t").WaitFor("restartedAt")
	deck.Press("A").Confirm().WaitFor("finished: 2 done")
	for _, cluster := range []Cluster{eu, us} {
		cluster.Await(o.Deployment("web"), `metadata.annotations["deployment.kubernetes.io/revision"]`, "2")
	}
	old.Expect(o.Deployment("web"), "metadata.generation", "1")
	deck.Quit()
}

func TestThePodsScreenNamesMembersThatHangOrForbidAndClosesItsWatches(t *testing.T) {
	o := newOperatorWithControllers(t, "eu", "old", "us")
	for _, cluster := range o.clusters {
		cluster.Apply("test", o.In(Deployment("web", "web:1")))
		cluster.Await(o.Deployment("web"), "status.availableReplicas", "2")
	}
	isOfScreen := func(r *http.Request) bool {
		return strings.HasSuffix(r.URL.Path, "/pods") || strings.HasSuffix(r.URL.Path, "/events")
	}
	var open atomic.Int32
	counting := o.clusters[0].Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if isOfScreen(r) {
			open.Add(1)
			defer open.Add(-1)
		}
		server.ServeHTTP(w, r)
	})
	hanging := o.clusters[1].Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if isOfScreen(r) {
			<-r.Context().Done()
			return
		}
		server.ServeHTTP(w, r)
	})
	forbidding := o.clusters[2].Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/pods") {
			http.Error(w, "not for you", http.StatusForbidden)
			return
		}
		server.ServeHTTP(w, r)
	})
	o.setContexts(counting, hanging, forbidding)
	deck := o.dashboard("-n", string(o.Space), "--timeout", "1h").Press("4").WaitFor("6/6")
	deck.Press("enter").WaitFor("2 pods on 3 clusters", "✓ Running", "? pods not read", "waiting for old", "us: cannot read pods")
	Eventually(t, func() error { return Equal(open.Load(), "2") })
	deck.Press("esc")
	Eventually(t, func() error { return Equal(open.Load(), "0") })
}

// trackPods returns a function that waits until the pods and the warnings of an object on a cluster are as wanted.
func trackPods(o *operator, kind schema.GroupVersionKind, name string, contexts ...sandbox.Context) func(pods, warnings string) {
	options := fleet.Options{Kubeconfigs: []string{Kubeconfig(o.t, contexts...)}, Live: true, Timeout: time.Hour}
	members, err := fleet.Open(o.t.Context(), options)
	Check(o.t, err)
	o.t.Cleanup(members.Close)
	ctx, stop := context.WithCancel(o.t.Context())
	o.t.Cleanup(stop)
	ref := inspect.Ref{GroupVersionKind: kind, Namespace: string(o.Space), Name: name}
	tracker := inspect.TrackPods(ctx, members, inspect.PodQuery{Workload: ref, WithWarnings: true})
	return func(wantPods, wantWarnings string) {
		o.t.Helper()
		Eventually(o.t, func() error {
			found := tracker.Get()
			var pods, warnings []string
			for _, pod := range found.Pods {
				pods = append(pods, pod.Member+":"+pod.Containers[0].Name)
			}
			for _, warning := range found.Warnings {
				line := fmt.Sprintf("%s %s %v %s", warning.Kind, warning.Reason, warning.Members, warning.Message)
				warnings = append(warnings, line)
			}
			if found.Loading || len(found.Problems) > 0 {
				return fmt.Errorf("it waits for %v, and has the problems %v", found.Awaited, found.Problems)
			}
			return Equal(strings.Join(pods, " ")+"; "+strings.Join(warnings, "; "), wantPods+"; "+wantWarnings)
		})
	}
}

var deploymentKind = schema.GroupVersionKind{Group: "apps", Kind: "Deployment"}

func TestAWorkloadShowsOnlyItsOwnPodsAndEachOnce(t *testing.T) {
	o := newOperatorWithControllers(t, "eu")
	canary := strings.NewReplacer("{app: canary}", "{app: web, track: canary}", "name: web", "name: canary").
		Replace(Deployment("canary", "web:2"))
	const others = `---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {track: canary}, ports: [{port: 80}]}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: backup}
spec:
  schedule: "0 0 1 1 *"
  suspend: true
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: backup, image: backup}]}}}}
`
	o.first.Apply("test", o.In(Deployment("web", "web:1")+canary+Job("backup-by-hand", "j")))
	o.first.Apply("test", strings.ReplaceAll(others, "metadata: {", "metadata: {namespace: "+string(o.Space)+", "))
	owner := fmt.Sprintf("ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: backup, controller: true, uid: %q}]",
		o.first.Field("/apis/batch/v1/namespaces/"+string(o.Space)+"/cronjobs/backup", "metadata.uid"))
	o.first.Apply("test", o.In(WithMetadata(Job("backup-1", "j"), owner)))
	alias := o.first.Context()
	alias.Name = "eu-again"

	trackPods(o, schema.GroupVersionKind{Kind: "Service"}, "web", o.first.Context())("eu:canary eu:canary", "")
	trackPods(o, schema.GroupVersionKind{Group: "batch", Kind: "CronJob"}, "backup", o.first.Context())("eu:backup-1",
		"CronJob UnexpectedJob [eu] Saw a job that the controller did not create or forgot: backup-1")
	await := trackPods(o, deploymentKind, "web", o.first.Context())
	await("eu:web eu:web", "")
	o.first.Delete(o.Deployment("web"))
	await("", "")
	o.first.Apply("test", o.In(strings.Replace(Deployment("web", "web:1"), "- {name: web", "- {name: again", 1)))
	await("eu:again eu:again", "")

	o.setContexts(o.first.Context(), alias)
	o.dashboard("-n", string(o.Space)).WaitFor("Clusters 2/2").Press("4").WaitFor("/web").
		Press("/deployment /web", "enter", "enter").WaitFor("2 pods on 1 cluster")
}

func TestWarningsThatDifferOnlyInThePodAreCountedOnce(t *testing.T) {
	o := newOperatorWithControllers(t, "eu", "us")
	for _, cluster := range o.clusters {
		cluster.Apply("test", o.In(`---
apiVersion: v1
kind: ResourceQuota
metadata: {name: one}
spec: {hard: {pods: "1"}}
`))
		cluster.Await(o.Core("resourcequotas", "one"), "status.used", "map[pods:0]")
		cluster.Apply("test", o.In(Deployment("web", "web:1")))
		cluster.Await(o.Deployment("web"), "status.availableReplicas", "1")
		cluster.Apply("test", o.In(Deployment("web-2", "web:1")))
	}
	const refused = `FailedCreate [eu us] Error creating: pods "<pod>" is forbidden: exceeded quota: one, ` +
		"requested: pods=1, used: pods=1, limited: pods=1"
	trackPods(o, deploymentKind, "web-2", o.clusters[0].Context(), o.clusters[1].Context())("", "ReplicaSet "+refused)

	withoutReplicaSets := o.clusters[1].Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.Contains(r.URL.Path, "/replicasets") {
			http.Error(w, "not for you", http.StatusForbidden)
			return
		}
		server.ServeHTTP(w, r)
	})
	trackPods(o, deploymentKind, "web-2", o.first.Context(), withoutReplicaSets)("", "ReplicaSet "+refused)
}

func TestWarningsOfAPodLoseItsNameItsAddressAndItsDecryptedValues(t *testing.T) {
	o := newOperator(t, "eu")
	o.first.Apply("test", o.In(fmt.Sprintf(`---
apiVersion: v1
kind: ServiceAccount
metadata: {name: default}
---
apiVersion: v1
kind: Pod
metadata: {name: web-1, annotations: {%s: "spec/containers/[app]/image"}}
spec: {containers: [{name: app, image: marker-one}]}
`, secret.MarksAnnotation)))
	path := o.Core("pods", "web-1")
	o.first.Edit("kubelet", path+"/status", `{"status":{"podIP":"10.0.0.1"}}`)
	uid := o.first.Field(path, "metadata.uid")
	event := func(name, kind, uid, message string) string {
		return o.In(fmt.Sprintf(`---
apiVersion: v1
kind: Event
metadata: {name: %s}
type: %s
reason: Odd
message: %q
involvedObject: {kind: Pod, namespace: %s, uid: %q}
`, name, kind, message, o.Space, uid))
	}
	o.first.Apply("test", event("a", "Warning", uid,
		fmt.Sprintf("web-1_%s(%s) web-1, not web-10, at 10.0.0.1:80, not 10.0.0.12, pulls marker-one", o.Space, uid))+
		event("b", "Normal", uid, "all is well")+event("c", "Warning", "another", "of another pod"))
	trackPods(o, schema.GroupVersionKind{Kind: "Pod"}, "web-1", o.first.Context())("eu:app",
		"Pod Odd [eu] <pod> <pod>, not web-10, at <ip>:80, not 10.0.0.12, pulls (hidden)")
}
