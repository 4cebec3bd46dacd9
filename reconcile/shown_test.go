package reconcile_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

func TestATakeoverShowsAPortThatSharesItsNumber(t *testing.T) {
	r := newRig(t, "eu").named()
	dns := func(ports string) string {
		return "---\n{apiVersion: v1, kind: Service, metadata: {name: dns}, spec: {ports: [" + ports + "]}}\n"
	}
	r.kubectl(dns("{name: tcp, port: 53}"), "apply", "-f", "-")
	plan := r.save(dns("{name: tcp, port: 53}, {name: udp, port: 53, protocol: UDP}")).plan()
	Check(t, Contains(diffOf(plan.Changes[0]), `"protocol":"UDP"`))
	plan.apply()
	r.first.Expect(r.Core("services", "dns"), "spec.ports[name=udp].protocol", "UDP")
	r.plan().is()
	r.converge(dns("{name: udp, port: 53, protocol: UDP}"))
	r.first.Expect(r.Core("services", "dns"), "spec.ports[name=tcp]", Missing)
}

func TestAReplaceKeepsTheScaleAndShowsNoDefaults(t *testing.T) {
	r := newRig(t, "eu", "old").named()
	r.options.Allow = reconcile.AllowReplace
	unscaled := strings.Replace(Deployment("web", "web:1"), "  replicas: 2\n", "", 1)
	r.converge(unscaled)
	r.first.Edit("kube-controller-manager", r.Deployment("web")+"/scale", `{"spec":{"replicas":4}}`)
	plan := r.save(strings.ReplaceAll(unscaled, "app: web", "app: shop")).plan().is("replace Deployment web [eu old]")
	Check(t, Equal(diffOf(plan.Changes[0]), `spec.selector.matchLabels.app: "web" -> "shop"`+"\n"+
		`spec.template.metadata.labels.app: "web" -> "shop"`))
	plan.apply()
	r.options.Thorough = true
	r.converge(strings.ReplaceAll(strings.Replace(unscaled, "web:1", "web:2", 1), "app: web", "app: shop"))
	r.first.Expect(r.Deployment("web"), "spec.replicas", "4")
}

// mutateRealWrites has a webhook apply a JSON patch to the rig's ConfigMap "a", in all writes but dry-runs.
func mutateRealWrites(r *rig, patch string) {
	var called atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var review admissionv1.AdmissionReview
		_ = json.NewDecoder(request.Body).Decode(&review)
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		if !*review.Request.DryRun && review.Request.Name == "a" {
			review.Response.Patch = []byte(patch)
			review.Response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		}
		called.Store(true)
		_ = json.NewEncoder(w).Encode(review)
	}))
	r.t.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	r.first.Apply("test", fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: real.writes.example
  admissionReviewVersions: [v1]
  sideEffects: NoneOnDryRun
  clientConfig: {url: %[2]q, caBundle: %[3]s}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}]
