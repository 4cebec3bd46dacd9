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
	eu := Get(t, "eu")
	return hub{Cluster: eu, Space: NewSpace(eu), member: Get(t, "old")}
}

func (h hub) putSecret(name, secretType string, labels, data map[string]string) {
	const format = `{"apiVersion":"v1","kind":"Secret",
"metadata":{"namespace":%q,"name":%q,"labels":%s},"type":%q,"stringData":%s}`
	h.Apply("test", fmt.Sprintf(format, h.Space, name, kube.JSON(labels), secretType, kube.JSON(data)))
}

// putKubeconfig lists a member as multicluster-runtime does.
func (h hub) putKubeconfig(name, kubeconfig string) {
	labels := map[string]string{"sigs.k8s.io/multicluster-runtime-kubeconfig": "true"}
	h.putSecret(name, "Opaque", labels, map[string]string{"kubeconfig": kubeconfig})
}

// options name this hub. change, if not nil, adjusts its settings.
func (h hub) options(change func(*fleet.Hub)) fleet.Options {
	one := fleet.Hub{Context: h.Name, Namespace: string(h.Space)}
	if change != nil {
		change(&one)
	}
	return fleet.Options{Hubs: []fleet.Hub{one}}
}

// outside keeps the hub itself out of the fleet.
func outside(settings *fleet.Hub) { settings.Outside = true }

// argoLabels mark a Secret as one of Argo CD's clusters.
var argoLabels = map[string]string{"argocd.argoproj.io/secret-type": "cluster"}

func TestEveryFormatOfHubSecret(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	box := Sandbox(t)
	config := string(box.Kubeconfig(h.member.Context()))
	capi := map[string]string{"cluster.x-k8s.io/cluster-name": "capi", "env": "prod"}
	argoConfig := fmt.Sprintf(`{"bearerToken":%q,"tlsClientConfig":{"serverName":%q,"caData":%s}}`,
		box.Token("admin"), sandbox.ServerName, kube.JSON(box.CA()))
	h.putSecret("s1", "solo.io/kubeconfig", nil, map[string]string{"solo-kit": config})
	h.putSecret("skv2", "solo.io/kubeconfig", nil, map[string]string{"kubeconfig": config})
	h.putSecret("capi-kubeconfig", "cluster.x-k8s.io/secret", capi, map[string]string{"value": config})
	h.putSecret("capi-ca", "cluster.x-k8s.io/secret", capi, map[string]string{"tls.key": "private-marker"})
	h.putSecret("s2", "Opaque", argoLabels, map[string]string{
		"name": "argo", "server": "https://" + h.member.Address, "config": argoConfig,
	})
	h.putSecret("s3", "Opaque", argoLabels, map[string]string{"name": "argo-own", "server": "https://kubernetes.default.svc"})
	h.putSecret("s4", "Opaque", map[string]string{"istio/multiCluster": "true"},
		map[string]string{"istio-1": config, "istio-2": config})
	h.putKubeconfig("runtime", config)
	h.putKubeconfig("bad", "token: {private-marker")
	h.putSecret("flux", "Opaque", map[string]string{"fleet": "yes"}, map[string]string{"value.yaml": config})
	h.putSecret("unrelated", "Opaque", nil, map[string]string{"password": "private-marker"})

	var sent transcript
	through := h.Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		r.Header.Set("Accept-Encoding", "identity")
		server.ServeHTTP(recordingWriter{ResponseWriter: w, transcript: &sent}, r)
	})
	f := openLive(t, h.options(func(settings *fleet.Hub) { settings.Selector = "fleet=yes" }), Kubeconfig(t, through))
	snapshot := awaitStates(t, f, "argo=ready argo-own=ready bad=invalid capi=ready eu=ready flux=ready "+
		"istio-1=ready istio-2=ready runtime=ready skv2=ready solo-kit=ready")
	Check(t, Equal(snapshot.Member("capi").Labels["env"], "prod"))
	Check(t, Equal(snapshot.Member("eu").Hub, "true"))
	Check(t, Equal(snapshot.Member("argo").Identity, identityOf(h.member)))
	Check(t, Equal(snapshot.Member("argo-own").Identity, snapshot.Member("eu").Identity))
	Check(t, Lacks(snapshot.Member("bad").Cause, "private-marker"))
	Check(t, Contains(sent.String(), base64.StdEncoding.EncodeToString([]byte(config))))
	Check(t, Lacks(sent.String(), base64.StdEncoding.EncodeToString([]byte("private-marker"))))

	t.Run("1.24", func(t *testing.T) {
		NeedsOldest(t)
		Check(t, Equal(snapshot.Member("argo").Version, "v1.24.3"))
	})
}

// transcript gathers the bodies of responses that are written at the same time.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) add(content []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text.Write(content)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// recordingWriter copies a response to a transcript.
type recordingWriter struct {
	http.ResponseWriter
	transcript *transcript
}

func (w recordingWriter) Write(content []byte) (int, error) {
	w.transcript.add(content)
	return w.ResponseWriter.Write(content)
}

