package kube

import (
	"regexp"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
