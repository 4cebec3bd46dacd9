package apply

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
)

// newTask makes a pending task of a bundle without a name. kind is "Kind.group".
func newTask(action object.Action, kind, name string) *Task {
	groupKind := schema.ParseGroupKind(kind)
	wanted := &desired.Object{Address: object.Address{Key: object.Key{Group: groupKind.Group, Kind: groupKind.Kind, Name: name}}}
	if action == object.Delete {
		wanted.Removal = desired.LeftManifests
	}
	return &Task{
		Operation: &diff.Operation{Object: wanted, Action: action},
		Planned:   &diff.Result{Target: &desired.Target{Bundle: &desired.Bundle{}}},
		OnEnd:     func(*Task) {},
	}
}

func inBundle(bundle, stateNamespace string, task *Task) *Task {
	task.Planned.Target.Bundle = &desired.Bundle{Name: bundle, StateNamespace: stateNamespace}
	return task
}

func ended(outcome object.Outcome, task *Task) *Task {
	task.End(outcome, "")
	return task
}

func removingHandEdits(task *Task) *Task {
	task.RemovesHandEdits = true
	return task
}

func asRemoval(task *Task) *Task {
	task.Removal = desired.LeftManifests
	return task
}

func namesOf(tasks []*Task) string {
	var names []string
	for _, task := range tasks {
		names = append(names, task.Name)
	}
	return strings.Join(names, " ")
}

func describeStep(step memberStep) string {
	text := string(step.Kind) + ": " + namesOf(step.Tasks)
	if len(step.RestsOn) > 0 {
		text += ", if done: " + namesOf(step.RestsOn)
	}
	if len(step.HoldsBack) > 0 {
		text += ", before: " + namesOf(step.HoldsBack)
	}
	return text
}

func withFinalizer(task *Task) *Task {
	task.Before = []byte(`{"metadata":{"finalizers":["example.com/hold"]}}`)
	return task
}

func lackingConsent(task *Task) *Task {
	task.Refused = true
	return ended(object.Skipped, task)
}

func TestTheStepsOfAMember(t *testing.T) {
	const crd = "CustomResourceDefinition.apiextensions.k8s.io"
	for name, test := range map[string]struct {
		tasks []*Task
		want  []string
	}{
		"writes go by stage": {
			tasks: []*Task{
				newTask(object.Create, "ValidatingWebhookConfiguration.admissionregistration.k8s.io", "webhook"),
				newTask(object.Update, "Deployment.apps", "web"),
				newTask(object.Create, "RoleBinding.rbac.authorization.k8s.io", "binding"),
				newTask(object.Replace, "ConfigMap", "settings"),
				newTask(object.Create, "ConfigMap.example.com", "custom"),
				newTask(object.Create, crd, "widgets"),
				newTask(object.Create, "Namespace", "shop"),
			},
			want: []string{"write: widgets shop", "write: settings", "write: binding", "write: web custom", "write: webhook"},
		},
		"deletes come last, in reverse, and rest on the writes": {
			tasks: []*Task{
				newTask(object.Delete, crd, "widgets"),
				newTask(object.Delete, "Widget.example.com", "widget"),
				newTask(object.Create, "ConfigMap", "new"),
			},
			want: []string{"write: new", "delete: widget, if done: new", "delete: widgets, if done: new"},
		},
		"accounts come before tokens, and claims before workloads": {
			tasks: []*Task{
				newTask(object.Create, "Deployment.apps", "web"),
				newTask(object.Create, "PersistentVolumeClaim", "data"),
				newTask(object.Create, "Secret", "token"),
				newTask(object.Create, "ServiceAccount", "account"),
			},
			want: []string{"write: account", "write: token", "write: data", "write: web"},
		},
		"an operator goes once all that it cleans up after has gone": {
			tasks: []*Task{
				newTask(object.Delete, "Namespace", "shop"),
				newTask(object.Delete, "Deployment.apps", "operator"),
				newTask(object.Delete, "Service", "plain"),
				newTask(object.Delete, "APIService.apiregistration.k8s.io", "api"),
				newTask(object.Delete, crd, "widgets"),
				newTask(object.Delete, "Gateway.gateway.networking.k8s.io", "gateway"),
				withFinalizer(newTask(object.Delete, "Service", "balanced")),
				newTask(object.Delete, "ValidatingWebhookConfiguration.admissionregistration.k8s.io", "webhook"),
			},
			want: []string{
				"delete: webhook",
				"delete: gateway balanced", "await: gateway balanced, before: shop operator plain api widgets",
				"delete: widgets", "await: widgets, before: shop operator plain api",
				"delete: api", "delete: operator plain", "delete: shop",
			},
		},
		"an object that lacks consent holds its operator back only if it has a finalizer": {
			tasks: []*Task{
				lackingConsent(newTask(object.Delete, "Widget.example.com", "free")),
				lackingConsent(withFinalizer(newTask(object.Delete, "Widget.example.com", "held"))),
				newTask(object.Delete, "Deployment.apps", "operator"),
			},
			want: []string{"await: held, before: operator", "delete: operator"},
		},
		"deletes rest on a blocked write, but not on a blocked removal": {
			tasks: []*Task{
				ended(object.Skipped, newTask(object.Blocked, "ConfigMap", "new")),
				ended(object.Skipped, asRemoval(newTask(object.Blocked, "ConfigMap", "moved"))),
				newTask(object.Delete, "ConfigMap", "old"),
			},
			want: []string{"delete: old, if done: new"},
		},
		"hand edits are removed after all other writes": {
			tasks: []*Task{
				removingHandEdits(newTask(object.Update, "ConfigMap", "edited")),
				newTask(object.Create, "APIService.apiregistration.k8s.io", "metrics"),
			},
			want: []string{"write: metrics", "write: edited"},
		},
		"records come first, by the name of the bundle": {
			tasks: []*Task{
				inBundle("shop", "", newTask(object.Create, "Namespace", "shop")),
				inBundle("base", "", newTask(object.Create, "ConfigMap", "settings")),
			},
			want: []string{"record: settings", "record: shop", "write: shop", "write: settings"},
		},
		"a state namespace is created once, before the records in it": {
			tasks: []*Task{
				inBundle("base", "state", newTask(object.Create, "ConfigMap", "settings")),
				inBundle("shop", "state", newTask(object.Create, "Namespace", "state")),
			},
			want: []string{"write: state", "record: settings", "record: state", "write: settings"},
		},
		"a retry has only the pending tasks": {
			tasks: []*Task{
				inBundle("base", "", ended(object.Done, newTask(object.Create, "ConfigMap", "settings"))),
				inBundle("shop", "", newTask(object.Create, "Deployment.apps", "web")),
			},
			want: []string{"record: web", "write: web"},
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

func TestWhichTasksARetryReopens(t *testing.T) {
	for _, test := range []struct {
		outcome object.Outcome
		refused bool
		want    object.Outcome
	}{
		{object.Failed, false, object.Pending},
		{object.Unknown, false, object.Pending},
		{object.Skipped, false, object.Pending},
		{object.Skipped, true, object.Skipped},
		{object.Stale, false, object.Stale},
		{object.Done, false, object.Done},
	} {
		task := ended(test.outcome, newTask(object.Update, "ConfigMap", "settings"))
		task.Refused = test.refused
		task.Reopen()
		if got := task.Outcome(); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}
