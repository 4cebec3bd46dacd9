package apply

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/podstatus"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
)

// hookLogLines is how much of a failed hook's log is shown.
const hookLogLines = 20

// hookWait follows the Job or the Pod of one hook to its end.
type hookWait struct {
	current *attempt
	task    *Task
	wanted  *desired.Object
	// title names the hook.
	title string
	// live is the last state that was seen, and address has its name, which the server may have made up.
	live    *unstructured.Unstructured
	address object.Address
	// job is nil for a Pod.
	job *jobWatch
	// log is read while there is trouble, since a Job that gives up may delete its pods.
	log     []string
	secrets func() *secret.Values
}

// awaitHook returns how a hook has ended, if it has. Unless it has completed, it also shows
// the end of its log, and returns an error that goes on from its name and holds no sensitive value.
func awaitHook(
	current *attempt, task *Task, wanted *desired.Object, title string, live *unstructured.Unstructured,
) (kube.JobEnd, error) {
	ctx, cancel := context.WithCancel(current.ctx)
	defer cancel()
	defer current.options.OnWait("")
	w := &hookWait{current: current, task: task, wanted: wanted, title: title, live: live, address: wanted.Address}
	w.address.Name = live.GetName()
	w.secrets = sync.OnceValue(func() *secret.Values { return w.readSecrets(ctx) })
	if wanted.GroupKind() == object.JobKind {
		w.job = watchJob(ctx, current.client, w.address, live.GetUID(), live.GetResourceVersion())
	}
	end, err := w.poll(ctx)
	if err == nil || ctx.Err() != nil {
		return end, err
	}
	current.options.OnUnhealthy(w.address)
	w.readLog(ctx)
	for _, line := range w.log {
		current.options.OnError("log of " + title + ": " + printable.Line(w.secrets().Scrub(line)))
	}
	return end, err
}

func (w *hookWait) poll(ctx context.Context) (kube.JobEnd, error) {
	timeout := w.current.options.HealthTimeout
	deadline := time.Now().Add(timeout)
	for polls := 1; ; polls++ {
		end, err := w.look(ctx)
		switch {
		case end.Completed:
			return end, nil
		case end.IsKnown():
			return end, errors.New(printable.Join("; ", "has failed: "+w.scrub(end.Failure), w.describe(w.trouble(ctx))))
		case err != nil && !kube.IsTransient(err) && !kube.IsSlow(err):
			return end, err
		}
		trouble := w.trouble(ctx)
		switch {
		case trouble.Severity == podstatus.Permanent:
			return end, errors.New("cannot start: " + w.describe(trouble))
		case time.Now().After(deadline):
			return end, errors.New(printable.Join(": ", fmt.Sprintf("has not ended within %s", timeout), w.describe(trouble)))
		case trouble.Summary != "":
			w.readLog(ctx)
		}
		w.current.options.OnWait(printable.Join(": ", "waiting for "+w.title, trouble.Summary))
		if !async.Sleep(ctx, kube.Backoff(polls, 50*time.Millisecond, time.Second)) {
			return end, ctx.Err()
		}
	}
}

func (w *hookWait) describe(trouble podstatus.Trouble) string {
	return printable.Join(": ", trouble.Summary, w.scrub(trouble.Detail))
}

// scrub is for what the cluster has said.
func (w *hookWait) scrub(text string) string {
	return printable.Line(w.wanted.Scrub(w.secrets().Scrub(text, w.wanted.Content), nil))
}

func (w *hookWait) look(ctx context.Context) (kube.JobEnd, error) {
	live, err := w.current.client.Get(ctx, w.address.Path())
	if err != nil {
		return kube.JobEnd{}, fmt.Errorf("cannot be read: %w", err)
	}
	if live != nil && live.GetUID() == w.live.GetUID() {
		w.live = live
		return diff.EndOfHook(live), nil
	}
	if w.job != nil {
		if end := w.job.awaitEnd(ctx); end.IsKnown() {
			return end, nil
		}
	}
	return kube.JobEnd{}, errors.New("has been deleted, and was not seen to complete")
}

// trouble only explains, so it finds none where pods cannot be read.
func (w *hookWait) trouble(ctx context.Context) podstatus.Trouble {
	if w.job == nil {
		return podstatus.OfPod(w.live, time.Now())
	}
	workload := podstatus.WorkloadOf(w.live)
	if workload == nil {
		return podstatus.Trouble{}
	}
	troubles, _ := podstatus.Diagnose(ctx, w.current.client, []*podstatus.Workload{workload})
	return troubles[workload]
}

func (w *hookWait) readLog(ctx context.Context) {
	if lines := podstatus.LastLogLines(ctx, w.current.client, w.live, hookLogLines); len(lines) > 0 {
		w.log = lines
	}
}

// readSecrets returns what a hook could print, and must not be shown. That includes the Secrets that its pod uses.
func (w *hookWait) readSecrets(ctx context.Context) *secret.Values {
	values := diff.HookSecrets(w.task.Planned)
	for key := range UsedByPods(w.live.Object, w.address.Namespace) {
		if key.GroupKind() != object.SecretKind {
			continue
		}
		if used, _ := w.current.client.Get(ctx, kube.Path(kube.Core("secrets"), key.Namespace, key.Name)); used != nil {
			values.AddObject(used.Object)
		}
	}
	return values
}
