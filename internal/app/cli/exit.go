package cli

import "fmt"

// exitStatus is the error that a command returns when it has printed all that there is to say.
type exitStatus int

const (
	// exitNo means that changes are pending, a requirement is unmet, a member is not ready, or the operator declined.
	exitNo exitStatus = 1
	// exitIncomplete means an error or an incomplete answer. It takes precedence over exitNo.
	exitIncomplete exitStatus = 2
)

func (e exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(e)) }
