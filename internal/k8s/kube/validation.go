package kube

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file reads the causes for which a server calls an object invalid. Like wording.go, it depends on how they are worded.

var immutableWords = regexp.MustCompile(
	`immutable|(may not|cannot|must not) (change|be (changed|updated|modified))|updates to .* are forbidden|` +
		`failed rule: (self ?== ?oldSelf|oldSelf ?== ?self)$`)

// ImmutableFields names the fields that the server refused to change in place.
func ImmutableFields(err error) []string {
	var names []string
	for _, cause := range Causes(err) {
		// Older servers start some names with a capital, which would make one change two rows.
		name := strings.ToLower(cause.Field[:1]) + cause.Field[1:]
		if saysImmutable(cause.Message) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func saysImmutable(cause string) bool {
	if strings.HasPrefix(cause, "Forbidden: ") {
		return immutableWords.MatchString(cause)
	}
	// Any other cause starts with the refused value, which could hold any word.
	endOfValue := max(strings.LastIndex(cause, `": `), strings.LastIndex(cause, `}: `), 0)
	return immutableWords.MatchString(cause[endOfValue:])
}

// Causes returns why the server has called an object invalid. It is empty for any other error, and for a policy's denial.
func Causes(err error) []metav1.StatusCause {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered || !apierrors.IsInvalid(err) || status.ErrStatus.Details == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(status.ErrStatus.Details.Causes), func(cause metav1.StatusCause) bool {
		return cause.Field == ""
	})
}

// RefusedNulls names the fields of a custom resource that the server has refused for having no value, as in spec.list[0].name.
func RefusedNulls(err error) []string {
	var names []string
	for _, cause := range Causes(err) {
		if strings.Contains(cause.Message, " in body must be of type ") && strings.HasSuffix(cause.Message, `: "null"`) {
			names = append(names, cause.Field)
		}
	}
	return names
}

// IsUnreadableManifest reports whether an apply was refused before the server looked at the live object.
func IsUnreadableManifest(err error) bool { return says(err, "failed to create typed patch object") }

// IsUnreadableLiveObject reports whether an apply has failed because the live object does not fit its schema.
func IsUnreadableLiveObject(err error) bool {
	return says(err, "failed to create typed live object") || says(err, "failed to create manager for existing fields")
}

// IsVersionMismatch reports whether an apply has failed because a manager holds fields under an API version
// in which the object does not fit.
func IsVersionMismatch(err error) bool { return IsUndeclaredField(err) && !IsUnreadableManifest(err) }

// IsTransitionRefusal reports whether the refusal of an update may be about going from one state to another, so that a new object
// would be spared it. One that rests on the status is not: it asks for work to be done first, such as migrating a CRD's objects.
func IsTransitionRefusal(err error) bool {
	if causes := Causes(err); len(causes) > 0 {
		isInStatus := func(cause metav1.StatusCause) bool { return strings.HasPrefix(cause.Field, "status.") }
		return !slices.ContainsFunc(causes, isInStatus)
	}
	if IsDeniedByAdmission(err) {
		return immutableWords.MatchString(err.Error()) || says(err, "oldObject")
	}
	return apierrors.IsForbidden(err) && says(err, "can be resized")
}
