package object

import (
	"encoding/json"
	"strings"
)

// Action is what a change does.
type Action string

// The actions. A blocked change writes nothing.
const (
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
	Blocked Action = "blocked"
)

// Field is one difference, with the values of Secrets masked. A missing side is nil.
type Field struct {
	Path string          `json:"path"`
	From json.RawMessage `json:"from"`
	To   json.RawMessage `json:"to"`
	// Owner names the other field managers that would lose the field.
	Owner string `json:"owner,omitempty"`
}

// Outcome is how the write of a change ended.
type Outcome string

// The outcomes.
const (
	// Pending is the outcome of a write that has not ended.
	Pending Outcome = ""
	// Done means written, or found to be as planned already.
	Done Outcome = "done"
	// Stale means that the object was no longer as shown, and nothing was written to it.
	Stale Outcome = "stale"
	// Failed means that the server refused.
	Failed Outcome = "failed"
	// Skipped means that the write was never sent.
	Skipped Outcome = "skipped"
	// Unknown means that the write was sent, and no answer came.
	Unknown Outcome = "unknown"
)

// MayHaveWritten is false for an outcome that is known to have changed nothing.
func (o Outcome) MayHaveWritten() bool { return o == Done || o == Unknown }

// Consent is a set of dangers that have to be confirmed apart from the change itself.
type Consent uint

// The dangers. Saved plans store these values.
const (
	AllowEmpty Consent = 1 << iota
	AllowCascade
	AllowReplace
	AllowAdopt
	AllowProtected
)

// consentFlags are in the order of the dangers.
var consentFlags = []string{"--allow-empty", "--allow-cascade", "--allow-replace", "--adopt", "--allow-protected"}

// String names the flags that give the consent.
func (c Consent) String() string {
	var flags []string
	for i, flag := range consentFlags {
		if c&(1<<i) != 0 {
			flags = append(flags, flag)
		}
	}
	return strings.Join(flags, " and ")
}
