package reconcile_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
	"fleetdeck/reconcile/history"
)

// immutableConfigMap returns the ConfigMap "fixed", whose every change is a replace.
func immutableConfigMap(value string) string {
	return ConfigMap("fixed", value) + "immutable: true\n"
}

// isWriteTo reports whether a request writes to the object of a name with a method.
func isWriteTo(request *http.Request, method, name string) bool {
	return request.Method == method && IsWrite(request) && strings.HasSuffix(request.URL.Path, "/"+name)
}

// holdAnswer has the server carry out the first such write, and keeps its answer back until release is called.
func holdAnswer(r *rig, method, name string) (landed <-chan struct{}, release func()) {
	arrived := make(chan struct{})
	held, release := context.WithCancel(r.t.Context())
	var seen atomic.Bool
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if isWriteTo(request, method, name) && !seen.Swap(true) {
			holding := *server.(*httputil.ReverseProxy)
			holding.ModifyResponse = func(*http.Response) error {
				close(arrived)
				<-held.Done()
				return nil
			}
			server = &holding
		}
		server.ServeHTTP(w, request)
	})
	return arrived, release
}

// newReplaceRig has applied the ConfigMap "fixed", and has a replace of it in its manifests.
func newReplaceRig(t *testing.T) *rig {
	t.Helper()
	r := newRig(t, "eu").named()
	r.options.Allow = reconcile.AllowReplace
	r.converge(immutableConfigMap("1"))
	return r.save(immutableConfigMap("2"))
}

func TestAnAbortFinishesAReplaceAndStartsNothingElse(t *testing.T) {
	r := newReplaceRig(t)
	deleted, release := holdAnswer(r, http.MethodDelete, "fixed")
	run := r.save(immutableConfigMap("2"), Deployment("web", "web:1")).plan().start(approveAll)
	<-deleted
	run.Abort()
	release()
	Check(t, Equal(outcomes(run.Wait()), "eu fixed done, eu web skipped"))
	r.first.Expect(r.leasePath(), "kind", Missing)
	r.plan().is("create Deployment web [eu]")
}

func TestAnAbortStartsNoReplaceWhoseDeleteWasRefused(t *testing.T) {
	r := newReplaceRig(t)
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if isWriteTo(request, http.MethodDelete, "fixed") {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		server.ServeHTTP(w, request)
	})
	run := r.plan().start(approveAll)
	awaitReason(t, run, "trying again")
	run.Abort()
	Check(t, Equal(outcomes(run.Wait()), "eu fixed skipped"))
	r.first.Expect(r.ConfigMap("fixed"), "data.value", "1")
}

func TestAnAbortFinishesATakeover(t *testing.T) {
	r := newRig(t, "eu").named()
	r.kubectl(withEnv("web:1", "A", "B"), "apply", "-f", "-")
	patched, release := holdAnswer(r, http.MethodPatch, "web")
	run := r.save(withEnv("web:2", "A")).plan().start(approveAll)
	<-patched
	run.Abort()
	release()
	Check(t, Equal(outcomes(run.Wait()), "eu web done"))
	r.plan().is()
}

func TestAnAbortFinishesTheRestoringOfAnObject(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(keep, ConfigMap("a", "1"))
	r.kubectl("", "annotate", "configmap/a", "note=by-hand")
	pruned := r.converge(keep)
	created, release := holdAnswer(r, http.MethodPatch, "a")
	run := r.undo(pruned).start(approveAll)
	<-created
	run.Abort()
	release()
	Check(t, Equal(outcomes(run.Wait()), "eu a done"))
	Check(t, Contains(diffOf(r.save(keep, ConfigMap("a", "1")).plan().is().HandEdits[0]), "by-hand"))
}

func TestThePlanAfterHalfAReplacePointsToUndo(t *testing.T) {
	r := newReplaceRig(t)
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if isWriteTo(request, http.MethodPatch, "fixed") {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		server.ServeHTTP(w, request)
	})
	Check(t, Contains(r.plan().run(approveAll).Results, "deleted, but not created again"))
	r.plan().is("create ConfigMap fixed [eu]").says("only an undo brings back")
}

func TestAJournalThatFailsLeavesNoObjectDeleted(t *testing.T) {
	r := newReplaceRig(t)
	folder := t.TempDir()
	r.options.Journal = history.Journal(folder)
	deleted := make(chan struct{})
	journalFailed, onJournalFailed := context.WithCancel(t.Context())
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		switch {
		case isWriteTo(request, http.MethodPatch, "keep"):
			<-deleted
		case isWriteTo(request, http.MethodPatch, "fixed"):
			_ = os.RemoveAll(folder)
			_ = os.WriteFile(folder, nil, 0o600)
			close(deleted)
			<-journalFailed.Done()
		}
		server.ServeHTTP(w, request)
	})
	run := r.save(immutableConfigMap("2"), keep, Deployment("web", "web:1")).plan().start(approveAll)
	Eventually(t, func() error { return Contains(run.Progress().Errors, "the journal cannot be written") })
	onJournalFailed()
	Check(t, Equal(outcomes(run.Wait()), "eu fixed done, eu keep done, eu web skipped"))
	r.first.Expect(r.ConfigMap("fixed"), "data.value", "2")
}

func TestAReplaceGoesOnIfTheAnswerToItsDeleteIsLost(t *testing.T) {
	r := newReplaceRig(t)
	r.first.Edit("controller", r.ConfigMap("fixed"), `{"metadata":{"finalizers":["example.com/hold"]}}`)
	var lost atomic.Bool
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if isWriteTo(request, http.MethodDelete, "fixed") && !lost.Swap(true) {
			server.ServeHTTP(httptest.NewRecorder(), request)
			panic(http.ErrAbortHandler)
		}
		server.ServeHTTP(w, request)
	})
	run := r.plan().start(approveAll)
	awaitReason(t, run, "to go, held up by finalizer example.com/hold")
	r.first.Edit("controller", r.ConfigMap("fixed"), `{"metadata":{"finalizers":null}}`)
	Check(t, Equal(outcomes(run.Wait()), "eu fixed done"))
	r.first.Expect(r.ConfigMap("fixed"), "data.value", "2")
}

