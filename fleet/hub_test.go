package fleet_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/tools/clientcmd/api"

	"fleetdeck/fleet"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
)

// hub is a namespace on one real cluster whose Secrets lead to another.
type hub struct {
	Cluster
	Space
	member Cluster
}

func newHub(t *testing.T) hub {
	t.Helper()
	return hub{Get(t, "eu"), NewSpace(Get(t, "eu")), Get(t, "old")}
}

func (h hub) put(name, kind string, labels, data map[string]string) {
	h.Apply("test", fmt.Sprintf(`{"apiVersion":"v1","kind":"Secret","metadata":{"namespace":%q,"name":%q,"labels":%s},"type":%q,"stringData":%s}`,
		h.Space, name, kube.JSON(labels), kind, kube.JSON(data)))
}

func (h hub) putKubeconfig(name, kubeconfig string) {
	h.put(name, "Opaque", map[string]string{"sigs.k8s.io/multicluster-runtime-kubeconfig": "true"}, map[string]string{"kubeconfig": kubeconfig})
}

func (h hub) options(change func(*fleet.Hub)) fleet.Options {
	one := fleet.Hub{Context: h.Name, Namespace: string(h.Space)}
	if change != nil {
		change(&one)
	}
	return fleet.Options{Hubs: []fleet.Hub{one}}
}

func outside(hub *fleet.Hub) { hub.Outside = true }

func TestEveryFormatOfHubSecret(t *testing.T) {
	t.Parallel()
	h, box := newHub(t), Sandbox(t)
	config := string(box.Kubeconfig(h.member.Context()))
	capi, argo := map[string]string{"cluster.x-k8s.io/cluster-name": "capi", "env": "prod"}, map[string]string{"argocd.argoproj.io/secret-type": "cluster"}
	h.put("s1", "solo.io/kubeconfig", nil, map[string]string{"solo-kit": config})
	h.put("skv2", "solo.io/kubeconfig", nil, map[string]string{"kubeconfig": config})
	h.put("capi-kubeconfig", "cluster.x-k8s.io/secret", capi, map[string]string{"value": config})
	h.put("capi-ca", "cluster.x-k8s.io/secret", capi, map[string]string{"tls.key": "private-marker"})
	h.put("s2", "Opaque", argo, map[string]string{"name": "argo", "server": "https://" + h.member.Address,
		"config": fmt.Sprintf(`{"bearerToken":%q,"tlsClientConfig":{"serverName":%q,"caData":%s}}`, box.Token("admin"), sandbox.ServerName, kube.JSON(box.CA()))})
	h.put("s3", "Opaque", argo, map[string]string{"name": "argo-own", "server": "https://kubernetes.default.svc"})
	h.put("s4", "Opaque", map[string]string{"istio/multiCluster": "true"}, map[string]string{"istio-1": config, "istio-2": config})
	h.putKubeconfig("runtime", config)
	h.putKubeconfig("bad", "token: {private-marker")
	h.put("flux", "Opaque", map[string]string{"fleet": "yes"}, map[string]string{"value.yaml": config})
	h.put("unrelated", "Opaque", nil, map[string]string{"password": "private-marker"})

	var mu sync.Mutex
	var sent strings.Builder
	through := h.Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		r.Header.Set("Accept-Encoding", "identity")
		server.ServeHTTP(tap{w, func(p []byte) { mu.Lock(); sent.Write(p); mu.Unlock() }}, r)
	})
	f := open(t, h.options(func(hub *fleet.Hub) { hub.Selector = "fleet=yes" }), Kubeconfig(t, through))
	snapshot := await(t, f, "argo=ready argo-own=ready bad=invalid capi=ready eu=ready flux=ready istio-1=ready istio-2=ready runtime=ready skv2=ready solo-kit=ready")
	Check(t, Equal([]string{snapshot.Member("capi").Labels["env"], snapshot.Member("argo").Version, fmt.Sprint(snapshot.Member("eu").Hub)}, "[prod v1.24.3 true]"))
	Check(t, Equal(snapshot.Member("argo-own").Identity, snapshot.Member("eu").Identity))
	Check(t, Lacks(snapshot.Member("bad").Cause, "private-marker"))
	mu.Lock()
	defer mu.Unlock()
	Check(t, Contains(sent.String(), base64.StdEncoding.EncodeToString([]byte(config))))
	Check(t, Lacks(sent.String(), base64.StdEncoding.EncodeToString([]byte("private-marker"))))
}

type tap struct {
	http.ResponseWriter
	see func([]byte)
}

func (t tap) Write(p []byte) (int, error) {
	t.see(p)
	return t.ResponseWriter.Write(p)
}

func (t tap) Unwrap() http.ResponseWriter { return t.ResponseWriter }

