package kube

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// This file reads the causes for which a server calls an object invalid. Like wording.go, it depends on how they are worded.

var immutableWords = regexp.MustCompile(
	`immutable|(may not|cannot|must not) (change|be (changed|updated|modified))|updates to .* are forbidden`)

// ImmutableFields names the fields that the server refused to change in place.
func ImmutableFields(err error) []string {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered || !apierrors.IsInvalid(err) || status.ErrStatus.Details == nil {
		return nil
	}
	var names []string
	for _, cause := range status.ErrStatus.Details.Causes {
		// Older servers start some names with a capital, which would make one change two rows.
		first := min(1, len(cause.Field))
		name := strings.ToLower(cause.Field[:first]) + cause.Field[first:]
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
