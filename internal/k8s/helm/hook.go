package helm

import (
	"cmp"
	"slices"
	"strings"

	release "helm.sh/helm/v4/pkg/release/v1"
)

// Hook is an object that Helm creates around a release, as its record holds it.
type Hook = release.Hook

// Event is when a hook runs, such as "pre-upgrade".
type Event = release.HookEvent

// DeletePolicy says when a hook's object is deleted.
type DeletePolicy = release.HookDeletePolicy

// The delete policies.
const (
	BeforeCreation = release.HookBeforeHookCreation
	AfterSuccess   = release.HookSucceeded
	AfterFailure   = release.HookFailed
)

// The annotations of a hook.
const (
	HookAnnotation   = release.HookAnnotation
	WeightAnnotation = release.HookWeightAnnotation
)

// Action is what Helm does to a release, as the names of the events have it.
type Action string

// The actions that have hooks.
const (
	Install  Action = "install"
	Upgrade  Action = "upgrade"
	Rollback Action = "rollback"
	Delete   Action = "delete"
)

// Pre is the event before the action's writes.
func (a Action) Pre() Event { return Event("pre-" + a) }

// Post is the event after them.
func (a Action) Post() Event { return Event("post-" + a) }

// HooksOf returns the hooks of an event, in the order in which they run.
func HooksOf(hooks []*Hook, event Event) []*Hook {
	running := slices.DeleteFunc(slices.Clone(hooks), func(hook *Hook) bool { return !slices.Contains(hook.Events, event) })
	slices.SortStableFunc(running, func(a, b *Hook) int {
		return cmp.Or(cmp.Compare(a.Weight, b.Weight), strings.Compare(a.Name, b.Name))
	})
	return running
}

// IsDeleted reports whether a hook's object is deleted at the time that a policy names. A CRD never is.
func IsDeleted(hook *Hook, when DeletePolicy) bool {
	if hook.Kind == "CustomResourceDefinition" {
		return false
	}
	return slices.Contains(hook.DeletePolicies, when) || len(hook.DeletePolicies) == 0 && when == BeforeCreation
}

// EventsIn reads the value of HookAnnotation.
func EventsIn(annotation string) []Event {
	var events []Event
	for name := range strings.SplitSeq(annotation, ",") {
		events = append(events, Event(strings.ToLower(strings.TrimSpace(name))))
	}
	return events
}