`, r.Space, server.URL, base64.StdEncoding.EncodeToString(authority)))
	Eventually(r.t, func() error {
		r.first.Apply("test", r.In(ConfigMap("probe", Unique())))
		return Equal(called.Load(), "true")
	})
}

func TestWhatAWebhookStoresInsteadIsToldAndPlannedAgain(t *testing.T) {
	r := newRig(t, "eu").named()
	mutateRealWrites(r, `[{"op": "replace", "path": "/data/value", "value": "theirs"}]`)
	for _, value := range []string{"created", "updated"} {
		run := r.save(ConfigMap("a", value)).plan().run(approveAll)
		Check(t, Contains(run.Results[0].Message, `stored otherwise than shown: data.value is "theirs", not "`+value+`"`))
		r.plan().is("update ConfigMap a [eu]")
	}
}

func TestWhatAWebhookAddsUnshownIsToldAndListed(t *testing.T) {
	r := newRig(t, "eu").named()
	mutateRealWrites(r, `[{"op": "add", "path": "/data/extra", "value": "theirs"}]`)
	run := r.save(ConfigMap("a", "1")).plan().run(approveAll)
	Check(t, Contains(run.Results[0].Message, `data.extra is "theirs", not unset`))
	additions := r.plan().is().HandEdits
	Check(t, Equal(len(additions), "1"))
	Check(t, Contains(diffOf(additions[0])+additions[0].Reason, "data.extra", "whose dry-run did not show it"))
}

func TestAdoptingRemovesTheFormerToolsFields(t *testing.T) {
	for _, tool := range []string{"argocd-controller", "kustomize-controller", "helm", "a-name-that-was-set"} {
		t.Run(tool, func(t *testing.T) {
			r := newRig(t, "eu").named()
			r.options.Allow = reconcile.AllowAdopt
			id := "shop:apps/Deployment:" + string(r.Space) + "/web"
			theirs := Annotated(Deployment("web", "web:1"), "argocd.argoproj.io/tracking-id", id)
			r.first.Apply(tool, r.In(theirs)+"      - {name: sidecar, image: sidecar}\n")
			r.first.Edit("autoscaler", r.Deployment("web"), `{"metadata":{"annotations":{"set-by":"controller"}}}`)
			plan := r.save(Deployment("web", "web:1")).plan()
			Check(t, Contains(diffOf(plan.Changes[0]), "containers[name=sidecar]", "-> null "+tool))
			run := plan.apply()
			r.plan().is()
			r.first.Expect(r.Deployment("web"), "spec.template.spec.containers[name=sidecar]", Missing)
			r.first.Expect(r.Deployment("web"), "metadata.annotations.set-by", "controller")
			r.undo(run).apply()
			r.first.Expect(r.Deployment("web"), "spec.template.spec.containers[name=sidecar].image", "sidecar")
		})
	}
}

func TestASavedPlanIsStaleOnceItsObjectsHaveBeenWritten(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(keep, ConfigMap("updated", "1"))
	content := r.save(keep, ConfigMap("updated", "2"), ConfigMap("created", "1"), ConfigMap("later", "1")).plan().saved()
	first := r.loadPlan(content)
	run := first.runOnly(first.Changes[0], first.Changes[2])
	r.converge(keep, ConfigMap("updated", "1"))
	again := r.loadPlan(content).says("has written the object since the plan was made")
	Check(t, Equal(outcomes(run), "eu created done, eu updated done"))
	Check(t, Equal(outcomes(again.run(approveAll)), "eu created stale, eu later done, eu updated stale"))
}

func TestAnApprovalWritesWhatItsChangesSay(t *testing.T) {
	r := newRig(t, "eu", "us")
	r.converge(ConfigMap("a", "1"))
	r.save(ConfigMap("a", "2"))
	for complaint, edit := range map[string]func(*reconcile.Change){
		"not planned for ap": func(c *reconcile.Change) { c.Members = append(c.Members, "ap") },
		"has been edited":    func(c *reconcile.Change) { c.Fields = nil },
		"since it was":       func(c *reconcile.Change) { c.Name = "b" },
		"comes from no plan": func(c *reconcile.Change) { *c = reconcile.Change{Ref: c.Ref, Members: c.Members} },
	} {
		plan := r.plan()
		edit(plan.Changes[0])
		_, err := plan.engine.Apply(t.Context(), reconcile.Approval{Plan: plan.Plan, Changes: plan.Changes})
		Check(t, Contains(err, complaint))
	}
	plan := r.plan()
	plan.Changes[0].Members = plan.Changes[0].Members[1:]
	Check(t, Equal(outcomes(plan.apply()), "us a done"))
	r.plan().is("update ConfigMap a [eu]")
}

func TestAManagerThatHasLostItsLabelsHoldsNoOthers(t *testing.T) {
	r := newRig(t, "eu").named()
	theirs := "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {tier: a}}, data: {theirs: kept}}"
	r.kubectl(theirs, "create", "--field-manager", "operator", "-f", "-")
	r.kubectl("", "annotate", "configmap/a", "note=first")
	r.first.Edit("operator", r.ConfigMap("a"), `{"metadata":{"annotations":{"note":"second"}}}`)
	r.converge(WithMetadata(ConfigMap("a", "1"), "labels: {tier: b}"))
	r.options.Thorough = true
	Check(t, Equal(len(r.plan().is().HandEdits), "0"))
	r.first.Expect(r.ConfigMap("a"), "data.theirs", "kept")
}
