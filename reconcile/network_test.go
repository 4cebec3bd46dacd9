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

func TestAnApplyConvergesThroughAFaultyNetwork(t *testing.T) {
	// Each request draws a number below 30. These are faults, and it passes with any higher one.
	const (
		throttled = iota
		serverError
		connectionReset
		replyLost
		replyLostToo // so that this fault is twice as likely
	)
	r := newRig(t, "eu").named()
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(1, 2))
	injected := map[int]int{}
	serverErrors := map[string]int{}
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		mu.Lock()
		fault := random.IntN(30)
		if fault == serverError {
			serverErrors[request.URL.Path]++
		}
		if fault == serverError && serverErrors[request.URL.Path] > 2 { // after three, a list's kind may count as down
			fault = connectionReset
		}
		injected[fault]++
		mu.Unlock()
		switch {
		case !strings.Contains(request.URL.Path, string(r.Space)) || fault > replyLostToo:
			server.ServeHTTP(w, request)
		case fault == throttled:
			w.WriteHeader(http.StatusTooManyRequests)
		case fault == serverError:
			w.WriteHeader(http.StatusInternalServerError)
		case fault == connectionReset:
			panic(http.ErrAbortHandler)
		default:
			server.ServeHTTP(httptest.NewRecorder(), request) // carried out, and the reply is lost
			panic(http.ErrAbortHandler)
		}
	})
	r.converge(numberedConfigMaps(0, 20, "1")...)
	r.converge(numberedConfigMaps(10, 30, "2")...)
	for i := range 30 {
		want := "2"
		if i < 10 {
			want = Missing
		}
		r.first.Expect(r.ConfigMap(fmt.Sprint("c", i)), "data.value", want)
	}
	r.first.Expect(r.inventoryPath(), "data.count", "20")
	mu.Lock()
	defer mu.Unlock()
	rarest := min(injected[throttled], injected[serverError], injected[connectionReset], injected[replyLost])
	Check(t, Equal(rarest > 0, "true"))
}

func TestAWriteThatIsNeverConfirmedIsUnknownAndStillPruned(t *testing.T) {
	r := newRig(t, "eu").named()
	r.fleetOptions.Timeout = 5 * time.Second
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if request.Method == http.MethodPatch && IsWrite(request) && strings.HasSuffix(request.URL.Path, "/lost") {
			server.ServeHTTP(httptest.NewRecorder(), request)
			<-request.Context().Done()
			return
		}
		server.ServeHTTP(w, request)
	})
	progress := r.save(keep, ConfigMap("lost", "1"), Deployment("web", "web:1")).plan().run(approveAll)
	Check(t, Equal(outcomes(progress), "eu keep done, eu lost unknown, eu web done"))
	r.save(keep, Deployment("web", "web:1")).plan().is("delete ConfigMap lost [eu]").apply()
}

func TestARejectionIsNotRetriedAndAPauseCanBeCancelled(t *testing.T) {
	r := newRig(t, "eu")
	var rejections atomic.Int32
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		switch {
		case !IsWrite(request):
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
	run := plan.start(approveAll)
	Eventually(t, func() error { return Contains(run.Progress().Waits, "eu:trying again in 1m0s") })
	run.Abort()
	Check(t, Equal(outcomes(run.Wait()), "eu keep failed, eu web skipped"))
	Check(t, Equal(rejections.Load(), "1"))
}

func TestRequestsInFlightAreBounded(t *testing.T) {
	r := newRig(t, "eu").named()
	var mu sync.Mutex
	var inFlight, most int
	count := func(step int) {
		mu.Lock()
		defer mu.Unlock()
		inFlight += step
		most = max(most, inFlight)
	}
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		count(1)
		time.Sleep(20 * time.Millisecond) // a slow server, at which requests pile up
		count(-1)
		server.ServeHTTP(w, request)
	})
	r.save(numberedConfigMaps(0, 100, "1")...).saveTo(r.secondBundle(), numberedConfigMaps(100, 200, "1")...).plan()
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
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if request.Method == http.MethodPatch && IsWrite(request) {
			<-held.Done()
		}
		server.ServeHTTP(w, request)
	})
	first := r.save(ConfigMap("first", "1")).plan()
	running := first.start(approveAll)
	Eventually(t, func() error {
		return Contains(r.first.Field(r.inventoryPath(), "data.objects"), `"first","pending":true`)
	})
	waiting := second.start(approveAll)
	Eventually(t, func() error { return Contains(waiting.Progress().Waits, "held by", running.Progress().Run) })
	r.first.Expect(r.ConfigMap("second"), "kind", Missing)
	release()
	Check(t, Equal(outcomes(running.Wait())+", "+outcomes(waiting.Wait()), "eu first done, eu second done"))
	r.plan().is("delete ConfigMap second [eu]")
}

func TestACRDIsDoneThoughAWriteBesideItGetsNoAnswer(t *testing.T) {
	r := newRig(t, "eu")
	namespace := Unique()
	crdEnded := make(chan struct{})
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if IsWrite(request) && strings.HasSuffix(request.URL.Path, "/namespaces/"+namespace) {
			select {
			case <-crdEnded:
			case <-request.Context().Done():
				return
			}
		}
		server.ServeHTTP(w, request)
	})
	onResult := func(result reconcile.Result) {
		if result.Kind == "CustomResourceDefinition" {
			close(crdEnded)
		}
	}
	plan := r.save(CRD(Unique()+".example.com"), Namespace(namespace)).plan()
	progress := plan.run(reconcile.Approval{OnResult: onResult})
	if !progress.Succeeded() {
		t.Errorf("got %v, want both done", progress.Results)
	}
}
