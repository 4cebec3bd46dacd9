package ui

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
	corev1 "k8s.io/api/core/v1"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/base/roster"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/logview"
	"fleetdeck/ui/internal/screen"
)

const (
	logSpace = Space("shop")
	logApp   = "checkout"
	firstPod = logApp + "-7d9f8b6c5d-x2x4q"
	otherPod = logApp + "-7d9f8b6c5d-m8k2p"
)

func logTime(seconds int) time.Time { return time.Date(2026, 1, 2, 3, 4, seconds, 0, time.UTC) }

// newLoggingMember returns a partition with a Service whose pods the test runs.
func newLoggingMember(t *testing.T, name string) (Cluster, Node) {
	t.Helper()
	cluster := Get(t, "eu").Partition(name)
	cluster.Apply("test", Namespace(string(logSpace))+logSpace.In(PodService(logApp)))
	return cluster, cluster.Node()
}

// logDriver is a dashboard without manifests.
type logDriver struct {
	*driver
	members *fleet.Fleet
}

func newLogDriver(t *testing.T, contexts ...sandbox.Context) logDriver {
	t.Helper()
	options := fleet.Options{Kubeconfigs: []string{Kubeconfig(t, contexts...)}, Live: true, Timeout: time.Minute}
	members, err := fleet.Open(t.Context(), options)
	Check(t, err)
	t.Cleanup(members.Close)
	shown := Options{Fleet: members, Engine: reconcile.New(members, reconcile.Options{})}
	d := &driver{model: newModel(t.Context(), shown, colourRenderer(), io.Discard), t: t, messages: make(chan tea.Msg)}
	d.start(d.Init())
	d.waitFor(fmt.Sprintf("Clusters %d/%[1]d", len(contexts)))
	return logDriver{driver: d, members: members}
}

func (d logDriver) openLogs(kind, name string, members ...string) {
	object := inspect.Ref{GroupVersionKind: corev1.SchemeGroupVersion.WithKind(kind), Namespace: string(logSpace), Name: name}
	d.start(d.apply(screen.Effect{Open: logview.New(d.members, logview.Source{Object: object, Members: members})}))
}

// press sends keys, and waits until the frame shows every part.
func (d logDriver) press(keys string, parts ...string) {
	d.t.Helper()
	for key := range strings.FieldsSeq(keys) {
		d.send(keyPress(key))
	}
	d.waitFor(parts...)
}

func (d logDriver) requireLacks(parts ...string) {
	d.t.Helper()
	Check(d.t, Lacks(ansi.Strip(d.View()), parts...))
}

func TestLogFrames(t *testing.T) {
	t.Parallel()
	eu, euNode := newLoggingMember(t, "arn:aws:eks:eu-west-1:123456789012:cluster/prod-eu-1")
	us, usNode := newLoggingMember(t, "arn:aws:eks:us-east-2:123456789012:cluster/prod-us-1")
	strict, strictNode := newLoggingMember(t, "prod-ap-1")
	hung, hungNode := newLoggingMember(t, "prod-ap-2")
	strictNode.Run(logSpace, logApp, firstPod, "app")
	hungNode.Run(logSpace, logApp, firstPod, "app")
	hungNode.Hang()

	crashing := euNode.Run(logSpace, logApp, firstPod, "app", "istio-proxy")
	crashing.PrintAt(logTime(1), "panic: no database", "", "goroutine 1 [running]:", "\t/src/main.go:42 +0x1d")
	crashing.Restart()
	euNode.Report(logSpace, firstPod)
	crashing.PrintAt(logTime(2), "listening on :8080")
	crashing.PrintAt(logTime(5), "ERROR cannot reach the database at db.shop.svc.cluster.local:5432: connection refused")
	euNode.Container("shop", firstPod, "istio-proxy").PrintAt(logTime(4), "GET /cart 503 upstream error")
	healthy := usNode.Run(logSpace, logApp, otherPod, "app")
	healthy.PrintAt(logTime(3), "\x1b[32mready\x1b[0m \x1b]0;title\a 東京 \xff")
	healthy.PrintAt(logTime(6), "GET /cart 200")

	d := newLogDriver(t, eu.Context(), us.Context(), strict.WithoutLogs(logSpace), hung.Context())
	d.openLogs("Service", logApp)
	d.waitFor("5 lines", "forbidden", "waiting for prod-ap-2 ")
	requireFrame(t, "logs", d.model, 160, 16)
	requireFrame(t, "logs", d.model, 80, 24)
	d.press("!", "error: prod-ap-1: cannot read logs: forbidden")
	d.press("esc W t / e r r o r enter", "match 2 of 2")
	requireFrame(t, "logs-search", d.model, 80, 24)
	for width := 20; width < 60; width++ {
		d.send(tea.WindowSizeMsg{Width: width, Height: 6 + width%7})
	}
	d.send(tea.WindowSizeMsg{Width: 80, Height: 24})

	d.press("esc W t p", "Previous logs of", "4 lines", "no previous log in 4 of 5")
	requireFrame(t, "logs-previous", d.model, 80, 24)
	d.press("p c", "all containers")
	d.press("j j enter", "container istio-proxy", "1 pod on 1 cluster", "upstream error")
	d.requireLacks("listening")
}