func TestARunWaitsOutAServerThatRefusesConnections(t *testing.T) {
	for _, live := range []bool{false, true} {
		t.Run(fmt.Sprint("live=", live), func(t *testing.T) {
			r := newReplaceRig(t)
			r.fleetOptions.Live = live
			deleted, release := holdAnswer(r, http.MethodDelete, "fixed")
			port := NewPort(t, r.contexts[0].Address)
			r.contexts[0].Address = port.Address
			run := r.save(immutableConfigMap("2"), Deployment("web", "web:1")).plan().start(approveAll)
			<-deleted
			port.Shut()
			release()
			awaitReason(t, run, map[bool]string{false: "connection refused", true: "unreachable"}[live])
			port.Open()
			Check(t, Equal(outcomes(run.Wait()), "eu fixed done, eu web done"))
			r.plan().is()
		})
	}
}

func TestAnObjectThatIsLeftDeletedIsSaidToBeAfterARetryToo(t *testing.T) {
	r := newReplaceRig(t).inWaves(reconcile.Wave{})
	var refuseLock atomic.Bool
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if isWriteTo(request, http.MethodPatch, "fixed") || refuseLock.Load() && isWriteTo(request, http.MethodPost, "leases") {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		server.ServeHTTP(w, request)
	})
	run := r.plan().start(reconcile.Approval{Attended: true})
	Eventually(t, func() error { return Contains(run.Progress().Halted, "did not go through") })
	Check(t, Contains(run.Progress().Results, "failed", "deleted, but not created again"))
	refuseLock.Store(true)
	run.Retry()
	Eventually(t, func() error { return Contains(run.Progress().Results, "on a retry: not sent") })
	run.Abort()
	progress := run.Wait()
	Check(t, Contains(progress.Results, "failed", "deleted, but not created again"))
	r.contexts[0] = r.first.Context()
	r.undo(progress).is("create ConfigMap fixed [eu]")
}

func TestAWriteStaysUnknownIfItsRetryCannotGetTheLock(t *testing.T) {
	r := newRig(t, "eu").named().inWaves(reconcile.Wave{})
	var sent, refuseLock atomic.Bool
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		isCreate := isWriteTo(request, http.MethodPatch, "lost")
		switch {
		case isCreate && !sent.Swap(true):
			server.ServeHTTP(httptest.NewRecorder(), request)
			panic(http.ErrAbortHandler)
		case isCreate, refuseLock.Load() && isWriteTo(request, http.MethodPost, "leases"):
			w.WriteHeader(http.StatusForbidden)
		default:
			server.ServeHTTP(w, request)
		}
	})
	run := r.save(ConfigMap("lost", "1")).plan().start(reconcile.Approval{Attended: true})
	Eventually(t, func() error { return Contains(run.Progress().Halted, "did not go through") })
	Check(t, Equal(outcomes(run.Progress()), "eu lost unknown"))
	refuseLock.Store(true)
	run.Retry()
	Eventually(t, func() error { return Contains(run.Progress().Results, "lock or records could not be written") })
	run.Abort()
	progress := run.Wait()
	Check(t, Equal(outcomes(progress), "eu lost unknown"))
	r.contexts[0] = r.first.Context()
	r.undo(progress).is("delete ConfigMap lost [eu]")
}

func TestARunThatHasLostItsLockWritesNothingMore(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(keep)
	created, release := holdAnswer(r, http.MethodPatch, "first")
	manifests := []string{keep, ConfigMap("first", "1"), Deployment("web", "web:1")}
	run := r.save(manifests...).plan().start(approveAll)
	<-created

	// To the run, this is a lease that has expired, and that another run has taken and released.
	r.first.Delete(r.leasePath())
	r.contexts[0] = r.first.Context()
	r.converge(manifests...)
	requests := r.first.Requests(string(r.Space))
	progress := run.Wait()
	release()
	Check(t, Equal(outcomes(progress), "eu first unknown, eu web skipped"))
	Check(t, Contains(progress.Errors, "was lost to another run"))
	Check(t, Lacks(requests(sandbox.Event.Writes), "configmaps", "secrets", "deployments", "create ", "delete "))
	r.first.Expect(r.inventoryPath(), "data.count", "3")
	r.plan().is()
}

func TestAnObjectThatADyingRunCreatesAfterThePlanIsStillPruned(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(keep)
	arrived := make(chan struct{})
	announce := sync.OnceFunc(func() { close(arrived) })
	var dead atomic.Bool
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		switch {
		case isWriteTo(request, http.MethodPatch, "late"):
			announce()
			<-request.Context().Done()
		case dead.Load() && !strings.Contains(request.URL.Path, "/leases"):
			w.WriteHeader(http.StatusForbidden)
		default:
			server.ServeHTTP(w, request)
		}
	})
	dying := r.save(keep, ConfigMap("late", "1")).plan().start(approveAll)
	<-arrived
	r.contexts[0] = r.first.Context()
	next := r.save(ConfigMap("keep", "2")).plan().is("update ConfigMap keep [eu]")
	r.first.Apply("fleetdeck", r.withBundleLabel(ConfigMap("late", "1"))) // its write lands only now
	dead.Store(true)
	dying.Abort()
	dying.Wait()
	next.apply()
	r.plan().is("delete ConfigMap late [eu]")
}
