package diff

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/store"
)

// Answer is what a write has left behind.
type Answer struct {
	Entry store.Entry
	// Deviation says what the server stored in place of what was shown, or is empty.
	Deviation string
}

// CheckAnswer takes the object after its write. op is nil if it needed none.
func CheckAnswer(wanted *desired.Object, op *Operation, live, _ *unstructured.Unstructured) Answer {
	if op == nil {
		return Answer{Entry: EntryFor(wanted, nil, live)}
	}
	return Answer{Entry: EntryFor(wanted, op.Applied, live)}
}
