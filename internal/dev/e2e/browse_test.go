package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
)

func TestWorkloadsAcrossAHubsMembers(t *testing.T) {
	o := newOperator(t, "eu", "old", "us")
	group := Unique() + ".example"
	o.setContexts(o.first.Context(), Get(t, "old").Context())
	o.first.Apply("test", o.In(fmt.Sprintf(`---
apiVersion: v1
kind: Secret
metadata: {name: us}
type: solo.io/kubeconfig
stringData: {kubeconfig: %q}
`, Sandbox(t).Kubeconfig(Get(t, "us").Context()))))
	o.save("fleetdeck.yaml",
		fmt.Sprintf("hubs: [{context: eu, namespace: %s}]\n", o.Space),
		fmt.Sprintf("workloads: [{apiVersion: %s/v1, kind: Widget, desired: spec.size, ready: status.ready}]", group))
	for name, image := range map[string]string{"eu": "web:1", "old": "web:1", "us": "web:2"} {
		Get(t, name).Apply("test", o.In(Deployment("web", image)))
	}
	o.first.Apply("test", CRD(group)+o.In(Widget(group+"/v1", "w", 3)))
	Eventually(t, func() error { return Contains(o.run(0, "kinds", group).prints("eu (hub)").stdout, "served") })
	o.run(0, "workloads", "-n", string(o.Space)).prints("0/6    progressing  web:1   us (web:2)", "Widget", "0/3")
	o.run(0, "workloads", "-n", string(o.Space), "--context", "us", "-o", "json").compact().prints(
		`{"workloads":[{"cluster":"us","apiVersion":"apps/v1","kind":"Deployment","namespace":"` + string(o.Space) +
			`","name":"web","desired":2,"ready":0,"updated":0,"images":["web:2"],"health":"progressing",` +
			`"reason":"its controller has not seen the newest generation"}],"errors":[]}`)
}

func TestWorkloadsAreWatchedOnlyWhileShown(t *testing.T) {
	o := newOperatorWithControllers(t, "eu")
	var openWatches atomic.Int32
	o.setContexts(o.first.Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.URL.Query().Has("watch") && strings.HasSuffix(r.URL.Path, "/deployments") {
			openWatches.Add(1)
			defer openWatches.Add(-1)
		}
		server.ServeHTTP(w, r)
	}))
	deck := o.dashboard("-n", string(o.Space)).WaitFor("Clusters 1/1")
	Check(t, Equal(openWatches.Load(), "0"))
	deck.Press("4").WaitFor("No workloads.")
	o.first.Apply("test", o.In(o.Holdable(Deployment("web", "web:1"))))
	deck.WaitFor("0/2", "progressing")
	o.first.ReleasePods(o.Space)
	deck.WaitFor("2/2", "✓ healthy")
	Check(t, Equal(openWatches.Load(), "1"))
	deck.Press("1")
	Eventually(t, func() error { return Equal(openWatches.Load(), "0") })
}

func TestBrowsingAnObjectOnTwoClusters(t *testing.T) {
	o := newOperator(t, "eu", "us")
	o.first.Apply("test", o.In(Secret("s", "password: marker-one, same: x")))
	Get(t, "us").Apply("test", o.In(Secret("s", "password: marker-two, same: x")))
	o.first.Apply("test", o.In(fmt.Sprintf(`---
apiVersion: v1
kind: Event
metadata: {name: e}
type: Warning
reason: Odd
message: saw marker-one
involvedObject: {namespace: %s, uid: %q}
`, o.Space, o.first.Field(o.Core("secrets", "s"), "metadata.uid"))))
	deck := o.dashboard().WaitFor("Clusters 2/2").Press("enter").WaitFor("Kinds on eu")
	deck.Press("/secrets", "enter", "enter").WaitFor("Secret on eu", "TYPE")
	deck.Press("n", string(o.Space), "enter").WaitFor(": 1 object").Press("m").WaitFor("on 2 clusters", ": 2 objects")
	deck.Press("enter").WaitFor("password: (hidden)").Press("/kind", "enter").WaitFor("›kind: Secret")
	deck.Press("e").WaitFor("Warning  Odd: saw (hidden)").Press("esc").WaitFor("c compare")
	deck.Press("c", "enter").WaitFor("- eu, + us", "password: (hidden, changed)")
	Check(t, Lacks(deck.Screen(), "same:"))
	Check(t, Lacks(deck.Raw(), "marker-", "bWFya2Vy"))
}

