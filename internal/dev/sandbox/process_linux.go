package sandbox

import (
	"os/exec"
	"syscall"
)

// dieWithParent has the kernel kill the program when we end, and keeps the terminal's signals from it.
func dieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
