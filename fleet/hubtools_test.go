package fleet_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"fleetdeck/fleet"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
)

func TestAnArgoPluginComesBeforeTheTokenAndIsToldOfItsCluster(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	box := Sandbox(t)
	told := filepath.Join(t.TempDir(), "told")
	command := writeScript(t, `echo "$KUBERNETES_EXEC_INFO" >`+told+"\n"+printToken(box.Token("admin")))
	const config = `{"bearerToken":"stale","tlsClientConfig":{"caData":%s},
"execProviderConfig":{"command":%q,"provideClusterInfo":true,"config":{"clusterName":"spoke"}}}`
	h.putSecret("argo", "Opaque", argoLabels, map[string]string{
		"server": "https://" + h.Address, "config": fmt.Sprintf(config, kube.JSON(box.CA()), command),
	})
	options := h.options(func(settings *fleet.Hub) { settings.AllowExec = true })
	Check(t, Equal(openSettled(t, options, Kubeconfig(t, h.Context())).Member("argo").Problem(), ""))
	info, err := os.ReadFile(told)
	Check(t, err)
	Check(t, Contains(string(info), `"server":"https://`+h.Address, `"config":{"clusterName":"spoke"}`))
}

func TestAnArgoMemberIsListedAndWatchedInItsNamespaces(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	box := Sandbox(t)
	spaces := []Space{NewSpace(h.Cluster), NewSpace(h.Cluster)}
	for _, space := range spaces {
		GrantAll("tenant", space, h.Cluster)
		h.Apply("test", space.In(ConfigMap("listed", "1")))
	}
	h.putSecret("argo", "Opaque", argoLabels, map[string]string{
		"server":     "https://" + h.Address,
		"namespaces": fmt.Sprintf("%s, %s,", spaces[0], spaces[1]),
		"config":     fmt.Sprintf(`{"bearerToken":%q,"tlsClientConfig":{"caData":%s}}`, box.Token("tenant"), kube.JSON(box.CA())),
	})
	member := openSettled(t, h.options(outside), Kubeconfig(t, h.Context())).Member("argo")
	managed := []bool{member.Manages(string(spaces[1])), member.Manages("default"), member.Manages("")}
	Check(t, Equal(managed, "[true false false]"))
	var seen transcript
	go kube.Client{Transport: member}.Follow(t.Context(), kube.Watch{
		Path:    kube.Path(kube.Core("configmaps"), "", ""),
		Listed:  func(items []json.RawMessage) { seen.add(fmt.Appendf(nil, "listed %d;", len(items))) },
		Changed: func(json.RawMessage, bool) { seen.add([]byte("changed;")) },
		Failed:  func(err error) { seen.add([]byte(err.Error())) },
	})
	Eventually(t, func() error { return Equal(seen.String(), "listed 2;") })
	for _, space := range spaces {
		h.Apply("test", space.In(ConfigMap("watched", "1")))
	}
	Eventually(t, func() error { return Equal(seen.String(), "listed 2;changed;changed;") })
}

func TestIstiosConfigSecretIsNamedForItsCluster(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	h.putSecret("istio-kubeconfig", "Opaque", map[string]string{"istio/multiCluster": "true"},
		map[string]string{"config": string(Sandbox(t).Kubeconfig(h.Context()))})
	f := openLive(t, h.options(outside), Kubeconfig(t, h.Context()))
	awaitStates(t, f, "istio-kubeconfig=ready")
	h.Edit("istioctl", h.Core("secrets", "istio-kubeconfig"),
		`{"metadata":{"annotations":{"networking.istio.io/cluster":"west"}}}`)
	awaitStates(t, f, "west=ready")
}

// putClusterAPISecret lists a member as Cluster API does.
func putClusterAPISecret(t *testing.T, h hub, name string) {
	h.putSecret(name+"-kubeconfig", "cluster.x-k8s.io/secret", map[string]string{"cluster.x-k8s.io/cluster-name": name},
		map[string]string{"value": string(Sandbox(t).Kubeconfig(h.Context()))})
}

const clusterAPIDefinition = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: clusters.cluster.x-k8s.io}
spec:
  group: cluster.x-k8s.io
  scope: Namespaced
  names: {kind: Cluster, plural: clusters}
  versions: [{name: v1beta2, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`

func TestAClusterAPIMemberHasTheLabelsOfItsCluster(t *testing.T) {
	t.Parallel()
	old := Get(t, "old") // the other tests' hub stays without the kind
	h := hub{Cluster: old, Space: NewSpace(old)}
	putClusterAPISecret(t, h, "a")
	label := func(env string) {
		const cluster = "apiVersion: cluster.x-k8s.io/v1beta2\nkind: Cluster\nmetadata: {name: a, labels: {env: %s}}\n"
		h.Apply("test", h.In(fmt.Sprintf(cluster, env)))
	}
	var refusal atomic.Int32
	path := Kubeconfig(t, h.Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if code := int(refusal.Load()); code != 0 && strings.HasSuffix(r.URL.Path, "/clusters") {
			w.WriteHeader(code)
			return
		}
		server.ServeHTTP(w, r)
	}))
	selecting := h.options(outside)
	var err error
	selecting.Select, err = fleet.NewSelector(nil, "env=prod")
	Check(t, err)
	f := openLive(t, selecting, path)
	Eventually(t, func() error { return Contains(f.Snapshot().Problems, `"env=prod" matches no cluster`) })
	h.Apply("test", clusterAPIDefinition)
	label("prod")
	awaitStates(t, f, "a=ready")
	Check(t, Equal(len(openSettled(t, selecting, path).Members), "1"))
	label("staging")
	awaitStates(t, f, "")

	refusal.Store(http.StatusForbidden)
	forbidden := openSettled(t, h.options(outside), path)
	Check(t, Contains(fmt.Sprint(forbidden.Member("a").State, forbidden.Warnings), "ready", "may not list or watch clusters"))
	refusal.Store(http.StatusBadRequest)
	Check(t, Contains(openSettled(t, h.options(outside), path).Member("a").Problem(), "invalid: the labels of its Cluster"))
}

func TestAHubSecretThatCannotBeReadIsTriedAgain(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	putClusterAPISecret(t, h, "a")
	var isMended atomic.Bool
	through := h.Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/a-kubeconfig") && !isMended.Load() {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		server.ServeHTTP(w, r)
	})
	f := openLive(t, h.options(outside), Kubeconfig(t, through))
	awaitStates(t, f, "a=invalid")
	isMended.Store(true)
	awaitStates(t, f, "a=ready")
}