func TestALogOpensFromAListOfObjects(t *testing.T) {
	o := newOperatorOfPartitions(t, "eu", "us")
	for _, cluster := range o.clusters {
		cluster.Apply("test", o.In(ConfigMap("a", "1")))
		cluster.Node().Run(o.Space, "web", "web-1", "web").Print("hello from " + cluster.Name)
	}
	deck := o.dashboard().WaitFor("Clusters 2/2").Press(":", "po", "enter").WaitFor("Pod on 2 clusters: 2 objects", "l log")
	Check(t, Lacks(deck.Press("G", "l").WaitFor("hello from us").Screen(), "hello from eu"))
	deck.Press("esc", "g", "enter").WaitFor("web-1 on eu").Press("l").WaitFor("hello from eu")
	deck.Press(":", "cm", "enter").WaitFor("ConfigMap on 2 clusters: 2 objects")
	Check(t, Lacks(deck.Press("l").WaitFor("Only pods and workloads have logs.").Screen(), "l log"))
}

func TestALongListComesInPages(t *testing.T) {
	o := newOperator(t, "us")
	count := 1100 * Rounds(1)
	o.first.Apply("test", o.In(numberedConfigMaps("c", 0, count, "1")+ConfigMap("zebra", "1")))
	deck := o.dashboard().WaitFor("Clusters 1/1")
	deck.Press("enter", "/configmaps", "enter", "enter", "n", string(o.Space), "enter")
	deck.WaitFor(string(o.Space) + ": 1000 objects so far")
	deck.Press("/zebra", "enter").WaitFor("1 object", "›"+string(o.Space)+"  zebra")
	deck.Press("esc").WaitFor(fmt.Sprint(count+1, " objects"))
}

func TestSelectedClustersNarrowTheOtherViews(t *testing.T) {
	o := newOperator(t, "eu", "us")
	deck := o.save("a.yaml", ConfigMap("a", "1")).dashboard("-f", "a.yaml").WaitFor("Clusters 2/2", "Changes 1 ")
	deck.Press("o").WaitFor("Sorted by state").Press("G", "space").WaitFor("●  us", "only 1 cluster")
	deck.Press("3").WaitFor("1 of 2").Press("A").Confirm().WaitFor("finished: 1 done")
	o.first.Expect(o.ConfigMap("a"), "kind", Missing)
	deck.Press("1").WaitFor("in sync", "1 pending")
}

func TestSigningInAndOpeningAShell(t *testing.T) {
	o := newOperator(t, "eu")
	kubectl, err := sandbox.Kubectl(t.Context(), os.Stderr)
	Check(t, err)
	config := Sandbox(t).Config(sandbox.Context{Name: "arn:a/b c", Address: o.first.Address}, Get(t, "us").Context())
	config.AuthInfos["us"] = &api.AuthInfo{Exec: &api.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1beta1",
		Command:    "sh",
		Args:       []string{"-c", `echo Token? >&2; read token </dev/tty && echo "{\"status\":{\"token\":\"$token\"}}"`},
	}}
	Check(t, clientcmd.WriteToFile(*config, filepath.Join(o.home, ".kube", "config")))
	deck := o.dashboard().WaitFor("unauthorized", "Clusters 1/2")
	deck.Press("o", "g").WaitFor("›us").PressAlone("i").WaitFor("Token?")
	deck.Press(Sandbox(t).Token("admin"), "enter").WaitFor("Clusters 2/2")
	deck.Press("k").WaitFor("›arn").PressAlone("s").WaitFor("kubectl now acts on")
	deck.Press("echo in $("+kubectl+" config current-context).", "enter").WaitFor("in arn:a/b c.")
	deck.Press("ctrl+c", "exit", "enter").WaitFor("Clusters 2/2").Quit()
}
