package apply

import (
	"slices"
	"testing"

	"fleetdeck/reconcile/internal/object"
)

// inTier puts a task into a bundle that depends on others, each of which depends on those before it.
func inTier(bundle string, task *Task, after ...string) *Task {
	task.Planned.Target.Order = object.BundleOrder{Tier: len(after), After: after}
	return inBundle(bundle, "", task)
}

func placedIn(namespace string, task *Task) *Task {
	task.Namespace = namespace
	return task
}

func TestTheStepsOfBundlesThatDependOnEachOther(t *testing.T) {
	unserved := newTask(object.Create, "Widget.example.com", "widget")
	unserved.KindMissing = true
	unowned := newTask(object.Create, "Namespace", "default")
	unowned.Unowned = true
	for name, test := range map[string]struct {
		tasks []*Task
		want  []string
	}{
		"a tier is recorded and written after its waits": {
			tasks: []*Task{
				inTier("app", unserved, "operator"),
				inTier("app", newTask(object.Create, "ConfigMap", "settings"), "operator"),
				inTier("operator", newTask(object.Create, "Deployment.apps", "manager")),
			},
			want: []string{
				"record: manager", "write: manager", "await dependencies: widget settings", "await kinds: widget",
				"record: widget settings", "write: settings", "write: widget",
			},
		},
		"deletes take the tiers in reverse, and wait for no health": {
			tasks: []*Task{
				inTier("operator", newTask(object.Delete, "Widget.example.com", "default")),
				inTier("app", newTask(object.Delete, "ConfigMap", "settings"), "operator"),
			},
			want: []string{
				"record: default", "record: settings", "delete: settings", "await: settings, before: default", "delete: default",
			},
		},
		"a blocked delete holds back those of its dependencies": {
			tasks: []*Task{
				inTier("db", newTask(object.Delete, "ConfigMap", "tuning")),
				inTier("app", ended(object.Skipped, asRemoval(newTask(object.Blocked, "ConfigMap", "settings"))), "db"),
			},
			want: []string{"record: tuning", "await: settings, before: tuning", "delete: tuning"},
		},
		"a custom resource that nothing depends on goes before an operator of any tier": {
			tasks: []*Task{
				inTier("operator", newTask(object.Delete, "Deployment.apps", "manager"), "certs"),
				inTier("app", newTask(object.Delete, "Widget.example.com", "widget")),
			},
			want: []string{
				"record: widget", "record: manager", "delete: widget", "await: widget, before: manager", "delete: manager",
			},
		},
		"a Namespace comes in time for an earlier tier": {
			tasks: []*Task{
				inTier("app", newTask(object.Create, "Namespace", "shop"), "db"),
				inTier("db", placedIn("shop", newTask(object.Create, "ConfigMap", "tuning"))),
			},
			want: []string{"record: tuning", "write: shop", "write: tuning", "record: shop"},
		},
		"a Namespace goes after what an earlier tier has in it": {
			tasks: []*Task{
				inTier("app", newTask(object.Delete, "Namespace", "shop"), "db"),
				inTier("db", placedIn("shop", newTask(object.Delete, "Widget.example.com", "widget"))),
				inTier("db", placedIn("shop", newTask(object.Delete, "Deployment.apps", "manager"))),
			},
			want: []string{
				"record: widget manager", "record: shop",
				"delete: widget", "await: widget, before: shop manager", "delete: manager", "delete: shop",
			},
		},
		"the Namespace of createNamespace is in no record": {
			tasks: []*Task{inTier("app", unowned), inTier("app", newTask(object.Create, "ConfigMap", "settings"))},
			want:  []string{"write: default", "record: settings", "write: settings"},
		},
	} {
		var got []string
		for _, step := range orderSteps(test.tasks) {
			got = append(got, describeStep(step))
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s:\ngot  %q\nwant %q", name, got, test.want)
		}
	}
}
