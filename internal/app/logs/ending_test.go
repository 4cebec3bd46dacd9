package logs_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"fleetdeck/internal/app/logs"
	. "fleetdeck/internal/dev/testbed"
)

var untilThePodEnds = logs.Query{
	Object: inShop(corev1.SchemeGroupVersion.WithKind("Pod"), "web-1"), Follow: true, EndsWithObject: true,
}

func TestFollowingAPodEndsOnceItHasFinishedOnAllMembers(t *testing.T) {
	t.Parallel()
	eu := newMember(t, "eu")
	us := newMember(t, "us")
	eu.run("web-1").PrintAt(second(1), "eu")
	eu.finish("web-1", corev1.PodFailed)
	app := us.run("web-1")
	r := read(t, untilThePodEnds, eu.cluster.Context(), us.cluster.Context())
	r.await("eu")
	app.Write(second(2), "us\nlast-words")
	us.finish("web-1", corev1.PodSucceeded)
	Check(t, Equal(texts(r.toEnd()), "eu us last-words"))
}

func TestFollowingAFinishedPodEndsIfItsLogCannotBeRead(t *testing.T) {
	t.Parallel()
	eu := newMember(t, "eu")
	eu.run("web-1")
	eu.finish("web-1", corev1.PodSucceeded)
	eu.RejectAPIServer()
	r := read(t, untilThePodEnds, eu.cluster.Context())
	r.toEnd()
	Check(t, Equal(problems(r.Statuses.Get()), "eu: cannot read logs: the node rejects the API server's credentials"))
}

func TestFollowingAPodEndsThoughAnotherTakesItsName(t *testing.T) {
	t.Parallel()
	eu := newMember(t, "eu")
	app := eu.run("web-1")
	app.Print("a")
	r := read(t, untilThePodEnds, eu.cluster.Context())
	r.await("a")
	eu.finish("web-1", corev1.PodSucceeded) // so that no kubelet has to confirm the deletion
	eu.cluster.Delete(shop.Core("pods", "web-1"))
	eu.run("web-1")
	Check(t, Equal(texts(r.toEnd()), "a"))
}

func TestFollowingAJobEndsWithTheJobAndNotWithAFailedPod(t *testing.T) {
	t.Parallel()
	const path = "/apis/batch/v1/namespaces/shop/jobs/web"
	eu := newMember(t, "eu")
	eu.cluster.Apply("test", `{apiVersion: batch/v1, kind: Job, metadata: {namespace: shop, name: web}, spec: {
  manualSelector: true, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}}`)
	owned := fmt.Sprintf(`{"metadata":{"ownerReferences":[
{"apiVersion":"batch/v1","kind":"Job","name":"web","uid":%q,"controller":true}]}}`, eu.cluster.Object(path).GetUID())
	runToFailure := func(pod string) {
		eu.run(pod).Print(pod)
		eu.cluster.Edit("test", shop.Core("pods", pod), owned)
		eu.finish(pod, corev1.PodFailed)
	}
	var lists atomic.Int32
	counted := eu.cluster.Through(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		server.ServeHTTP(w, request)
		if strings.HasSuffix(request.URL.Path, "/jobs") && !request.URL.Query().Has("watch") {
			lists.Add(1)
		}
	})
	runToFailure("web-1")
	job := inShop(batchv1.SchemeGroupVersion.WithKind("Job"), "web")
	r := read(t, logs.Query{Object: job, Follow: true, EndsWithObject: true}, counted)
	Eventually(t, func() error { return Equal(lists.Load() > 1, "true") }) // the first list is before the watch
	runToFailure("web-2")
	r.await("web-1 web-2")
	eu.cluster.Edit("test", path+"/status", `{"status":{"startTime":"2026-01-02T03:04:05Z",
"conditions":[{"type":"FailureTarget","status":"True"},{"type":"Failed","status":"True"}]}}`)
	r.toEnd()
}
