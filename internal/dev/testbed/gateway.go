package testbed

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"sync"
	"sync/atomic"

	flowcontrol "k8s.io/api/flowcontrol/v1"

	"fleetdeck/internal/dev/sandbox"
)

// Gateway gives several clusters one address, as Teleport does. It chooses the cluster by
// the credential of a request, and passes the request on in the name of a user of its own.
type Gateway struct {
	// HidesFlowSchemas makes the clusters answer as those without API Priority and Fairness do.
	HidesFlowSchemas atomic.Bool

	first   Cluster
	address string
	// routes has a route for each Authorization header.
	routes sync.Map
}

type route struct {
	cluster Cluster
	user    string
}

// NewGateway listens on loopback until the test ends. It leads nowhere yet.
func NewGateway(first Cluster) *Gateway {
	g := &Gateway{first: first}
	g.address = first.Through(g.forward).Address
	return g
}

// Route leads the token of a sandbox user to a cluster from now on, where its requests
// are those of another user. It returns a context with that token, named as the cluster.
func (g *Gateway) Route(tokenOf string, to Cluster, user string) sandbox.Context {
	g.routes.Store("Bearer "+Sandbox(g.first.t).Token(tokenOf), route{cluster: to, user: user})
	return sandbox.Context{Name: to.Name, Address: g.address, User: tokenOf}
}

func (g *Gateway) forward(w http.ResponseWriter, request *http.Request, _ http.Handler) {
	found, _ := g.routes.Load(request.Header.Get("Authorization"))
	chosen, known := found.(route)
	if !known {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	proxy := httputil.ReverseProxy{
		Rewrite: func(forwarded *httputil.ProxyRequest) {
			forwarded.Out.Header.Del("Authorization")
			forwarded.Out.Header.Set("Impersonate-User", chosen.user)
		},
		ModifyResponse: func(response *http.Response) error {
			if g.HidesFlowSchemas.Load() {
				response.Header.Del(flowcontrol.ResponseHeaderMatchedFlowSchemaUID)
			}
			return nil
		},
		Transport:     chosen.cluster.Client.Transport,
		FlushInterval: -1, // after each write, as a watch needs
		ErrorLog:      log.New(io.Discard, "", 0),
	}
	proxy.ServeHTTP(w, request)
}

// GrantAll gives a user every right in one namespace of some clusters, and waits until that holds.
func GrantAll(user string, space Space, clusters ...Cluster) {
	for _, c := range clusters {
		c.Apply("test", fmt.Sprintf(`apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: %[1]s, namespace: %[2]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: User, name: %[1]s}]
`, user, space))
		Eventually(c.t, func() error { return readAs(c, user, space) })
	}
}

// readAs returns an error while a user may not read in a namespace.
func readAs(c Cluster, user string, space Space) error {
	request, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, space.Pods(), nil)
	if err != nil {
		return err
	}
	request.Header.Set("Impersonate-User", user)
	response, err := c.Client.Transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	return Equal(response.StatusCode, "200")
}
