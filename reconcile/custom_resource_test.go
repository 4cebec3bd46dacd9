package reconcile_test

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

// typedCRD defines Widget in versions v1, v2 and so on, with the properties of the spec of each. The first is stored.
func typedCRD(r *rig, properties ...string) string {
	crd, _, _ := strings.Cut(CRD(r.group()), "  - name: v1\n")
	for i, inSpec := range properties {
		crd += fmt.Sprintf("  - {name: v%d, served: true, storage: %t, schema: {openAPIV3Schema: "+
			"{type: object, properties: {spec: {type: object, properties: {%s}}}}}}\n", i+1, i == 0, inSpec)
	}
	return crd
}

func typedWidget(r *rig, version, spec string) string {
	return fmt.Sprintf("---\napiVersion: %s/%s\nkind: Widget\nmetadata: {name: w}\nspec: {%s}\n", r.group(), version, spec)
}

func widgetPath(r *rig, version string) string {
	return fmt.Sprintf("/apis/%s/%s/namespaces/%s/widgets/w", r.group(), version, r.Space)
}

const sizeProperty = "size: {type: integer}"

func TestAnObjectMovesToAVersionWithADefault(t *testing.T) {
	for name, size := range map[string]string{"changed": "size: 2", "unchanged": "size: 1"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "eu").named()
			crd := typedCRD(r, sizeProperty+", policy: {type: string, default: deny}", sizeProperty)
			r.converge(crd, typedWidget(r, "v2", "size: 1"))
			r.save(crd, typedWidget(r, "v1", size)).plan().is("update Widget w [eu]").apply()
			r.plan().is()
			Check(t, Lacks(r.first.Field(widgetPath(r, "v1"), "metadata.managedFields"), "/v2"))
			r.converge(crd, typedWidget(r, "v1", "policy: allow"))
			r.first.Expect(widgetPath(r, "v1"), "spec", "map[policy:allow]")
		})
	}
}

func TestKeysWithoutValuesAndEmptiedMappingsAreTakenAsKubectlTakesThem(t *testing.T) {
	r := newRig(t, "eu", "old").named()
	crd := typedCRD(r, sizeProperty+", tags: {type: array, items: {type: string}}, "+
		"options: {type: object, additionalProperties: {type: string}}, note: {type: string, nullable: true}")
	for _, step := range []struct{ spec, want string }{
		{"size: 1, tags: , options: ", "map[size:1]"},
		{"size: 1, tags: [a], options: {a: b}", "map[options:map[a:b] size:1 tags:[a]]"},
		{"size: 1, tags: [], options: {}", "map[options:map[] size:1 tags:[]]"},
		{"size: 2, tags: , options: {a: b, c: }, note: ", "map[note:<nil> options:map[a:b] size:2]"},
		{"size: 2, options: {a: }", "map[options:map[] size:2]"},
	} {
		r.converge(crd, typedWidget(r, "v1", step.spec))
		for _, cluster := range r.clusters {
			cluster.Expect(widgetPath(r, "v1"), "spec", step.want)
		}
	}
}

func TestARuleThatComparesWithTheOldValueMeansAReplace(t *testing.T) {
	for name, rule := range map[string]string{
		"bare":         `{rule: "self == oldSelf"}`,
		"with message": `{rule: "self == oldSelf", message: "pick once"}`,
		"one way":      `{rule: "self >= oldSelf", message: "may only grow"}`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "eu").named()
			crd := typedCRD(r, "size: {type: integer, minimum: 1, x-kubernetes-validations: ["+rule+"]}")
			r.converge(crd, typedWidget(r, "v1", "size: 2"))
			r.save(crd, typedWidget(r, "v1", "size: 1")).plan().is("blocked Widget w [eu]").says("--allow-replace")
			r.options.Allow = reconcile.AllowReplace
			r.save(crd, typedWidget(r, "v1", "size: 0")).plan().is("blocked Widget w [eu]").says("greater than or equal to 1")
			r.save(crd, typedWidget(r, "v1", "size: 1")).plan().is("replace Widget w [eu]").apply()
			r.plan().is()
		})
	}
}

func TestACRDIsNotReplacedToDropAStoredVersion(t *testing.T) {
	r := newRig(t, "eu").named()
	r.options.Allow = allowAll
	r.converge(typedCRD(r, sizeProperty), typedWidget(r, "v1", "size: 1"))
	onlyV2 := strings.Replace(typedCRD(r, sizeProperty), "name: v1", "name: v2", 1)
	plan := r.save(onlyV2, typedWidget(r, "v2", "size: 2")).plan().
		is("blocked CustomResourceDefinition widgets."+r.group()+" [eu]", "update Widget w [eu]").says("status.storedVersions")
	Check(t, Contains(plan.run(approveAll).Results, "not sent, since it needs CustomResourceDefinition"))
}

