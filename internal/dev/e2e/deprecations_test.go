package e2e_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
)

func cronJob(apiVersion, name string) string {
	return fmt.Sprintf(`---
apiVersion: %s
kind: CronJob
metadata: {name: %s}
spec:
  schedule: "@daily"
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: job, image: "job:1"}]}}}}
`, apiVersion, name)
}

const securityPolicy = `---
apiVersion: policy/v1beta1
kind: PodSecurityPolicy
metadata: {name: open}
spec: {seLinux: {rule: RunAsAny}, runAsUser: {rule: RunAsAny}, fsGroup: {rule: RunAsAny}, supplementalGroups: {rule: RunAsAny}}
`

// ownServer is the only cluster of an operator, as what blocks an upgrade is looked for in all namespaces.
type ownServer struct {
	*sandbox.Server
	operator *operator
}

// newOperatorOfOwnOldest starts a server of Kubernetes 1.24 for one test. The operator's namespace is "default".
func newOperatorOfOwnOldest(t *testing.T) (*operator, ownServer) {
	NeedsOldest(t)
	o := newOperator(t)
	o.Space = "default"
	server, err := Sandbox(t).Add(t.Context(), Unique(), "1.24")
	Check(t, err)
	t.Cleanup(server.Stop)
	o.setContexts(sandbox.Context{Name: "old", Address: server.Address})
	return o, ownServer{Server: server, operator: o}
}

func (s ownServer) apply(manager, manifests string) {
	s.operator.t.Helper()
	Check(s.operator.t, s.Apply(s.operator.t.Context(), manager, manifests))
}

// through puts an interceptor between the operator and the server.
func (s ownServer) through(intercept sandbox.Interceptor) {
	proxy, err := s.Proxy(intercept)
	Check(s.operator.t, err)
	s.operator.t.Cleanup(proxy.Close)
	s.operator.setContexts(sandbox.Context{Name: "old", Address: proxy.Listener.Addr().String()})
}

// installRelease has the real Helm install or upgrade a chart, and keep its record with a storage driver.
func (s ownServer) installRelease(driver, name, manifests string) {
	o := s.operator
	o.t.Helper()
	o.saveAsItIs(name+"/Chart.yaml", "{apiVersion: v2, name: "+name+", version: 1.0.0}")
	o.saveAsItIs(name+"/templates/all.yaml", manifests)
	program, err := sandbox.Helm(o.t.Context(), o.t.Output())
	Check(o.t, err)
	helm := exec.Command(program, "upgrade", "--install", name, filepath.Join(o.home, name), "--set", "password=hunter2")
	helm.Env = []string{"HOME=" + o.home, "HELM_DRIVER=" + driver}
	if output, err := helm.CombinedOutput(); err != nil {
		o.t.Fatalf("helm: %v\n%s", err, output)
	}
}

// findingsIn gives a line for each finding in the JSON.
func findingsIn(r result) string {
	r.t.Helper()
	var report struct{ Findings []map[string]string }
	Check(r.t, json.Unmarshal([]byte(r.stdout), &report))
	var lines []string
	for _, finding := range report.Findings {
		var values []string
		for key := range strings.FieldsSeq("cluster apiVersion kind namespace name removedIn replacement evidence by") {
			values = append(values, finding[key])
		}
		lines = append(lines, strings.Join(values, "|"))
	}
	return strings.Join(lines, "\n")
}

