package apply

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/object"
)

const (
	// lastStateWait is how long a watch may take to deliver the last state of a Job that is gone.
	lastStateWait = 5 * time.Second
	// The event about a Job's end may be stored a little later than the Job is deleted.
	eventAttempts = 3
	eventPause    = 500 * time.Millisecond
)

// jobWatch follows one Job to its end, which no poll may see if the Job is deleted at that moment.
// Its methods are safe from many goroutines.
type jobWatch struct {
	client    kube.Client
	namespace string
	uid       types.UID
	end       atomic.Pointer[kube.JobEnd]
	// stopped is closed once the watch has nothing more to tell.
	stopped <-chan struct{}
}

// watchJob follows a Job from a resource version, or without one from now, until it ends, is deleted, or ctx ends.
func watchJob(ctx context.Context, client kube.Client, job object.Address, uid types.UID, resourceVersion string) *jobWatch {
	ctx, stop := context.WithCancel(ctx)
	w := &jobWatch{client: client, namespace: job.Namespace, uid: uid, stopped: ctx.Done()}
	watch := kube.ObjectWatch{
		Collection:      kube.Path(job.Resource, job.Namespace, ""),
		Name:            job.Name,
		ResourceVersion: resourceVersion,
		Changed: func(state *unstructured.Unstructured, deleted bool) {
			w.note(state)
			if deleted || w.seenEnd().IsKnown() {
				stop()
			}
		},
	}
	go async.Guard(func() {
		defer stop()
		watch.Run(ctx, client)
	})
	return w
}

// endedJob stands for a Job that had ended by the time that it was written.
func endedJob(end kube.JobEnd) *jobWatch {
	w := &jobWatch{}
	w.noteEnd(end)
	return w
}

// note takes a state of the Job, or of another that has its name.
func (w *jobWatch) note(state *unstructured.Unstructured) {
	if state.GetUID() == w.uid {
		w.noteEnd(kube.EndOfJob(state))
	}
}

func (w *jobWatch) noteEnd(end kube.JobEnd) {
	if end.IsKnown() {
		w.end.Store(&end)
	}
}

// seenEnd is zero until the Job has been seen to end.
func (w *jobWatch) seenEnd() kube.JobEnd {
	if end := w.end.Load(); end != nil {
		return *end
	}
	return kube.JobEnd{}
}

// awaitEnd returns the end of a Job that is gone. If the watch has missed it or is forbidden, the Job's events may tell.
func (w *jobWatch) awaitEnd(ctx context.Context) kube.JobEnd {
	if !w.seenEnd().IsKnown() {
		select {
		case <-w.stopped:
		case <-ctx.Done():
		case <-time.After(lastStateWait):
		}
	}
	for attempt := 0; attempt < eventAttempts && !w.seenEnd().IsKnown(); attempt++ {
		async.Sleep(ctx, time.Duration(attempt)*eventPause)
		w.noteEnd(kube.EndOfDeletedJob(ctx, w.client, w.namespace, w.uid))
	}
	return w.seenEnd()
}
