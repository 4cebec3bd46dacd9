package clusters

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/ui/internal/screen"
)

// program is a function that has the terminal to itself while it runs. It implements tea.ExecCommand.
type program struct {
	run    func(stdin io.Reader, stdout io.Writer) error
	stdin  io.Reader
	stdout io.Writer
}

func (p *program) Run() error            { return p.run(p.stdin, p.stdout) }
func (p *program) SetStdin(r io.Reader)  { p.stdin = r }
func (p *program) SetStdout(w io.Writer) { p.stdout = w }
func (p *program) SetStderr(io.Writer)   {}

// runInTerminal suspends the dashboard, calls run with the terminal, and then resumes. An error goes to the status line.
func runInTerminal(s *screen.State, run func(stdin io.Reader, stdout io.Writer) error) screen.Effect {
	s.TerminalReleased.Store(true)
	onExit := func(err error) tea.Msg {
		return screen.Event(func(s *screen.State) screen.Effect {
			s.TerminalReleased.Store(false)
			effect := screen.Effect{Cmd: announceResume}
			if err != nil {
				effect.Message = err.Error()
			}
			return effect
		})
	}
	return screen.Effect{Cmd: tea.Exec(&program{run: run}, onExit)}
}

// announceResume makes the root turn the mouse back on.
func announceResume() tea.Msg { return tea.ResumeMsg{} }

// signIn runs a member's credential plugin with the terminal, so that it can prompt the operator.
func signIn(s *screen.State, member *fleet.Member) screen.Effect {
	if !member.CanSignIn() {
		return screen.Effect{Message: member.Name + " has no credential plugin to sign in with."}
	}
	return runInTerminal(s, member.SignIn)
}

// openShell runs the operator's shell, in which kubectl acts on the member.
func openShell(s *screen.State, member *fleet.Member) screen.Effect {
	contextName, kubeconfigs := member.Kubeconfig()
	if len(kubeconfigs) == 0 {
		const reason = " is in no kubeconfig file, and its credentials are not written to disk for a shell."
		return screen.Effect{Message: member.Name + reason}
	}
	return runInTerminal(s, func(stdin io.Reader, stdout io.Writer) error {
		folder, err := os.MkdirTemp("", "fleetdeck-shell-")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(folder) }()
		// kubectl takes current-context from the first file, and writes a new one there too.
		first := filepath.Join(folder, "kubeconfig")
		if err := writeCurrentContext(first, contextName); err != nil {
			return err
		}
		_, _ = fmt.Fprintf(stdout, "kubectl now acts on %s. Leave this shell to get back to fleetdeck.\n",
			printable.Line(member.Name))
		return runShell(append([]string{first}, kubeconfigs...), stdin, stdout)
	})
}

// writeCurrentContext writes a kubeconfig that holds nothing but the name of the current context.
func writeCurrentContext(path, contextName string) error {
	config := map[string]string{"apiVersion": "v1", "kind": "Config", "current-context": contextName}
	return os.WriteFile(path, kube.JSON(config), 0o600)
}

// runShell runs a shell with these files in $KUBECONFIG. The exit status of the shell is not an error.
func runShell(kubeconfigs []string, stdin io.Reader, stdout io.Writer) error {
	shell := cmp.Or(os.Getenv("SHELL"), "/bin/sh")
	if runtime.GOOS == "windows" {
		shell = cmp.Or(os.Getenv("COMSPEC"), "cmd.exe")
	}
	cmd := exec.Command(shell)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+strings.Join(kubeconfigs, string(os.PathListSeparator)))
	cmd.Stdin = stdin
	cmd.Stdout = stdout
	cmd.Stderr = stdout
	err := cmd.Run()
	var exitStatus *exec.ExitError
	if errors.As(err, &exitStatus) {
		return nil
	}
	return err
}
