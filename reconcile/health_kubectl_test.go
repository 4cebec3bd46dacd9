package reconcile_test

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/apply"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

// This file takes workloads through their rollouts one pod at a time, under real controllers. In each
// state it asks kubectl and the health check of a gate, and requires them to agree.

// What kubectl and fleetdeck can say.
const (
	isDone    = "done"
	isWaiting = "waiting"
	hasFailed = "failed"
	// isStalled is fleetdeck's alone. kubectl waits for a paused workload until its timeout.
	isStalled = "stalled"
)

// rolloutStage is a change to a workload, and how that ends once the pods have done all that they can.
type rolloutStage struct {
	patch string
	// podsFail has pods end in phase Failed, and podsHang leaves them pending.
	podsFail, podsHang bool
	want               string
}

const newImage = `{"spec":{"template":{"spec":{"containers":[{"name":"web","image":"web:2"}]}}}}`

var (
	created        = rolloutStage{want: isDone}
	createAndRoll  = []rolloutStage{created, {patch: newImage, want: isDone}}
	createAndFail  = []rolloutStage{{podsFail: true, want: hasFailed}}
	createAndScale = []rolloutStage{
		created, {patch: `{"spec":{"replicas":3}}`, want: isDone}, {patch: `{"spec":{"replicas":0}}`, want: isDone},
	}
)

var rolloutsToCompare = []struct {
	kind, spec string
	stages     []rolloutStage
}{
	{"Deployment", "replicas: 2", createAndScale},
	{"Deployment", "replicas: 2, minReadySeconds: 300", createAndRoll},
	{"Deployment", "replicas: 3, strategy: {rollingUpdate: {maxUnavailable: 2, maxSurge: 0}}", createAndRoll},
	{"Deployment", "replicas: 2, strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 100%}}", createAndRoll},
	{"Deployment", "replicas: 2, strategy: {type: Recreate}", createAndRoll},
	{"Deployment", "replicas: 1, progressDeadlineSeconds: 1", []rolloutStage{{podsHang: true, want: hasFailed}, created}},
	{"Deployment", "replicas: 1", []rolloutStage{
		created,
		{patch: `{"spec":{"paused":true,"replicas":2}}`, want: isDone},
		{patch: newImage, want: isStalled},
		{patch: `{"spec":{"paused":false}}`, want: isDone},
	}},
	{"StatefulSet", "replicas: 2", createAndScale},
	{"StatefulSet", "replicas: 2, minReadySeconds: 300", createAndRoll},
	{"StatefulSet", "replicas: 2, podManagementPolicy: Parallel, updateStrategy: {type: RollingUpdate}", createAndRoll},
	{"StatefulSet", "replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}", []rolloutStage{
		created,
		{patch: newImage, want: isDone},
		{patch: `{"spec":{"updateStrategy":{"rollingUpdate":{"partition":1}}}}`, want: isDone},
	}},
	{"StatefulSet", "replicas: 1, updateStrategy: {rollingUpdate: {partition: 5}}", createAndRoll},
	{"StatefulSet", "replicas: 2, updateStrategy: {type: OnDelete}", createAndRoll},
	{"DaemonSet", "minReadySeconds: 300", createAndRoll},
	{"DaemonSet", "updateStrategy: {rollingUpdate: {maxUnavailable: 2}}", createAndRoll},
	{"DaemonSet", "updateStrategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}", createAndRoll},
	{"DaemonSet", "updateStrategy: {type: OnDelete}", createAndRoll},
	{"Job", "completions: 2", []rolloutStage{created}},
	{"Job", "parallelism: 2", []rolloutStage{created}},
	{"Job", "completions: 2, parallelism: 2, completionMode: Indexed, backoffLimit: 0", createAndFail},
	{"Job", "activeDeadlineSeconds: 1", []rolloutStage{{podsHang: true, want: hasFailed}}},
	{"Job", "suspend: true", []rolloutStage{{want: isStalled}, {patch: `{"spec":{"suspend":false}}`, want: isDone}}},
	{"Pod", "restartPolicy: Always", []rolloutStage{created}},
	{"Pod", "restartPolicy: Never", []rolloutStage{created}},
	{"Pod", "restartPolicy: Never", createAndFail},
}

func TestHealthAgreesWithKubectl(t *testing.T) {
	t.Parallel()
	for seed := range Rounds(1) {
		for _, test := range rolloutsToCompare {
			t.Run(fmt.Sprint(test.kind, " ", test.spec), func(t *testing.T) {
				c := newHealthComparison(t, test.kind, test.spec, uint64(seed))
				for _, stage := range test.stages {
					c.goThrough(stage)
				}
				if !test.stages[0].podsHang { // a deadline may have passed before the first look
					Check(t, Contains(c.verdicts, isWaiting))
				}
			})
		}
	}
}