// Unwrap lets the proxy flush.
func (w recordingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func TestHubMembersRotateLeaveAndOutliveTheHub(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	box := Sandbox(t)
	link := h.Link(0)
	f := openLive(t, h.options(outside), Kubeconfig(t, sandbox.Context{Name: "eu", Address: link.Address}))
	events := make(chan string, 100)
	go func() {
		for event := range f.Subscribe(t.Context()) {
			hasGoodToken := event.Member.RESTConfig().BearerToken == box.Token("admin")
			events <- fmt.Sprint(event.Type, " ", event.Member.Name, " ", hasGoodToken)
		}
	}()
	good := string(box.Kubeconfig(h.member.Context()))
	h.putKubeconfig("a", strings.Replace(good, box.Token("admin"), "expired", 1))
	awaitStates(t, f, "a=unauthorized")
	Check(t, Equal(<-events, "added a false"))
	h.putKubeconfig("a", good)
	if awaitStates(t, f, "a=ready").HubCatalogs()["eu"] == nil {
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
	awaitStates(t, f, "")
	Check(t, Equal(<-events, "removed a true"))
}

func TestEqualNamesStayDistinct(t *testing.T) {
	t.Parallel()
	one := newHub(t)
	two := newHub(t)
	config := string(Sandbox(t).Kubeconfig(one.member.Context()))
	one.putKubeconfig("eu", config)
	one.putKubeconfig("twin", config)
	two.putKubeconfig("twin", config)
	hubs := []fleet.Hub{
		{Context: "eu", Namespace: string(one.Space)},
		{Context: "second", Namespace: string(two.Space), Outside: true},
	}
	for range 2 {
		f := openLive(t, fleet.Options{Hubs: slices.Clone(hubs)}, Kubeconfig(t, contextsFor(one.Cluster, "eu", "second")...))
		awaitStates(t, f, "eu=ready eu@eu=ready twin@eu=ready twin@second=ready")
		slices.Reverse(hubs)
	}
}

func TestAHubSecretRunsNothingUnlessAllowed(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	box := Sandbox(t)
	ran := filepath.Join(t.TempDir(), "ran")
	command := writeScript(t, "touch "+ran+"\n"+printToken(box.Token("admin")))
	for name, user := range map[string]*api.AuthInfo{
		"exec":     execUser(command),
		"file":     {TokenFile: Write(t, filepath.Join(t.TempDir(), "token"), box.Token("admin"))},
		"provider": {AuthProvider: &api.AuthProviderConfig{Name: "gcp"}},
	} {
		config := box.Config(h.member.Context())
		config.AuthInfos["old"] = user
		h.putKubeconfig(name, encode(t, config))
	}
	argoConfig := fmt.Sprintf(`{"execProviderConfig":{"command":%q},"tlsClientConfig":{"caData":%s}}`, command,
		kube.JSON(box.CA()))
	h.putSecret("argo", "Opaque", argoLabels, map[string]string{"server": "https://" + h.member.Address, "config": argoConfig})
	kubeconfig := Kubeconfig(t, h.Context())
	snapshot := awaitStates(t, openLive(t, h.options(outside), kubeconfig),
		"argo=invalid exec=invalid file=invalid provider=invalid")
	Check(t, Contains(snapshot.Member("exec").Cause+snapshot.Member("file").Cause, "allowExec", "allowFiles"))
	_, err := os.Stat(ran)
	hasRun := err == nil
	couldRun := snapshot.Member("exec").CanSignIn() || snapshot.Member("exec").RESTConfig() != nil
	if hasRun || couldRun {
		t.Fatal("the command has run, or could")
	}
	allowing := h.options(func(settings *fleet.Hub) {
		settings.Outside = true
		settings.AllowExec = true
		settings.AllowFiles = true
	})
	awaitStates(t, openLive(t, allowing, kubeconfig), "argo=ready exec=ready file=ready provider=invalid")
}

func TestAHubThatForbidsSaysWhatToGrant(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	f := openLive(t, h.options(nil), Kubeconfig(t, sandbox.Context{Name: "eu", Address: h.Address, User: "viewer"}))
	snapshot, err := f.Settled(t.Context())
	Check(t, err)
	Check(t, Contains(snapshot.Problems, "hub eu: cannot list or watch secrets in namespace", "grant list and watch"))
}

// It counts goroutines, so it does not run in parallel.
func TestNothingIsLeftOfMembersThatCameAndWent(t *testing.T) {
	h := newHub(t)
	link := h.Link(0)
	config := string(Sandbox(t).Kubeconfig(sandbox.Context{Name: "m", Address: link.Address}))
	f := openLive(t, h.options(outside), Kubeconfig(t, h.Context()))
	h.putKubeconfig("stays", config)
	awaitStates(t, f, "stays=ready")
	var before int
	Eventually(t, func() error { // until the watches of the first member have opened
		last := before
		before = runtime.NumGoroutine()
		return Equal(before, fmt.Sprint(last))
	})
	many := map[string]string{}
	want := ""
	for i := range 200 {
		name := fmt.Sprintf("m%03d", i)
		many[name] = config
		want += name + "=ready "
	}
	h.putSecret("many", "Opaque", map[string]string{"istio/multiCluster": "true"}, many)
	awaitStates(t, f, want+"stays=ready")
	h.Delete(h.Core("secrets", "many"))
	awaitStates(t, f, "stays=ready")
	Eventually(t, func() error {
		return Equal([]int{link.Connections(), max(0, runtime.NumGoroutine()-before-4)}, "[1 0]")
	})
}
