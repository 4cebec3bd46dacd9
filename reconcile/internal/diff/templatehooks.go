package diff

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

// This file has the rules for hooks that are applied as ordinary objects: one that cannot run holds back its bundle.

// whyUnfinished says of a hook that comes before the other writes, and needs no write itself, why it has not succeeded.
func whyUnfinished(wanted *desired.Object, live *unstructured.Unstructured) string {
	if wanted.Hook == nil || !wanted.Hook.IsPre || !object.RunsToAnEnd(wanted.GroupKind()) {
		return ""
	}
	switch end := EndOfHook(live); {
	case end.Completed:
		return ""
	case end.IsKnown():
		return "has failed; delete it to have it run again"
	}
	return "has not ended yet"
}

// EndOfHook says how a Job or a Pod has ended.
func EndOfHook(live *unstructured.Unstructured) kube.JobEnd {
	if live.GetKind() == object.JobKind.Kind {
		return kube.EndOfJob(live)
	}
	switch corev1.PodPhase(object.StringAt(live.Object, "status", "phase")) {
	case corev1.PodSucceeded:
		return kube.JobEnd{Completed: true}
	case corev1.PodFailed:
		return kube.JobEnd{Failure: "its pod has failed"}
	}
	return kube.JobEnd{}
}

// holdBackForHooks gives a result's other writes what its hooks need: their consent, or their being blocked.
func holdBackForHooks(result *Result, comparisons []*comparison) {
	isOtherWrite := func(op *Operation) bool {
		return op.IsWrite() && op.Hook == nil && op.Action != object.Blocked && !op.Unowned
	}
	if !slices.ContainsFunc(result.Operations, isOtherWrite) {
		return
	}
	obstacle := ""
	var unconfirmed *Operation
	var needs object.Consent
	for _, compared := range comparisons {
		if compared.unfinishedHook != "" {
			obstacle = fmt.Sprintf("it comes after hook %s, which %s", compared.wanted.Key, compared.unfinishedHook)
			result.Transient = true
		}
	}
	for _, op := range result.Operations {
		if op.Hook != nil && op.Action == object.Blocked {
			obstacle = fmt.Sprintf("it goes only together with hook %s, which is blocked", op.Key)
		}
		if op.Hook != nil && op.Needs != 0 {
			unconfirmed = op
			needs |= op.Needs
		}
	}
	for i, op := range result.Operations {
		switch {
		case !isOtherWrite(op):
		case obstacle != "":
			result.Operations[i] = Blocked(op.Object, obstacle)
		case needs&^op.Needs != 0:
			held := *op // the cache keeps the operation as it is
			held.require(needs, fmt.Sprintf("it goes only together with hook %s", unconfirmed.Key))
			result.Operations[i] = &held
		}
	}
}
