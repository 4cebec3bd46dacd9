package reconcile

import "strings"

// Consent is a set of dangers that have to be confirmed apart from the change itself.
type Consent uint

// The dangers. Saved plans hold these values.
const (
	// AllowEmpty deletes the objects of a bundle that has no manifests left.
	AllowEmpty Consent = 1 << iota
	// AllowCascade deletes a Namespace, a CRD or a volume, with all that is in it.
	AllowCascade
	// AllowReplace deletes and creates an object whose immutable fields differ.
	AllowReplace
	// AllowAdopt changes an object that belongs to another tool or bundle.
	AllowAdopt
	// AllowProtected writes to a protected member. Planning needs none.
	AllowProtected
)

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