func TestHubMembersRotateLeaveAndOutliveTheHub(t *testing.T) {
	t.Parallel()
	h, box := newHub(t), Sandbox(t)
	link := h.Link(0)
	f := open(t, h.options(outside), Kubeconfig(t, sandbox.Context{Name: "eu", Address: link.Address}))
	events := make(chan string, 100)
	go func() {
		for event := range f.Subscribe(t.Context()) {
			events <- fmt.Sprint(event.Type, " ", event.Member.Name, " ", event.Member.RESTConfig().BearerToken == box.Token("admin"))
		}
	}()
	good := string(box.Kubeconfig(h.member.Context()))
	h.putKubeconfig("a", strings.Replace(good, box.Token("admin"), "expired", 1))
	await(t, f, "a=unauthorized")
	Check(t, Equal(<-events, "added a false"))
	h.putKubeconfig("a", good)
	if await(t, f, "a=ready").HubCatalogs()["eu"] == nil {
		t.Error("a hub that is no member has no catalog")
	}
	Check(t, Equal(<-events, "changed a true"))

	link.Cut()
	Eventually(t, func() error {
		return Contains(fmt.Sprint(f.Snapshot().Member("a").Stale, f.Snapshot().Problems), "true [hub eu: unreachable")
	})
	Check(t, Equal(states(f), "a=ready"))
	h.Delete(h.Core("secrets", "a"))
	link.Restore()
	await(t, f, "")
	Check(t, Equal(<-events, "removed a true"))
}

func TestEqualNamesStayDistinct(t *testing.T) {
	t.Parallel()
	one, two := newHub(t), newHub(t)
	config := string(Sandbox(t).Kubeconfig(one.member.Context()))
	one.putKubeconfig("eu", config)
	one.putKubeconfig("twin", config)
	two.putKubeconfig("twin", config)
	hubs := []fleet.Hub{{Context: "eu", Namespace: string(one.Space)}, {Context: "second", Namespace: string(two.Space), Outside: true}}
	for range 2 {
		await(t, open(t, fleet.Options{Hubs: slices.Clone(hubs)}, Kubeconfig(t, named(one.Cluster, "eu", "second")...)), "eu=ready eu@eu=ready twin@eu=ready twin@second=ready")
		slices.Reverse(hubs)
	}
}

func TestAHubSecretRunsNothingUnlessAllowed(t *testing.T) {
	t.Parallel()
	h, box := newHub(t), Sandbox(t)
	ran := filepath.Join(t.TempDir(), "ran")
	command := script(t, "touch "+ran+"\n"+printToken(box.Token("admin")))
	for name, user := range map[string]*api.AuthInfo{
		"exec": execUser(command), "file": {TokenFile: Write(t, filepath.Join(t.TempDir(), "token"), box.Token("admin"))},
		"provider": {AuthProvider: &api.AuthProviderConfig{Name: "gcp"}},
	} {
		config := box.Config(h.member.Context())
		config.AuthInfos["old"] = user
		h.putKubeconfig(name, text(t, config))
	}
	h.put("argo", "Opaque", map[string]string{"argocd.argoproj.io/secret-type": "cluster"}, map[string]string{"server": "https://" + h.member.Address,
		"config": fmt.Sprintf(`{"execProviderConfig":{"command":%q},"tlsClientConfig":{"caData":%s}}`, command, kube.JSON(box.CA()))})
	kubeconfig := Kubeconfig(t, h.Context())
	snapshot := await(t, open(t, h.options(outside), kubeconfig), "argo=invalid exec=invalid file=invalid provider=invalid")
	Check(t, Contains(snapshot.Member("exec").Cause+snapshot.Member("file").Cause, "allowExec", "allowFiles"))
	if _, err := os.Stat(ran); err == nil || snapshot.Member("exec").CanSignIn() || snapshot.Member("exec").RESTConfig() != nil {
		t.Fatal("the command has run, or could")
	}
	await(t, open(t, h.options(func(hub *fleet.Hub) { hub.Outside, hub.AllowExec, hub.AllowFiles = true, true, true }), kubeconfig), "argo=ready exec=ready file=ready provider=invalid")
}

func TestAHubThatForbidsSaysWhatToGrant(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	f := open(t, h.options(nil), Kubeconfig(t, sandbox.Context{Name: "eu", Address: h.Address, User: "viewer"}))
	snapshot, err := f.Settled(t.Context())
	Check(t, err)
	Check(t, Contains(snapshot.Problems, "hub eu: cannot list or watch secrets in namespace", "grant list and watch"))
}

// It counts goroutines, so it does not run in parallel.
func TestNothingIsLeftOfMembersThatCameAndWent(t *testing.T) {
	h := newHub(t)
	link := h.Link(0)
	config := string(Sandbox(t).Kubeconfig(sandbox.Context{Name: "m", Address: link.Address}))
	f := open(t, h.options(outside), Kubeconfig(t, h.Context()))
	h.putKubeconfig("stays", config)
	await(t, f, "stays=ready")
	var before int
	Eventually(t, func() error { // until the watches of the first member have opened
		last := before
		before = runtime.NumGoroutine()
		return Equal(before, fmt.Sprint(last))
	})
	many, want := map[string]string{}, ""
	for i := range 200 {
		many[fmt.Sprintf("m%03d", i)], want = config, want+fmt.Sprintf("m%03d=ready ", i)
	}
	h.put("many", "Opaque", map[string]string{"istio/multiCluster": "true"}, many)
	await(t, f, want+"stays=ready")
	h.Delete(h.Core("secrets", "many"))
	await(t, f, "stays=ready")
	Eventually(t, func() error {
		return Equal([]int{link.Connections(), max(0, runtime.NumGoroutine()-before-4)}, "[1 0]")
	})
}
