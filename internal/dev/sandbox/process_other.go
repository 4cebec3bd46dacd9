//go:build !linux

package sandbox

import "os/exec"

// Elsewhere the servers share the terminal's process group, and Close ends them.
func dieWithParent(*exec.Cmd) {}
