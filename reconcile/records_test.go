package reconcile_test

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile"
)

func TestARunThatChangesNothingKeepsNoRevision(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(keep, ConfigMap("stuck", "1"))
	r.first.Edit("controller", r.ConfigMap("stuck"), `{"metadata":{"finalizers":["example.com/hold"]}}`)
	r.save(keep).plan().apply()
	Check(t, Equal(countRevisions(r), "2"))
	r.plan().is("delete ConfigMap stuck [eu]").apply()
	Check(t, Equal(countRevisions(r), "2"))

	plan := r.save(ConfigMap("keep", "2")).plan()
	r.plan().apply() // a colleague is quicker
	Check(t, Contains(plan.apply().Results, "was already as planned"))
	Check(t, Equal(countRevisions(r), "3"))
}

// limitSecrets gives the rig's namespace a quota, and waits until that counts.
func limitSecrets(r *rig, most int) {
	r.t.Helper()
	r.first.Apply("test", r.In(fmt.Sprintf(`---
apiVersion: v1
kind: ResourceQuota
metadata: {name: secrets}
spec: {hard: {secrets: "%d"}}
`, most)))
	r.first.Await(r.Core("resourcequotas", "secrets"), "status.hard.secrets", fmt.Sprint(most))
}

func TestTheOldestRevisionMakesRoomAtAFullQuota(t *testing.T) {
	r := newRigWithControllers(t, "eu").named()
	limitSecrets(r, 3)
	var runs []*reconcile.Progress
	for i := range 4 {
		runs = append(runs, r.save(ConfigMap("keep", fmt.Sprint(i))).plan().apply())
	}
	_, err := r.engine().Undo(t.Context(), runs[0].Run, nil)
	Check(t, Contains(err, "no cluster holds a revision"))

	r.undo(runs[1]).apply()
	r.first.Expect(r.ConfigMap("keep"), "data.value", "0")
	r.undo(runs[1]).is() // it is the oldest, and was spared

	limitSecrets(r, 4)
	Eventually(t, func() error { return Equal(rows(r.save(keep, Secret("s", "k: v")).plan().Plan), wantsSecret) })
	r.plan().apply() // its revision takes the last place, which the Secret needs
	Check(t, Equal(countRevisions(r), "3"))
}

const wantsSecret = "update ConfigMap keep [eu]\ncreate Secret s [eu]"

func TestAQuotaThatEvictionCannotMeetCostsNoRevisionAndIsNamed(t *testing.T) {
	r := newRigWithControllers(t, "eu").named()
	r.converge(ConfigMap("keep", "1"))
	r.converge(ConfigMap("keep", "2"))
	limitSecrets(r, 1)
	Eventually(t, func() error { // admission learns of the quota in its own time
		_, err := r.first.Client.Do(t.Context(), dryRunOfSecret(r))
		return Contains(err, "exceeded quota")
	})
	progress := r.save(ConfigMap("keep", "3")).plan().run(approveAll)
	Check(t, Equal(outcomes(progress), "eu keep skipped"))
	Check(t, Contains(progress.Errors, "exceeded quota: secrets", "a ResourceQuota there leaves no room"))
	Check(t, Lacks(progress.Errors, "grant that"))
	Check(t, Equal(countRevisions(r), "2"))
}

// dryRunOfSecret tries whether the rig's namespace admits another Secret.
func dryRunOfSecret(r *rig) kube.Request {
	return kube.Request{
		Method:      http.MethodPost,
		Path:        r.Core("secrets", ""),
		Query:       url.Values{"dryRun": {"All"}},
		ContentType: "application/json",
		Body:        []byte(`{"metadata":{"name":"probe"}}`),
	}
}

// deadWebhook covers ConfigMaps and Secrets in one namespace, and names a Service that does not exist.
func deadWebhook(space Space, failurePolicy string) string {
	return fmt.Sprintf(`---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: %[1]s.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: %[2]s
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
  clientConfig: {service: {name: not-there, namespace: %[1]s}}
  rules: [{apiGroups: [""], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [configmaps, secrets]}]
`, space, failurePolicy)
}

func TestTheWayOutOfAWebhookThatRefusesTheRecordsWorks(t *testing.T) {
	r := newRig(t, "eu").named()
	awaitAdmission := func(want string) {
		t.Helper()
		Eventually(t, func() error {
			_, err := r.first.Client.Do(t.Context(), dryRunOfSecret(r))
			return Contains(err, want)
		})
	}
	r.save(deadWebhook(r.Space, "Fail")).plan().run(approveAll)
	awaitAdmission("failed calling webhook")
	fixed := strings.Replace(deadWebhook(r.Space, "Fail"), "configmaps, secrets", "pods", 1)
	progress := r.save(fixed).plan().run(approveAll)
	Check(t, Contains(outcomes(progress), "skipped"))
	command := regexp.MustCompile("`kubectl (--context eu patch .*) '(.*)'`").FindStringSubmatch(fmt.Sprint(progress.Errors))
	if command == nil {
		t.Fatalf("no command in %v", progress.Errors)
	}
	r.kubectl("", append(strings.Fields(command[1]), command[2])...)
	awaitAdmission("<nil>")
	r.converge(fixed)
}

func TestAPolicyThatDeniesTheRecordsIsNotTakenForMissingRights(t *testing.T) {
	r := newRig(t, "eu").named()
	r.addPolicy("CREATE", "secrets", `expression: "false", reason: Forbidden`)
	Eventually(t, func() error {
		_, err := r.first.Client.Do(t.Context(), dryRunOfSecret(r))
		return Contains(err, "denied request")
	})
	Check(t, Contains(r.save(keep).plan().run(approveAll).Errors, "exempt objects with the label fleetdeck/state"))
}
