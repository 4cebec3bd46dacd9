package logs_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/app/logs"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

const shop = Space("shop")

// second returns a time in the past.
func second(seconds float64) time.Time {
	return time.Date(2026, 1, 2, 3, 4, 0, 0, time.UTC).Add(time.Duration(seconds * float64(time.Second)))
}

// member is a partition with the Service shop/web and a node.
type member struct {
	Node
	cluster Cluster
}

func newMember(t *testing.T, name string) member {
	t.Helper()
	cluster := Get(t, "eu").Partition(name)
	cluster.Apply("test", Namespace(string(shop))+shop.In(PodService("web")))
	return member{Node: cluster.Node(), cluster: cluster}
}

func (m member) run(pod string) *sandbox.Container { return m.Run(shop, "web", pod, "app") }

// finish ends a pod for good.
func (m member) finish(pod string, phase corev1.PodPhase) {
	m.Container(string(shop), pod, "app").Exit(0)
	m.Report(shop, pod)
	m.cluster.Edit("test", shop.Core("pods", pod)+"/status", fmt.Sprintf(`{"status":{"phase":%q}}`, phase))
}

func inShop(kind schema.GroupVersionKind, name string) inspect.Ref {
	return inspect.Ref{GroupVersionKind: kind, Namespace: string(shop), Name: name}
}

// reading gathers all that a Reader gives.
type reading struct {
	*logs.Reader
	t       *testing.T
	members *fleet.Fleet
	stop    context.CancelFunc
	ended   chan error

	mu    sync.Mutex
	lines []*logs.Line
}

// open starts a Reader whose lines nothing takes yet.
func open(t *testing.T, query logs.Query, timeout time.Duration, contexts ...sandbox.Context) (*reading, context.Context) {
	t.Helper()
	options := fleet.Options{Kubeconfigs: []string{Kubeconfig(t, contexts...)}, Live: query.Follow, Timeout: timeout}
	members, err := fleet.Open(t.Context(), options)
	Check(t, err)
	t.Cleanup(members.Close)
	query.Object = cmp.Or(query.Object, inShop(corev1.SchemeGroupVersion.WithKind("Service"), "web"))
	ctx, stop := context.WithCancel(t.Context())
	return &reading{Reader: logs.Read(ctx, members, query), t: t, members: members, stop: stop, ended: make(chan error, 1)}, ctx
}

func read(t *testing.T, query logs.Query, contexts ...sandbox.Context) *reading {
	t.Helper()
	r, ctx := open(t, query, time.Minute, contexts...)
	go r.gather(ctx)
	return r
}

func (r *reading) gather(ctx context.Context) {
	for {
		lines, err := r.Next(ctx)
		if err != nil {
			r.ended <- err
			return
		}
		r.mu.Lock()
		r.lines = append(r.lines, lines...)
		r.mu.Unlock()
	}
}

func (r *reading) all() []*logs.Line {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.lines)
}

func texts(lines []*logs.Line) string {
	var all []string
	for _, line := range lines {
		all = append(all, line.Text)
	}
	return strings.Join(all, " ")
}

// await waits until these are the texts of all lines so far.
func (r *reading) await(want string) {
	r.t.Helper()
	Eventually(r.t, func() error { return Equal(texts(r.all()), want) })
}

// awaitStatus waits until a part of the status prints as want.
func (r *reading) awaitStatus(want string, part func(*logs.Status) any) {
	r.t.Helper()
	Eventually(r.t, func() error { return Equal(part(r.Statuses.Get()), want) })
}

func problems(status *logs.Status) any {
	var all []string
	for _, problem := range status.Problems {
		all = append(all, fmt.Sprint(problem.Member, ": ", problem.Message()))
	}
	return strings.Join(all, "\n")
}

// toEnd waits for the end of the logs.
func (r *reading) toEnd() []*logs.Line {
	r.t.Helper()
	if err := <-r.ended; !errors.Is(err, io.EOF) {
		r.t.Fatal(err)
	}
	return r.all()
}
