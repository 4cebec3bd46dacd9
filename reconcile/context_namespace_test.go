package reconcile_test

import (
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"fleetdeck/fleet"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

func TestAPlanSaysThatAContextsNamespaceIsNotUsed(t *testing.T) {
	r := newRig(t, "eu", "old")
	notices := func(namespaces map[string]string) string {
		config := Sandbox(t).Config(r.contexts...)
		for name, namespace := range namespaces {
			config.Contexts[name].Namespace = namespace
		}
		path := filepath.Join(t.TempDir(), "config")
		Check(t, clientcmd.WriteToFile(*config, path))
		members, err := fleet.Open(t.Context(), fleet.Options{Kubeconfigs: []string{path}})
		Check(t, err)
		defer members.Close()
		plan, err := reconcile.New(members, r.options).Plan(t.Context(), r.spec)
		Check(t, err)
		Check(t, Equal(plan.Errors, "[]"))
		about := []string{plan.Changes[0].Namespace}
		for _, notice := range plan.Notices {
			if strings.Contains(notice.Message, "context's namespace") {
				about = append(about, notice.String())
			}
		}
		return strings.Join(about, "\n")
	}
	both := map[string]string{"eu": "shop", "old": "team"}
	r.save(ConfigMap(Unique(), "1"))
	Check(t, Equal(notices(both), string(r.Space)))

	r.bundle.Namespace = ""
	Check(t, Equal(notices(both), "default\n"+`the kubeconfig context's namespace ("shop" on eu, "team" on old) is not used, `+
		`so objects that name none go to "default"; name one with -n, `+
		`or with namespace in the bundle's settings or in the manifests`))
	Check(t, Equal(notices(map[string]string{"eu": "default"}), "default"))

	r.save(Namespace(Unique()), WithMetadata(ConfigMap(Unique(), "1"), "namespace: default"))
	Check(t, Lacks(notices(both), "is not used"))
}
