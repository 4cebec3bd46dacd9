package reconcile_test

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
)

const silentWebhook = `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: silent.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 30
  clientConfig: {url: %[2]q, caBundle: %[3]s}
  objectSelector: {matchLabels: {held-by: %[1]s}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
`

func TestASlowWebhookCostsOnlyItsObject(t *testing.T) {
	r := newRig(t, "eu").named()
	r.fleetOptions.Timeout = 5 * time.Second
	webhook := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		<-request.Context().Done()
	}))
	t.Cleanup(webhook.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw})
	r.first.Apply("test", fmt.Sprintf(silentWebhook, r.Space, webhook.URL, base64.StdEncoding.EncodeToString(authority)))
	defer r.first.Delete("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/" + string(r.Space))

	r.save(keep, WithMetadata(ConfigMap("slow", "1"), fmt.Sprintf("labels: {held-by: %s}", r.Space)))
	var plan shownPlan
	Eventually(t, func() error { // the server takes a moment to learn of the webhook
		plan = r.plan()
		return Contains(rows(plan.Plan), "blocked ConfigMap slow [eu]")
	})
	plan.is("create ConfigMap keep [eu]", "blocked ConfigMap slow [eu]").
		says("no answer within 5s, though the cluster answers other requests")
	plan.runOnly(plan.Changes[0])
	r.first.Expect(r.ConfigMap("keep"), "metadata.name", "keep")
}

func TestASlowListCostsOnlyTime(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(ConfigMap("a", "1"), ConfigMap("b", "1"))
	r.fleetOptions.Timeout = 5 * time.Second
	var slowLists atomic.Int32
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if request.URL.Path == r.ConfigMap("") {
			slowLists.Add(1)
			<-request.Context().Done()
			return
		}
		server.ServeHTTP(w, request)
	})
	r.save(ConfigMap("a", "1"), ConfigMap("b", "2")).plan().is("update ConfigMap b [eu]")
	Check(t, Equal(slowLists.Load(), "1"))
}

func TestAWriteWaitsForABusyServer(t *testing.T) {
	r := newRig(t, "eu")
	var refusalsLeft atomic.Int32
	refusalsLeft.Store(9) // one more than a failing request has attempts
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if IsWrite(request) && refusalsLeft.Add(-1) >= 0 {
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		server.ServeHTTP(w, request)
	})
	Check(t, Equal(outcomes(r.converge(keep)), "eu keep done"))
}

func TestAnObjectThatIsTooLargeFailsAtOnce(t *testing.T) {
	r := newRig(t, "eu").named()
	plan := r.save(keep, Deployment("large", "web:1", "args: ["+strings.Repeat("x", 1_700_000)+"]")).plan()
	requests := r.first.Requests(r.Deployment("large"))
	progress := plan.run(approveAll)
	Check(t, Equal(outcomes(progress), "eu keep done, eu large failed"))
	Check(t, Contains(progress.Results[1].Message, "too large for this cluster"))
	Eventually(t, func() error { return Equal(len(requests(sandbox.Event.Writes)), "1") })
}
