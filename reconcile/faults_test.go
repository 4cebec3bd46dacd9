package reconcile_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

func writes(request *http.Request) bool {
	return request.Method != http.MethodGet && !request.URL.Query().Has("dryRun")
}

func numbered(from, to int, value string) (manifests []string) {
	for i := from; i < to; i++ {
		manifests = append(manifests, ConfigMap(fmt.Sprint("c", i), value))
	}
	return manifests
}

func (r *rig) expectOnly(from, to int, value string) {
	r.t.Helper()
	for i := range 30 {
		want := Missing
		if from <= i && i < to {
			want = value
		}
		r.eu.Expect(r.ConfigMap(fmt.Sprint("c", i)), "data.value", want)
	}
	r.eu.Expect(r.inventory(), "data.count", fmt.Sprint(to-from))
}

func TestAnApplyConvergesThroughAFaultyNetwork(t *testing.T) {
	r := newRig(t, "eu").named()
	var mu sync.Mutex
	random, injected := rand.New(rand.NewPCG(1, 2)), map[int]int{}
	r.contexts[0] = r.eu.Through(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		mu.Lock()
		fault := random.IntN(30)
		injected[fault]++
		mu.Unlock()
		switch {
		case !strings.Contains(request.URL.Path, string(r.Space)) || fault > 4:
			server.ServeHTTP(w, request)
		case fault == 0:
			w.WriteHeader(http.StatusTooManyRequests)
		case fault == 1:
			w.WriteHeader(http.StatusInternalServerError)
		case fault == 2:
			panic(http.ErrAbortHandler) // a reset
		default:
			server.ServeHTTP(httptest.NewRecorder(), request) // carried out, and the reply is lost
			panic(http.ErrAbortHandler)
		}
	})
	r.converge(numbered(0, 20, "1")...)
	r.converge(numbered(10, 30, "2")...)
	r.expectOnly(10, 30, "2")
	mu.Lock()
	defer mu.Unlock()
	Check(t, Equal(min(injected[0], injected[1], injected[2], injected[3]) > 0, "true"))
}

func TestAWriteThatIsNeverConfirmedIsUnknownAndStillPruned(t *testing.T) {
	r := newRig(t, "eu").named()
	r.members.Timeout = 5 * time.Second
	r.contexts[0] = r.eu.Through(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if request.Method == http.MethodPatch && writes(request) && strings.HasSuffix(request.URL.Path, "/lost") {
			server.ServeHTTP(httptest.NewRecorder(), request)
			<-request.Context().Done()
			return
		}
		server.ServeHTTP(w, request)
	})
	progress := r.save(keep, ConfigMap("lost", "1"), Deployment("web", "web:1")).plan().run(approveAll)
	Check(t, Equal(outcomes(progress), "eu keep done, eu lost unknown, eu web skipped"))
	r.save(keep).plan().is("delete ConfigMap lost [eu]").apply()
}

func TestARejectionIsNotRetriedAndAPauseCanBeCancelled(t *testing.T) {
	r := newRig(t, "eu")
	var rejections atomic.Int32
	r.contexts[0] = r.eu.Through(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		switch {
		case !writes(request):
			server.ServeHTTP(w, request)
		case strings.Contains(request.URL.Path, "configmaps"):
			rejections.Add(1)
			w.WriteHeader(http.StatusForbidden)
		default:
			w.Header().Set("Retry-After", "60")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
	plan := r.save(keep, Deployment("web", "web:1")).plan()
	run, err := plan.engine.Apply(t.Context(), reconcile.Approval{Plan: plan.Plan, Changes: plan.Changes})
	Check(t, err)
	Eventually(t, func() error { return Contains(run.Progress().Waits, "eu:trying again in 1m0s") })
	run.Abort()
	Check(t, Equal(outcomes(run.Wait()), "eu keep failed, eu web skipped"))
	Check(t, Equal(rejections.Load(), "1"))
}

func TestRequestsInFlightAreBounded(t *testing.T) {
	r := newRig(t, "eu").named()
	var mu sync.Mutex
	var now, most int
	count := func(step int) {
		mu.Lock()
		defer mu.Unlock()
		now += step
		most = max(most, now)
	}
	r.contexts[0] = r.eu.Through(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		count(1)
		time.Sleep(20 * time.Millisecond) // a slow server, at which requests pile up
		count(-1)
		server.ServeHTTP(w, request)
	})
	r.save(numbered(0, 100, "1")...).saveTo(r.secondBundle(), numbered(100, 200, "1")...).plan()
	mu.Lock()
	defer mu.Unlock()
	if most < 2 || most > 32 {
		t.Errorf("up to %d requests were in flight", most)
	}
}

func TestOneRunAtATimeAndTheLockNamesItsHolder(t *testing.T) {
	r := newRig(t, "eu").named()
	second := r.save(ConfigMap("second", "1")).plan()
	held, release := context.WithCancel(t.Context())
	r.contexts[0] = r.eu.Through(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if request.Method == http.MethodPatch && writes(request) {
			<-held.Done()
		}
		server.ServeHTTP(w, request)
	})
	first := r.save(ConfigMap("first", "1")).plan()
	running, err := first.engine.Apply(t.Context(), reconcile.Approval{Plan: first.Plan, Changes: first.Changes})
	Check(t, err)
	Eventually(t, func() error { return Contains(r.eu.Field(r.inventory(), "data.objects"), `"first","pending":true`) })
	waiting, err := second.engine.Apply(t.Context(), reconcile.Approval{Plan: second.Plan, Changes: second.Changes})
	Check(t, err)
	Eventually(t, func() error { return Contains(waiting.Progress().Waits, "held by", running.Progress().Run) })
	r.eu.Expect(r.ConfigMap("second"), "kind", Missing)
	release()
	Check(t, Equal(outcomes(running.Wait())+", "+outcomes(waiting.Wait()), "eu first done, eu second done"))
	r.plan().is("delete ConfigMap second [eu]")
}