// healthComparison follows the one workload of a namespace, which is named web.
type healthComparison struct {
	*rig
	kind, spec string
	address    object.Address
	members    *fleet.Fleet
	random     *rand.Rand
	cacheDir   string
	// comparedVersion is the resource version that the last of verdicts is of.
	comparedVersion string
	verdicts        []string
}

// daemonNodes is how many nodes a DaemonSet gets.
const daemonNodes = 2

func newHealthComparison(t *testing.T, kind, spec string, seed uint64) *healthComparison {
	t.Helper()
	r := newRigWithControllers(t, "eu")
	r.kubeconfig = Kubeconfig(t, r.contexts...)
	members, err := fleet.Open(t.Context(), fleet.Options{Kubeconfigs: []string{r.kubeconfig}})
	Check(t, err)
	t.Cleanup(members.Close)
	_, err = members.Settled(t.Context())
	Check(t, err)

	const labelled = "selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {%s}}"
	pod := unscheduled + ", containers: [{name: web, image: 'web:1'}]"
	version := schema.GroupVersion{Group: "apps", Version: "v1"}
	more := fmt.Sprintf(labelled, pod)
	switch kind {
	case "DaemonSet":
		addTaintedNodes(r, daemonNodes)
		more = fmt.Sprintf(labelled, fmt.Sprintf("%s, nodeSelector: {for: %s}, tolerations: [{operator: Exists}]", pod, r.Space))
	case "Job":
		version.Group = "batch"
		more = "template: {spec: {restartPolicy: Never, " + pod + "}}"
	case "Pod":
		version.Group = ""
		more = pod
	}
	r.first.Apply("test", r.In(manifestOf(version.String(), kind, "web", spec+", "+more)))
	key := object.Key{Group: version.Group, Kind: kind, Namespace: string(r.Space), Name: "web"}
	return &healthComparison{
		rig:      r,
		kind:     kind,
		spec:     spec,
		address:  object.Address{Key: key, Resource: version.WithResource(strings.ToLower(kind) + "s")},
		members:  members,
		random:   rand.New(rand.NewPCG(seed, 0)),
		cacheDir: t.TempDir(),
	}
}

// addTaintedNodes adds nodes with the label for=NAMESPACE, on which no other test's pods run.
func addTaintedNodes(r *rig, count int) {
	r.t.Helper()
	for i := range count {
		name := fmt.Sprint(r.Space, "-", i)
		r.first.Apply("test", WithMetadata(manifestOf("v1", "Node", name, "taints: [{key: reserved, effect: NoSchedule}]"),
			fmt.Sprintf("labels: {for: %s}", r.Space)))
		r.t.Cleanup(func() { r.first.Delete("/api/v1/nodes/" + name) })
	}
}

func (c *healthComparison) goThrough(stage rolloutStage) {
	c.t.Helper()
	if stage.patch != "" {
		c.first.Edit("test", c.address.Path(), stage.patch)
	}
	Eventually(c.t, func() error {
		verdict, isStable := c.compare()
		if !isStable {
			return fmt.Errorf("it keeps changing, after %v", c.verdicts)
		}
		if !stage.podsHang && c.advanceOnePod(stage.podsFail) {
			return fmt.Errorf("its pods keep changing, after %v", c.verdicts)
		}
		return Equal(verdict, stage.want)
	})
}

// compare ends the test if the two disagree. It gives no verdict if the workload has changed while they were asked.
func (c *healthComparison) compare() (verdict string, isStable bool) {
	c.t.Helper()
	live := c.first.Object(c.address.Path())
	if live.GetResourceVersion() == c.comparedVersion {
		return c.verdicts[len(c.verdicts)-1], true
	}
	ours, reason := c.askFleetdeck()
	theirs, output := c.askKubectl(live)
	if c.first.Object(c.address.Path()).GetResourceVersion() != live.GetResourceVersion() {
		return "", false
	}
	if agree := ours == theirs || ours == isStalled && theirs == isWaiting; !agree {
		c.t.Fatalf("fleetdeck says %s (%s), and kubectl %s (%s), of\n%s", ours, reason, theirs, output, kube.JSON(live))
	}
	c.comparedVersion = live.GetResourceVersion()
	c.verdicts = append(c.verdicts, ours)
	return ours, true
}

