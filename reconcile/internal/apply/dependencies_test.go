package apply

import (
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"fleetdeck/reconcile/internal/object"
)

func withManifest(t *testing.T, manifest string, task *Task) *Task {
	t.Helper()
	if err := yaml.Unmarshal([]byte(manifest), &task.Content); err != nil {
		t.Fatal(err)
	}
	return task
}

func TestWhatPodsUse(t *testing.T) {
	cronJob := withManifest(t, `
spec:
  secretName: outside-the-pod
  jobTemplate:
    spec:
      template:
        spec:
          serviceAccountName: account
          priorityClassName: high
          runtimeClassName: sandboxed
          imagePullSecrets: [{name: pull}]
          initContainers: [{name: init, envFrom: [{configMapRef: {name: from}}, {secretRef: {name: from}}]}]
          containers:
          - name: app
            env:
            - {name: A, valueFrom: {configMapKeyRef: {name: key, key: a}}}
            - {name: B, valueFrom: {secretKeyRef: {name: key, key: b}}}
          volumes:
          - {name: a, configMap: {name: volume}}
          - {name: b, secret: {secretName: volume}}
          - {name: c, projected: {sources: [{configMap: {name: projected}}, {secret: {name: projected}}]}}
          - {name: d, csi: {nodePublishSecretRef: {name: csi}}}
          - {name: e, persistentVolumeClaim: {claimName: data}}
`, newTask(object.Create, "CronJob.batch", "nightly"))
	var got []string
	for key := range UsedByPods(cronJob.Content, "n") {
		got = append(got, key.String())
	}
	slices.Sort(got)
	want := []string{
		"ConfigMap n/from", "ConfigMap n/key", "ConfigMap n/projected", "ConfigMap n/volume",
		"PersistentVolumeClaim n/data", "PriorityClass high", "RuntimeClass sandboxed",
		"Secret n/csi", "Secret n/from", "Secret n/key", "Secret n/projected", "Secret n/pull", "Secret n/volume",
		"ServiceAccount n/account",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestWhichWritesARefusedOneHoldsBack(t *testing.T) {
	refused := func(action object.Action, kind, name string) *Task {
		task := newTask(action, kind, name)
		task.Refused = true
		return task
	}
	existing := func(task *Task) *Task {
		task.Guard.UID = "1"
		return task
	}
	for name, test := range map[string]struct {
		refused *Task
		want    string
	}{
		"new configuration":      {refused(object.Blocked, "ConfigMap", "conf"), "web webhook"},
		"changed configuration":  {existing(refused(object.Update, "ConfigMap", "conf")), "web webhook"},
		"unused configuration":   {refused(object.Blocked, "Secret", "conf"), ""},
		"a removal":              {asRemoval(refused(object.Blocked, "ConfigMap", "conf")), ""},
		"a new claim":            {refused(object.Blocked, "PersistentVolumeClaim", "data"), "web webhook"},
		"a claim that exists":    {existing(refused(object.Blocked, "PersistentVolumeClaim", "data")), ""},
		"a new account":          {refused(object.Blocked, "ServiceAccount", "ci"), "token"},
		"an account that exists": {existing(refused(object.Update, "ServiceAccount", "ci")), ""},
	} {
		tasks := []*Task{
			withManifest(t, `{webhooks: [{clientConfig: {service: {name: hook}}}]}`,
				newTask(object.Create, "ValidatingWebhookConfiguration.admissionregistration.k8s.io", "webhook")),
			withManifest(t, `{spec: {selector: {app: web}}}`, newTask(object.Create, "Service", "hook")),
			withManifest(t, `{spec: {template: {metadata: {labels: {app: web}}, spec: {containers: [],
				volumes: [{configMap: {name: conf}}, {persistentVolumeClaim: {claimName: data}}]}}}}`,
				newTask(object.Create, "Deployment.apps", "web")),
			withManifest(t, `{type: kubernetes.io/service-account-token,
				metadata: {annotations: {kubernetes.io/service-account.name: ci}}}`, newTask(object.Create, "Secret", "token")),
			test.refused,
		}
		var got []string
		for task := range HeldBack(tasks) {
			got = append(got, task.Name)
		}
		slices.Sort(got)
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
