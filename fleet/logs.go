package fleet

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"fleetdeck/internal/k8s/kube"
)

// logWindow is how much of one log a server may send ahead of its reader. With the usual 4 MB, a few hundred logs
// that wait for their turn would take a gigabyte.
const logWindow = 64 << 10

// logPath also matches behind the path of a server's address.
var logPath = regexp.MustCompile(`/api/v1/namespaces/[^/]+/pods/[^/]+/log$`)

func isLogRequest(request *http.Request) bool {
	return strings.HasSuffix(request.URL.Path, "/log") && logPath.MatchString(request.URL.Path)
}

// tuneForLogs sets a transport up for many long streams. One may be quiet for hours, so pings tell whether its socket lives.
func tuneForLogs(transport *http.Transport) {
	transport.HTTP2.MaxReceiveBufferPerStream = logWindow
	transport.HTTP2.SendPingTimeout = keepAlive
	transport.IdleConnTimeout = keepAlive
}

// limitLogSilence cancels a log that stops coming halfway. Its reader may take any time, and so may a log that is followed.
func limitLogSilence(request *http.Request, response *http.Response, timeout time.Duration, cancel context.CancelCauseFunc) {
	if request.URL.Query().Get("follow") == "true" {
		return
	}
	deadline := time.AfterFunc(timeout, func() { cancel(kube.Final{Err: fmt.Errorf("the log stopped coming for %s", timeout)}) })
	deadline.Stop()
	response.Body = &timedBody{ReadCloser: response.Body, timeout: timeout, deadline: deadline}
}

// timedBody runs a deadline during each read.
type timedBody struct {
	io.ReadCloser
	timeout  time.Duration
	deadline *time.Timer
}

func (b *timedBody) Read(p []byte) (int, error) {
	b.deadline.Reset(b.timeout)
	defer b.deadline.Stop()
	return b.ReadCloser.Read(p)
}