func (c *healthComparison) askFleetdeck() (verdict, reason string) {
	watched := []apply.Watched{{Object: &desired.Object{Address: c.address}}}
	member := c.members.Snapshot().Members[0]
	found := apply.NewHealthCheck(c.members, member, discovery.NewRegistry(), watched).Poll(c.t.Context())
	switch {
	case found.Health == discovery.Healthy:
		return isDone, ""
	case found.Health != discovery.Failed:
		return isWaiting, found.Reason
	case strings.Contains(found.Reason, "is paused") || strings.Contains(found.Reason, "is suspended"):
		return isStalled, found.Reason
	}
	return hasFailed, found.Reason
}

// askKubectl uses `rollout status` where that works, and else `wait`.
func (c *healthComparison) askKubectl(live *unstructured.Unstructured) (verdict, output string) {
	switch {
	case c.kind == "Job":
		return c.firstThatHolds([]string{"condition=Complete"}, []string{"condition=FailureTarget"})
	case c.kind == "Pod":
		done := []string{"condition=Ready", "jsonpath={.status.phase}=Succeeded"}
		return c.firstThatHolds(done, []string{"jsonpath={.status.phase}=Failed"})
	case strings.Contains(c.spec, "OnDelete"):
		if verdict, output := c.firstThatHolds(statusIs("observedGeneration", live.GetGeneration()), nil); verdict != isDone {
			return verdict, output
		}
		if c.kind == "DaemonSet" {
			return c.firstThatHolds(statusIs("numberAvailable", daemonNodes), nil)
		}
		replicas, _, _ := unstructured.NestedInt64(live.Object, "spec", "replicas")
		return c.firstThatHolds(statusIs("readyReplicas", replicas), nil)
	}
	output, succeeded := c.runKubectl("rollout", "status", "--watch=false")
	switch {
	case strings.Contains(output, "exceeded its progress deadline"):
		return hasFailed, output
	case !succeeded:
		c.t.Fatal(output)
	case strings.Contains(strings.ToLower(output), "waiting for"):
		return isWaiting, output
	}
	return isDone, output
}

func statusIs(field string, value int64) []string {
	return []string{fmt.Sprintf("jsonpath={.status.%s}=%d", field, value)}
}

// firstThatHolds takes the conditions of `kubectl wait` that mean done, and those that mean failed.
func (c *healthComparison) firstThatHolds(done, failed []string) (verdict, output string) {
	for _, condition := range slices.Concat(done, failed) {
		var holds bool
		output, holds = c.runKubectl("wait", "--timeout=0", "--for="+condition)
		switch {
		case holds && slices.Contains(done, condition):
			return isDone, output
		case holds:
			return hasFailed, output
		case !strings.Contains(output, "condition not met"):
			c.t.Fatal(output)
		}
	}
	return isWaiting, output
}

func (c *healthComparison) runKubectl(args ...string) (output string, succeeded bool) {
	args = append(args, c.kind+"/web", "--kubeconfig", c.kubeconfig, "-n", string(c.Space), "--cache-dir", c.cacheDir)
	printed, err := exec.Command(Kubectl(c.t), args...).CombinedOutput()
	return string(printed), err == nil
}

// advanceOnePod takes a random pod one step on, as a kubelet and time would. It reports false if none has a step left.
func (c *healthComparison) advanceOnePod(fail bool) bool {
	c.t.Helper()
	pods := podsWith(c.rig, "")
	c.random.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
	for _, pod := range pods {
		if status := c.nextStatusOf(pod, fail); status != "" {
			setPodStatus(c.rig, pod, status)
			return true
		}
	}
	return false
}

func (c *healthComparison) nextStatusOf(pod *unstructured.Unstructured, fail bool) string {
	const readySince = `{"phase":"Running","conditions":[{"type":"Ready","status":"True","reason":%q,"lastTransitionTime":%q}]}`
	phase := object.StringAt(pod.Object, "status", "phase")
	ready := kube.Condition(pod, "Ready")
	switch {
	case phase == "Succeeded" || phase == "Failed":
		return ""
	case fail:
		return `{"phase":"Failed"}`
	case object.StringAt(pod.Object, "spec", "restartPolicy") == "Never":
		return `{"phase":"Succeeded"}`
	case ready.Status != "True":
		return fmt.Sprintf(readySince, "JustNow", time.Now().Format(time.RFC3339))
	case strings.Contains(c.spec, "minReadySeconds") && ready.Reason == "JustNow":
		return fmt.Sprintf(readySince, "LongAgo", time.Now().Add(-time.Hour).Format(time.RFC3339))
	}
	return ""
}
