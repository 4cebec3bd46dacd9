package leaks_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "fleetdeck/internal/dev/testbed"
)

const webhookConfiguration = `---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: quoting.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: %[2]q, caBundle: %[3]s}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: ["*"]}]
`

// installQuotingWebhook has the Secrets of a namespace quoted in a warning on each dry-run, and in a refusal of each real write.
func installQuotingWebhook(t testing.TB, cluster Cluster, space Space) {
	t.Helper()
	server := httptest.NewTLSServer(http.HandlerFunc(reviewSecret))
	t.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	cluster.Apply("test", fmt.Sprintf(webhookConfiguration, space, server.URL, asBase64(string(authority))))

	probe := newOperator(t, cluster, space)
	probe.save(files{"probe.yaml": Secret("probe", "a: b")})
	Eventually(t, func() error { return Contains(probe.run("plan", "-f", "probe.yaml", "-n", string(space)), "is weak") })
}

func reviewSecret(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	request := review.Request
	quotes := append(quotesOf(request.Object.Raw), quotesOf(request.OldObject.Raw)...)
	review.Response = &admissionv1.AdmissionResponse{
		UID:      request.UID,
		Allowed:  *request.DryRun,
		Warnings: quotes,
		Result:   &metav1.Status{Message: fmt.Sprint("against the policy: ", quotes)},
	}
	_ = json.NewEncoder(w).Encode(review) // the server reports an answer that it did not get
}

// quotesOf prints a Secret and its values as policy engines do.
func quotesOf(encoded []byte) []string {
	var quoted corev1.Secret
	if json.Unmarshal(encoded, &quoted) != nil {
		return nil // a create has no old object, and a delete no new one
	}
	var quotes []string
	for key, value := range quoted.Data {
		quotes = append(quotes, fmt.Sprintf("%s is weak: %q, %s, %x, %v", key, value, asBase64(string(value)), value, value))
	}
	return append(quotes, string(encoded))
}