func TestLogsPauseScrollSearchAndFilter(t *testing.T) {
	t.Parallel()
	eu, node := newLoggingMember(t, "eu")
	app := node.Run(logSpace, logApp, firstPod, "app")
	for i := range 60 {
		app.PrintAt(logTime(i), fmt.Sprintf("line %d.", i))
	}
	app.PrintAt(logTime(60), strings.Repeat("wide ", 40)+"Line 5 far right")
	d := newLogDriver(t, eu.Context())
	d.openLogs("Pod", firstPod)
	d.waitFor("following", "line 59.")

	d.press("k", "paused, 0 new")
	app.PrintAt(logTime(61), "new 1.", "new 2.")
	d.waitFor("paused, 2 new")
	d.requireLacks("new 1.", "wide")
	d.press("j j", "paused, 0 new", "wide")
	d.press("j j j", "following", "new 2.")

	d.requireLacks("far right")
	d.press("l l l l l", "far right")
	d.press("h h h h h g", "line 0.")
	d.press("/ 5 enter", "match 2 of 16", screen.CursorMark+"eu │ line 15.")
	d.press("N", screen.CursorMark+"eu │ line 5.")
	d.press("N", "match 16 of 16", "Line 5 far right")
	d.press("n o", "line 5.", "line 59.")
	d.requireLacks("line 6.")
	Check(t, Contains(d.navigation.top().(screen.Copier).Copy(), "eu "+firstPod+" line 5.\neu "+firstPod+" line 15.\n"))

	d.press("G", "following", "only the 16 matching")
	app.PrintAt(logTime(62), "new 4.", "new 5.")
	d.waitFor("new 5.")
	d.requireLacks("new 4.")
	d.press("/ x enter", `Nothing matches "5x".`)
	d.press("esc", "new 4.")
}

func TestAnEmptyLogPointsToThePreviousOne(t *testing.T) {
	t.Parallel()
	eu, node := newLoggingMember(t, "eu")
	app := node.Run(logSpace, logApp, firstPod, "app")
	app.Print("panic: no database")
	app.Restart()
	node.Report(logSpace, firstPod)
	d := newLogDriver(t, eu.Context())
	d.openLogs("Pod", firstPod)
	d.waitFor("Nothing has been logged.", "Press p to show what was logged before the last restart.")
	d.press("p", "panic: no database")
}

func TestLeavingTheLogsClosesEveryStream(t *testing.T) {
	t.Parallel()
	eu, euNode := newLoggingMember(t, "eu")
	us, usNode := newLoggingMember(t, "us")
	euNode.Run(logSpace, logApp, firstPod, "app", "proxy")
	usNode.Run(logSpace, logApp, firstPod, "app")
	usNode.Hang()
	d := newLogDriver(t, eu.Context(), us.Context())
	for _, keys := range []string{"esc", "2", "? 1", "p"} {
		d.openLogs("Service", logApp)
		euNode.AwaitStreams(2)
		Eventually(t, func() error { return Equal(usNode.Streams() > 0, "true") })
		d.press(keys)
		euNode.AwaitStreams(0)
		usNode.AwaitStreams(0)
	}

	d.state.SelectedMembers = map[string]bool{"eu": true}
	d.openLogs("Service", logApp)
	d.waitFor("1 pod on 1 cluster", "Nothing has been logged.")
	d.press("esc")
	d.openLogs("Service", logApp, "us")
	d.waitFor("1 pod on 1 cluster", "Waiting for us")
	euNode.AwaitStreams(0)

	var quit context.CancelFunc // Run does the same when the operator quits
	d.state.Context, quit = context.WithCancel(d.state.Context)
	d.openLogs("Service", logApp)
	euNode.AwaitStreams(2)
	quit()
	euNode.AwaitStreams(0)
}

func TestMembersWithTheSameProblemWithLogsShareALine(t *testing.T) {
	t.Parallel()
	var contexts []sandbox.Context
	for i := range roster.MaxListed + 1 {
		cluster, node := newLoggingMember(t, fmt.Sprint("prod-", i))
		node.Run(logSpace, logApp, fmt.Sprint(logApp, "-", i), "app")
		contexts = append(contexts, cluster.WithoutLogs(logSpace))
	}
	d := newLogDriver(t, contexts...)
	d.openLogs("Service", logApp)
	d.waitFor(fmt.Sprintf("✗ all %d: cannot read logs: forbidden", len(contexts)), "! more")
	d.press("w", "prod-0", fmt.Sprint("prod-", roster.MaxListed))
}
