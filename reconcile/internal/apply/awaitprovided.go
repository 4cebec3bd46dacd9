package apply

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
)

// This file waits for what the controllers of a bundle's dependencies provide once they run: kinds, namespaces and webhooks.

// awaitProvided calls findMissing until it returns "", or the bundle of a task has no time left to wait.
// It returns what is still missing. It does not call findMissing for a bundle that waits for nothing.
func awaitProvided(current *attempt, task *Task, findMissing func() string) (missing string) {
	deadline, waits := current.providedBy[bundleOf(task)]
	if !waits {
		return ""
	}
	for polls := 1; ; polls++ {
		missing = findMissing()
		if missing == "" || time.Now().After(deadline) || current.ctx.Err() != nil {
			if polls > 1 {
				current.options.OnWait("")
			}
			return missing
		}
		current.options.OnWait("waiting for " + missing)
		async.Sleep(current.ctx, kube.Backoff(polls, 100*time.Millisecond, time.Second))
	}
}

// skipForLackOf ends a task that has waited in vain. One whose attempt was stopped is left to that.
func skipForLackOf(current *attempt, task *Task, missing string) {
	if current.ctx.Err() != nil {
		return
	}
	const waited = "not sent: waited %s for %s, which was expected from bundle %s"
	bundles := strings.Join(orderOf(task).After, " or ")
	task.End(object.Skipped, fmt.Sprintf(waited, current.options.HealthTimeout, missing, bundles))
}

// awaitKinds carries out a stepAwaitKinds. It gives each task the address under which its kind has come to be served.
func awaitKinds(current *attempt, step memberStep) {
	catalog := step.Tasks[0].Member().Catalog
	awaited := map[schema.GroupVersionKind]bool{}
	for _, task := range filter(step.Tasks, (*Task).isPending) {
		gvk := task.GroupVersionKind()
		if !awaited[gvk] {
			awaited[gvk] = true
			catalog = awaitKind(current, task, catalog)
		}
		if kind, served := catalog.Kind(gvk); served {
			task.readdress(kind)
		} else {
			skipForLackOf(current, task, "kind "+discovery.Name(gvk))
		}
	}
}

// awaitKind returns the first catalog that has the kind of a task, or else the last one that was read in time.
func awaitKind(current *attempt, task *Task, catalog *discovery.Catalog) *discovery.Catalog {
	gvk := task.GroupVersionKind()
	if catalog.Support(gvk) == discovery.Served {
		return catalog
	}
	awaitProvided(current, task, func() string {
		catalog = refreshed(current, catalog)
		if catalog.Support(gvk) == discovery.Served {
			return ""
		}
		return "kind " + discovery.Name(gvk)
	})
	return catalog
}

// refreshed returns what the member serves now, or the catalog that is known if that cannot be read.
func refreshed(current *attempt, known *discovery.Catalog) *discovery.Catalog {
	catalog, err := discovery.Fetch(current.ctx, current.client.Transport, known)
	if err != nil {
		return known
	}
	return catalog
}

// awaitAdmission repeats the dry-run of a write while its namespace is missing or a webhook does not answer.
// It reports whether the write should be sent. Any other refusal is for the write itself to meet.
func awaitAdmission(current *attempt, task *Task) (send bool) {
	if task.isDelete() || task.begun {
		return true
	}
	client := current.client
	client.Attempts = 1
	missing := awaitProvided(current, task, func() string {
		_, refusal := client.Do(current.ctx, task.Write.DryRun())
		return missingFor(current, task.Key, refusal)
	})
	if missing != "" {
		skipForLackOf(current, task, missing)
	}
	return missing == ""
}

// missingFor is diff.MissingFor, except that nobody will provide a Namespace that the run itself has failed to create.
func missingFor(current *attempt, key object.Key, refusal error) string {
	if refusal == nil {
		return ""
	}
	isOwnNamespace := slices.ContainsFunc(current.tasks, func(task *Task) bool {
		return task.GroupKind() == object.NamespaceKind && task.Name == key.Namespace && task.isNotDone()
	})
	if isOwnNamespace && kube.FailedWebhook(refusal) == "" {
		return ""
	}
	return diff.MissingFor(key, refusal)
}

// untilRecordsAreAdmitted repeats a write of a bundle's records while the server refuses them as awaitAdmission describes.
func untilRecordsAreAdmitted(current *attempt, task *Task, write func() error) error {
	if _, waits := current.providedBy[bundleOf(task)]; !waits {
		return write()
	}
	var err error
	awaitProvided(current, task, func() string {
		err = write()
		return missingFor(current, locationOf(task).Inventory().Key, err)
	})
	return err
}
