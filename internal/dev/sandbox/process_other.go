//go:build !linux

package sandbox

import "os/exec"

// dieWithParent does nothing outside Linux. There the servers share the terminal's process group, and Close ends them.
func dieWithParent(*exec.Cmd) {}