func TestDeprecationsFindsEachKindOfEvidence(t *testing.T) {
	o, old := newOperatorOfOwnOldest(t)
	// Neither the server's own FlowSchemas nor the requests of an earlier scan are findings.
	for range 2 {
		o.run(0, "deprecations", "--to", "1.32", "-o", "json").compact().prints(`"findings":[]`, `"errors":[]`, `"ready":["old"]`)
	}
	metrics, err := old.Client.Do(t.Context(), kube.Request{Path: "/metrics", Accept: "text/plain"})
	Check(t, err)
	for line := range strings.Lines(string(metrics.Body)) {
		if strings.HasPrefix(line, "apiserver_requested_deprecated_apis") {
			Check(t, Contains(line, `resource="podsecuritypolicies"`)) // it has no other version
		}
	}

	_, err = old.Client.Get(t.Context(), "/apis/autoscaling/v2beta2/horizontalpodautoscalers")
	Check(t, err)
	o.run(0, "deprecations", "--to", "1.26").prints("HorizontalPodAutoscaler", "a client (hint)", "1 of 1 cluster ready")

	old.apply("nightly", o.In(cronJob("batch/v1beta1", "by-hand")+cronJob("batch/v1", "modern"))+securityPolicy)
	old.apply("helm", o.In(cronJob("batch/v1beta1", "stray")))
	password := Secret("login", `password: "beta-{{ .Values.password }}"`)
	old.installRelease("secret", "reports", cronJob("batch/v1beta1", "report")+password)
	old.installRelease("configmap", "sweeps", Annotated(cronJob("batch/v1beta1", "sweep"), "helm.sh/hook", "pre-delete"))
	for _, apiVersion := range []string{"batch/v1beta1", "batch/v1"} {
		hook := Annotated(cronJob(apiVersion, "first"), "helm.sh/hook", "pre-install")
		old.installRelease("secret", "fixed", cronJob(apiVersion, "fixed")+hook)
	}
	o.save("fleetdeck.yaml", "bundles:\n", o.bundleEntry("shop", "")).save("shop/a.yaml", cronJob("batch/v1beta1", "planned"))

	o.run(0, "deprecations", "--to", "1.24").prints("1 of 1 cluster ready")
	found := o.run(1, "deprecations", "--to", "v1.25.3", "-o", "json")
	Check(t, Equal(findingsIn(found), `old|batch/v1beta1|CronJob|default|by-hand|1.25|batch/v1|managedFields|nightly
old|batch/v1beta1|CronJob|default|planned|1.25|batch/v1|bundle|shop
old|batch/v1beta1|CronJob|default|report|1.25|batch/v1|release|reports
old|batch/v1beta1|CronJob|default|stray|1.25|batch/v1|managedFields|helm
old|batch/v1beta1|CronJob|default|sweep|1.25|batch/v1|release|sweeps
old|policy/v1beta1|PodSecurityPolicy||open|1.25||managedFields|nightly
old|batch/v1beta1|CronJob|||1.25|batch/v1|requested|`))
	text := o.run(1, "deprecations", "--to", "1.25").prints("release default/reports", "1 blocked: old")
	Check(t, Lacks(found.stdout+found.stderr+text.stdout+text.stderr, "hunter2"))

	old.apply("nightly", "{apiVersion: flowcontrol.apiserver.k8s.io/v1beta1, kind: FlowSchema, metadata: {name: lane},"+
		" spec: {priorityLevelConfiguration: {name: catch-all}}}")
	o.run(1, "deprecations", "--to", "1.26").prints("flowcontrol.apiserver.k8s.io/v1beta3 (not served yet)", " batch/v1  ")

	deck := o.dashboard().WaitFor("ready").Press("D")
	deck.WaitFor("Upgrade to 1.25", "1 blocked", "bundle shop", "release default/sweeps", "manager nightly")
	deck.Press("[").WaitFor("Upgrade to 1.24", "1 ready", "Nothing was found")
	o.save("shop/a.yaml", cronJob("batch/v1beta1", "renamed"))
	deck.Press("t", "1.32", "enter").WaitFor("Upgrade to 1.32").Press("r").WaitFor("CronJob default/renamed")
}

func TestDeprecationsNeverTakesWhatItCannotReadAsClean(t *testing.T) {
	o, old := newOperatorOfOwnOldest(t)
	o.run(2, "deprecations", "--to", "1.25", "--as", "nobody").prints("0 of 1 cluster ready", "1 not fully read: old").complains(
		"error: old: Helm's Secrets could not be read: listing them across the cluster is forbidden",
		"error: old: Helm's ConfigMaps could not be read",
		"error: old: cronjobs.batch could not be read",
		"warning: old: the server's metrics could not be read: getting /metrics is forbidden")

	refuse := func(part string) {
		old.through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if strings.HasSuffix(r.URL.Path, part) {
				w.WriteHeader(http.StatusForbidden)
			} else {
				server.ServeHTTP(w, r)
			}
		})
	}
	refuse("/metrics")
	o.run(0, "deprecations", "--to", "1.32", "-o", "json").compact().prints(`"errors":[]`, `"warnings":[{"cluster":"old"`)
	refuse("/flowschemas")
	o.run(0, "deprecations", "--to", "1.25")
	o.run(2, "deprecations", "--to", "1.26").complains("flowschemas.flowcontrol.apiserver.k8s.io could not be read")
	refuse("/apis/batch/v1beta1")
	o.run(2, "deprecations", "--to", "1.25").complains("API group batch/v1beta1 could not be read")
	refuse("/apis/apps/v1")
	o.run(0, "deprecations", "--to", "1.25")

	const labels = "labels: {owner: helm, status: deployed, name: site, version: '1'}"
	old.apply("test", o.In(WithMetadata(Secret("broken", "release: hunter2"), labels)))
	broken := o.run(2, "deprecations", "--to", "1.25")
	broken.complains("release default/site could not be read")
	Check(t, Lacks(broken.stderr, "hunter2"))
}

