package fleet_test

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"fleetdeck/fleet"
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
