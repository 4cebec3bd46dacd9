package reconcile_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"

	. "fleetdeck/internal/dev/testbed"
)

const shopValues = "tag: \"1\"\nmigration: web:1\n"

// shopObjects has a ConfigMap that comes and goes with each tag.
var shopObjects = KeptPassword + ConfigMap("conf-{{ .Values.tag }}", "x") + Deployment("web", "web:{{ .Values.tag }}")

const cleansUp = "hook-delete-policy: before-hook-creation,hook-succeeded"

// shopHooks need a cluster with controllers.
var shopHooks = AsHook(Job("migrate", "{{ .Values.migration }}"), "pre-install,pre-upgrade", cleansUp) +
	AsHook(Job("backup", "web:1"), "pre-upgrade") +
	AsHook(ConfigMap("script", "1"), "pre-install,pre-upgrade", "hook-weight: -5", cleansUp) +
	AsHook(Job("seed", "web:1"), "post-install", cleansUp) +
	AsHook(ConfigMap("notify", "1"), "post-install,post-upgrade") +
	AsHook(ConfigMap("before-rollback", "1"), "pre-rollback") +
	AsHook(ConfigMap("after-rollback", "1"), "post-rollback") +
	AsHook(Job("drain", "web:1"), "pre-delete", cleansUp) +
	AsHook(ConfigMap("farewell", "1"), "post-delete") +
	AsHook(Job("smoke", "web:1"), "test")

func withEachHelm(t *testing.T, test func(t *testing.T, major int)) {
	t.Parallel()
	for _, major := range []int{3, 4} {
		t.Run(fmt.Sprint("Helm ", major), func(t *testing.T) { test(t, major) })
	}
}

// hooksOf gives the hooks of a plan as "pre-upgrade migrate [eu]".
func hooksOf(plan shownPlan) string {
	var lines []string
	for _, hook := range plan.Hooks(plan.Changes) {
		lines = append(lines, fmt.Sprint(hook.Event, " ", hook.Name, " ", hook.Members))
	}
	return strings.Join(lines, ", ")
}

// peekBody leaves the body to be read again.
func peekBody(request *http.Request) []byte {
	body, _ := io.ReadAll(request.Body)
	request.Body = io.NopCloser(bytes.NewReader(body))
	return body
}

// writeLog is an interceptor that notes the writes to Jobs, Deployments and a chart's ConfigMaps that the server has taken.
type writeLog struct {
	mu     sync.Mutex
	writes []string
}

func (l *writeLog) intercept(answer http.ResponseWriter, request *http.Request, server http.Handler) {
	if !IsWrite(request) {
		server.ServeHTTP(answer, request)
		return
	}
	body := peekBody(request)
	recorded := httptest.NewRecorder()
	server.ServeHTTP(recorded, request)
	if recorded.Code < http.StatusMultipleChoices {
		l.note(request, body)
	}
	maps.Copy(answer.Header(), recorded.Header())
	answer.WriteHeader(recorded.Code)
	_, _ = recorded.Body.WriteTo(answer)
}

func (l *writeLog) note(request *http.Request, body []byte) {
	collection, name := path.Split(request.URL.Path)
	if request.Method == http.MethodPost {
		var created struct{ Metadata struct{ Name string } }
		_ = json.Unmarshal(body, &created) // Helm sends its records as protobuf
		collection = request.URL.Path
		name = created.Metadata.Name
	}
	resource := path.Base(collection)
	isOfInterest := resource == "jobs" || resource == "deployments" || resource == "configmaps"
	if !isOfInterest || strings.HasPrefix(name, "fleetdeck-") || strings.HasPrefix(name, "conf-") {
		return
	}
	write := "+" + name
	if request.Method == http.MethodDelete {
		write = "-" + name
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.writes) == 0 || l.writes[len(l.writes)-1] != write { // one update may take several requests
		l.writes = append(l.writes, write)
	}
}

// take returns the writes since the last call, as "+migrate -migrate +web".
func (l *writeLog) take() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	writes := strings.Join(l.writes, " ")
	l.writes = nil
	return writes
}