func TestDeprecationsReadsEveryPageAndNoBodies(t *testing.T) {
	o, old := newOperatorOfOwnOldest(t)
	old.apply("nightly", o.In(cronJob("batch/v1beta1", "a")+cronJob("batch/v1", "b")+cronJob("batch/v1beta1", "c")))
	var mu sync.Mutex
	var pages []string
	old.through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if query := r.URL.Query(); strings.HasSuffix(r.URL.Path, "/cronjobs") && query.Has("limit") {
			query.Set("limit", "1")
			r.URL.RawQuery = query.Encode()
			mu.Lock()
			pages = append(pages, fmt.Sprint(r.URL.Path, " ", r.Header.Get("Accept") == kube.MetadataList))
			mu.Unlock()
		}
		server.ServeHTTP(w, r)
	})
	o.run(1, "deprecations", "--to", "1.25").prints("CronJob default/a", "CronJob default/c")
	mu.Lock()
	defer mu.Unlock()
	Check(t, Equal(strings.Join(pages, "\n")+"\n", strings.Repeat("/apis/batch/v1/cronjobs true\n", 3)))
}

func TestDeprecationsAsksForTheMetricsOnceForAllAliases(t *testing.T) {
	o, old := newOperatorOfOwnOldest(t)
	var fetched atomic.Int32
	proxy, err := old.Proxy(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.URL.Path == "/metrics" {
			fetched.Add(1)
		}
		server.ServeHTTP(w, r)
	})
	Check(t, err)
	defer proxy.Close()
	address := proxy.Listener.Addr().String()
	o.setContexts(sandbox.Context{Name: "a", Address: address}, sandbox.Context{Name: "b", Address: address})
	old.apply("nightly", o.In(cronJob("batch/v1beta1", "a")))
	o.run(1, "deprecations", "--to", "1.25").prints("a client (hint)  2/2", "2 blocked: a, b")
	Check(t, Equal(fetched.Load(), "1"))
}

func TestDeprecationsReadsAMemberOnceItAnswers(t *testing.T) {
	o, old := newOperatorOfOwnOldest(t)
	late := NewPort(t, old.Address)
	late.Shut()
	o.setContexts(sandbox.Context{Name: "early", Address: old.Address}, sandbox.Context{Name: "late", Address: late.Address})
	deck := o.dashboard().Press("D").WaitFor("Upgrade to 1.25", "not fully read: late", "✓ 1 ready")
	late.Open()
	deck.WaitFor("Upgrade to 1.25  ✓ 2 ready")
	late.Shut()
	deck.WaitFor("not fully read: late", "✓ 1 ready")
}

func TestDeprecationsCannotVouchForAClusterOfWhichItSeesSomeNamespaces(t *testing.T) {
	o, old := newOperatorOfOwnOldest(t)
	config := fmt.Sprintf(`{"bearerToken": %q, "tlsClientConfig": {"caData": %q}}`,
		Sandbox(t).Token("admin"), base64.StdEncoding.EncodeToString(Sandbox(t).CA()))
	data := fmt.Sprintf("name: part, server: 'https://%s', namespaces: default, config: '%s'", old.Address, config)
	member := Secret("part", data)
	old.apply("test", o.In(WithMetadata(member, "labels: {argocd.argoproj.io/secret-type: cluster}")))
	old.apply("nightly", o.In(cronJob("batch/v1beta1", "a")))
	o.run(2, "deprecations", "--to", "1.25", "--hub", "old", "--context", "*part").prints("CronJob default/a").
		complains("other namespaces could not be read: the hub's Secret is only for default")
}

func TestDeprecationsRendersForEachMemberAndOutlivesThoseThatFail(t *testing.T) {
	o := newOperator(t, "eu", "us")
	down := NewPort(t, o.first.Address)
	down.Shut()
	o.setContexts(o.first.Context(), Get(t, "us").Context(), sandbox.Context{Name: "down", Address: down.Address})
	o.save("fleetdeck.yaml", "bundles:\n", o.bundleEntry("all", ""), `- {name: own, path: "own/${cluster}"}`)
	o.save("all/a.yaml", cronJob("batch/v1beta1", "shared")).save("own/us/a.yaml", cronJob("batch/v1beta1", "us-only"))
	o.save("own/eu/a.yaml", "a: [").save("own/down/a.yaml", ConfigMap("a", "1"))

	text := o.run(2, "deprecations", "--to", "1.25").prints("/us-only", "3/3", "3 blocked: down, eu, us")
	text.complains("error: down: the cluster could not be read: unreachable", "error: eu: bundle own could not be read")
	Check(t, Equal(strings.Count(text.stdout, "/shared"), "1"))
	Check(t, Equal(strings.Count(findingsIn(o.run(2, "deprecations", "--to", "1.25", "-o", "json")), "|shared|"), "3"))

	o.run(2, "deprecations", "--to", "1.3").complains("if you mean 1.30")
	o.run(2, "deprecations").complains("as in --to 1.32")
	o.run(2, "deprecations", "--to", "32").complains(`--to: "32" is not a version`)
	o.save("empty/notes.txt", "").run(2, "deprecations", "--to", "1.25", "-f", "empty").complains("no manifests here")
}