func TestAFieldChangesItsTypeInOneRun(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(typedCRD(r, "tags: {type: string}"), typedWidget(r, "v1", "tags: a"))
	r.converge(typedCRD(r, "tags: {type: array, items: {type: string}}"), typedWidget(r, "v1", "tags: [a, b]"))
	r.first.Expect(widgetPath(r, "v1"), "spec.tags", "[a b]")
}

func TestACRDAndAnObjectThatNeedsItsUpdateTakeOneRun(t *testing.T) {
	const coloured = sizeProperty + ", colour: {type: string}"
	for name, test := range map[string]struct {
		properties          []string
		version, spec, want string
	}{
		"new field":   {[]string{coloured}, "v1", "size: 1, colour: red", "map[colour:red size:1]"},
		"wider range": {[]string{sizeProperty}, "v1", "size: 9", "map[size:9]"},
		"new version": {[]string{coloured, coloured}, "v2", "colour: red", "map[colour:red]"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "eu", "old").named()
			r.converge(typedCRD(r, "size: {type: integer, maximum: 5}"), typedWidget(r, "v1", "size: 1"))
			existing := typedWidget(r, test.version, test.spec)
			added := strings.Replace(existing, "name: w", "name: x", 1)
			plan := r.save(typedCRD(r, test.properties...), existing, added).plan().says("not validated").is(
				"update CustomResourceDefinition widgets."+r.group()+" [eu old]",
				"update Widget w [eu old]",
				"create Widget x [eu old]",
			)
			r.loadPlan(plan.saved()).apply()
			r.first.Expect(widgetPath(r, test.version), "spec", test.want)
			r.plan().is()
		})
	}
}

func TestAnUpdateWaitsForAServerThatWouldDropItsNewField(t *testing.T) {
	r := newRig(t, "old").named()
	r.converge(typedCRD(r, sizeProperty), typedWidget(r, "v1", "size: 1"))
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if IsWrite(request) && strings.Contains(request.URL.Path, "customresourcedefinitions") {
			request.URL.RawQuery += "&dryRun=All" // as if the server were slow to take the new schema
		}
		server.ServeHTTP(w, request)
	})
	crd := typedCRD(r, sizeProperty+", colour: {type: string}")
	run := r.save(crd, typedWidget(r, "v1", "size: 1, colour: red")).plan().start(approveAll)
	Eventually(t, func() error { return Contains(run.Progress().Waits, "waiting for the update of its CRD") })
	r.first.Apply("test", crd)
	Check(t, Contains(outcomes(run.Wait()), "old w done"))
	r.first.Expect(widgetPath(r, "v1"), "spec.colour", "red")
}

func TestAFieldThatTheNewCRDLacksTooIsBlocked(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(typedCRD(r, sizeProperty), typedWidget(r, "v1", "size: 1"))
	r.save(typedCRD(r, sizeProperty+", colour: {type: string}"), typedWidget(r, "v1", "color: red")).plan().
		is("update CustomResourceDefinition widgets."+r.group()+" [eu]", "blocked Widget w [eu]").says("color")
}

// someAuthority returns a certificate as a caBundle holds it.
func someAuthority() string {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	return base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

func TestAnInjectedCAGoesWithTheConversionWebhook(t *testing.T) {
	r := newRig(t, "eu").named()
	plain := typedCRD(r, sizeProperty)
	r.converge(plain + "  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], " +
		"clientConfig: {service: {name: hook, namespace: default}}}}\n")
	injection := `{"spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": "` + someAuthority() + `"}}}}}`
	Check(t, r.first.Patch(t.Context(), "cainjector", CRDPath(r.group()), types.MergePatchType, injection))
	r.plan().is()
	r.converge(plain)
	r.first.Expect(CRDPath(r.group()), "spec.conversion", "map[strategy:None]")
}

func TestAPlaceholderDoesNotDisplaceAnInjectedCA(t *testing.T) {
	r := newRig(t, "eu").named()
	webhook := func(timeout int) string {
		return fmt.Sprintf(`---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %s}
webhooks:
- name: check.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: %d
  clientConfig: {caBundle: Cg==, service: {name: hook, namespace: default}}
`, r.Space, timeout)
	}
	path := "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/" + string(r.Space)
	r.converge(webhook(5))
	authority := someAuthority()
	r.jsonPatch("cainjector", path, "replace", "/webhooks/0/clientConfig/caBundle", `"`+authority+`"`)
	r.plan().is().says("is only a placeholder")
	r.converge(webhook(6))
	r.first.Expect(path, "webhooks[0].clientConfig.caBundle", authority)
}
