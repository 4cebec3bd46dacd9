package fleet_test

import (
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd/api"

	"fleetdeck/fleet"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
)

const logOfAPod = "/api/v1/namespaces/default/pods/web/log"

// clientWithLogs returns a client of a member that answers each request for a log with serve, and then sends no more.
func clientWithLogs(t *testing.T, timeout time.Duration, serve func(http.ResponseWriter)) kube.Client {
	t.Helper()
	proxied := Get(t, "eu").Through(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if !strings.HasSuffix(request.URL.Path, "/log") {
			server.ServeHTTP(w, request)
			return
		}
		serve(w)
		<-request.Context().Done()
	})
	f := openLive(t, fleet.Options{Timeout: timeout}, Kubeconfig(t, proxied))
	return kube.Client{Transport: awaitStates(t, f, "eu=ready").Member("eu")}
}

func TestLogsThatHangHoldUpNoOtherRequest(t *testing.T) {
	t.Parallel()
	var hanging atomic.Int32
	client := clientWithLogs(t, time.Hour, func(http.ResponseWriter) { hanging.Add(1) })
	for range 40 {
		go func() { _, _ = client.Stream(t.Context(), logOfAPod, nil) }()
	}
	Eventually(t, func() error { return Equal(hanging.Load(), "32") })
	_, err := client.Get(t.Context(), "/api/v1/namespaces/default")
	Check(t, err)
}

func TestALogThatStopsHalfwayTimesOut(t *testing.T) {
	t.Parallel()
	client := clientWithLogs(t, 3*time.Second, func(w http.ResponseWriter) {
		_, _ = io.WriteString(w, "first\n")
		_ = http.NewResponseController(w).Flush()
	})
	var body io.ReadCloser
	Eventually(t, func() (err error) { // on a busy machine the answer itself may be too late
		body, err = client.Stream(t.Context(), logOfAPod, nil)
		return err
	})
	defer func() { _ = body.Close() }()
	text, err := io.ReadAll(body)
	Check(t, Equal(string(text), "first\n"))
	Check(t, Equal(err, "the log stopped coming for 3s"))
}

func TestASocketForLogsThatLeadsToAnotherClusterCarriesNoRequest(t *testing.T) {
	t.Parallel()
	moving := newMovingAddress(t, Get(t, "eu").Address)
	member := openOnce(t, fleet.Options{}, sandbox.Context{Name: "eu", Address: moving.address}).Member("eu")
	first := moving.leg.Load()
	moving.leg.Store(&leg{target: Get(t, "us").Address, open: first.open, drop: first.drop}) // the first socket stays
	_, err := kube.Client{Transport: member}.Stream(t.Context(), logOfAPod, nil)
	Check(t, Contains(err, "its address now leads to another cluster"))
}

func TestANodeThatRejectsTheAPIServerRenewsNoCredential(t *testing.T) {
	t.Parallel()
	eu := Get(t, "eu").Partition("eu")
	eu.Apply("test", Namespace("shop"))
	node := eu.Node()
	node.Run("shop", "web", "web", "app")
	node.RejectAPIServer()
	var requests atomic.Int32
	proxy := &revokingProxy{Context: eu.Through(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if strings.HasSuffix(request.URL.Path, "/log") {
			requests.Add(1)
		}
		request.Header.Set("Authorization", "Bearer "+Sandbox(t).Token("admin"))
		server.ServeHTTP(w, request)
	})}
	tokenFile := Write(t, filepath.Join(t.TempDir(), "token"), "first")
	kubeconfig := Write(t, filepath.Join(t.TempDir(), "config"), proxy.kubeconfig(t, &api.AuthInfo{TokenFile: tokenFile}))
	member := openSettled(t, fleet.Options{}, kubeconfig).Members[0]
	Write(t, tokenFile, "second")
	_, err := kube.Client{Transport: member}.Stream(t.Context(), "/api/v1/namespaces/shop/pods/web/log", nil)
	Check(t, Equal(requests.Load(), "1"))
	Check(t, Equal(kube.LogFailure(err), "the node rejects the API server's credentials"))
}
