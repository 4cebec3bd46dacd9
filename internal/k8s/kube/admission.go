package kube

import (
	"regexp"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
)

// This file reads the refusals of quotas, webhooks and admission policies. Like wording.go, it depends on their words.

var exceededQuota = regexp.MustCompile(`exceeded quota: .*requested: \S*?=(\d+)\S*, used: \S*?=(\d+)\S*, limited: \S*?=(\d+)`)

// QuotaShortfall returns how far a create would have gone over a quota on the number of objects, or 0 for any other error.
func QuotaShortfall(err error) int {
	if !apierrors.IsForbidden(err) {
		return 0
	}
	match := exceededQuota.FindStringSubmatch(err.Error())
	if match == nil {
		return 0
	}
	// The pattern admits only digits.
	requested, _ := strconv.Atoi(match[1])
	used, _ := strconv.Atoi(match[2])
	limit, _ := strconv.Atoi(match[3])
	return max(1, used+requested-limit)
}

// QuotaUse is how a request stands to one limit of a quota.
type QuotaUse struct {
	// Quota is the name of the ResourceQuota.
	Quota                  string
	Requested, Used, Limit resource.Quantity
}

// Total returns what would be used with the request.
func (u QuotaUse) Total() resource.Quantity {
	total := u.Used.DeepCopy()
	total.Add(u.Requested)
	return total
}

var quotaAmounts = regexp.MustCompile(`exceeded quota: ([^,]+), requested: (\S+), used: (\S+), limited: (\S+)`)

// ExceededQuota returns the limits that a request would have gone over, by the names of their resources.
// It is empty for any other error.
func ExceededQuota(err error) map[string]QuotaUse {
	if !apierrors.IsForbidden(err) {
		return nil
	}
	match := quotaAmounts.FindStringSubmatch(err.Error())
	if match == nil {
		return nil
	}
	used := amountsIn(match[3])
	limits := amountsIn(match[4])
	exceeded := map[string]QuotaUse{}
	for name, requested := range amountsIn(match[2]) {
		exceeded[name] = QuotaUse{Quota: match[1], Requested: requested, Used: used[name], Limit: limits[name]}
	}
	return exceeded
}

// amountsIn reads a list such as "pods=1,requests.cpu=500m".
func amountsIn(list string) map[string]resource.Quantity {
	amounts := map[string]resource.Quantity{}
	for entry := range strings.SplitSeq(list, ",") {
		name, text, _ := strings.Cut(entry, "=")
		if amount, err := resource.ParseQuantity(text); err == nil {
			amounts[name] = amount
		}
	}
	return amounts
}

// IsSecondDefault reports whether a PriorityClass was refused because another is the default.
func IsSecondDefault(err error) bool { return says(err, "is already marked as default") }

var failedWebhook = regexp.MustCompile(`failed calling webhook "([^"]+)"`)

// FailedWebhook names the admission webhook that did not answer, or returns "" for any other error.
func FailedWebhook(err error) string {
	if !Answered(err) {
		return ""
	}
	if match := failedWebhook.FindStringSubmatch(err.Error()); match != nil {
		return match[1]
	}
	return ""
}

// IsDeniedByAdmission reports whether a webhook or an admission policy has refused a request.
func IsDeniedByAdmission(err error) bool {
	byWebhook := says(err, "admission webhook") && says(err, "denied the request")
	byPolicy := says(err, "ValidatingAdmissionPolicy") && says(err, "denied request")
	return byWebhook || byPolicy
}
