package apply

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetdeck/fleet"
	"fleetdeck/internal/k8s/kube"
)

// webhookConfiguration is what the mutating and the validating kind have in common.
type webhookConfiguration struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Webhooks []webhookName     `json:"webhooks"`
}

type webhookName struct {
	Name string `json:"name"`
}

// explainRecordFault gives the message for records that could not be written. If a webhook that is down
// refuses them, it adds the command that ends that: no apply can, since the records come before any write.
func explainRecordFault(ctx context.Context, client kube.Client, member *fleet.Member, err error) string {
	message, _, _ := strings.Cut(err.Error(), "\n") // the inventory and the revision often fail for one cause
	webhook := kube.FailedWebhook(err)
	if webhook == "" {
		return err.Error()
	}
	kubectl := "kubectl"
	if name, _ := member.Kubeconfig(); name != "" {
		kubectl += " --context " + shellWord(name)
	}
	patch := fmt.Sprintf(`{"webhooks":[{"name":%q,"failurePolicy":"Ignore"}]}`, webhook)
	return fmt.Sprintf("%s; nothing is written without these records, not even a fix of the webhook: "+
		"bring it back, or let requests pass it with `%s patch %s -p %s`, then apply again",
		message, kubectl, findWebhook(ctx, client, webhook), shellWord(patch))
}

// findWebhook returns the configuration that has a webhook, as kubectl takes it, or a placeholder if it cannot be found.
func findWebhook(ctx context.Context, client kube.Client, webhook string) string {
	for _, resource := range []string{"mutatingwebhookconfigurations", "validatingwebhookconfigurations"} {
		path := kube.Path(admissionv1.SchemeGroupVersion.WithResource(resource), "", "")
		page, _ := kube.Into[kube.Page[webhookConfiguration]](ctx, client, kube.Request{Path: path}) // it may be forbidden
		for _, configuration := range page.Items {
			if slices.Contains(configuration.Webhooks, webhookName{Name: webhook}) {
				return resource + "/" + configuration.Metadata.Name
			}
		}
	}
	return "ITS-WEBHOOK-CONFIGURATION"
}

var plainWord = regexp.MustCompile(`^[\w@:./-]+$`)

// shellWord quotes text for a POSIX shell, where that is needed.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
