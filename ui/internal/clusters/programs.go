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

// program has the terminal to itself while it runs.
type program struct {
	run    func(stdin io.Reader, stdout io.Writer) error
	stdin  io.Reader
	stdout io.Writer
}

func (p *program) Run() error            { return p.run(p.stdin, p.stdout) }
func (p *program) SetStdin(r io.Reader)  { p.stdin = r }
func (p *program) SetStdout(w io.Writer) { p.stdout = w }
func (p *program) SetStderr(io.Writer)   {}

func handOver(s *screen.State, run func(io.Reader, io.Writer) error) screen.Effect {
	s.Away.Store(true)
	return screen.Effect{Cmd: tea.Exec(&program{run: run}, func(err error) tea.Msg {
		return screen.Event(func(s *screen.State) screen.Effect {
			s.Away.Store(false)
			effect := screen.Effect{Cmd: func() tea.Msg { return tea.ResumeMsg{} }}
			if err != nil {
				effect.Say = err.Error()
			}
			return effect
		})
	})}
}

func signIn(s *screen.State, member *fleet.Member) screen.Effect {
	if !member.CanSignIn() {
		return screen.Effect{Say: member.Name + " has no credential plugin to sign in with."}
	}
	return handOver(s, member.SignIn)
}

func shell(s *screen.State, member *fleet.Member) screen.Effect {
	context, files := member.Kubeconfig()
	if len(files) == 0 {
		return screen.Effect{Say: member.Name + " is in no kubeconfig file, and its credentials are not written to disk for a shell."}
	}
	return handOver(s, func(stdin io.Reader, stdout io.Writer) error {
		folder, err := os.MkdirTemp("", "fleetdeck-shell-")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(folder) }()
		// kubectl takes current-context from the first file, and writes a new one there too.
		first := filepath.Join(folder, "kubeconfig")
		if err := os.WriteFile(first, kube.JSON(map[string]string{"apiVersion": "v1", "kind": "Config", "current-context": context}), 0o600); err != nil {
			return err
		}
		name := cmp.Or(os.Getenv("SHELL"), "/bin/sh")
		if runtime.GOOS == "windows" {
			name = cmp.Or(os.Getenv("COMSPEC"), "cmd.exe")
		}
		cmd := exec.Command(name)
		cmd.Env = append(os.Environ(), "KUBECONFIG="+strings.Join(append([]string{first}, files...), string(os.PathListSeparator)))
		cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stdout
		_, _ = fmt.Fprintf(stdout, "kubectl now acts on %s. Leave this shell to get back to fleetdeck.\n", printable.Line(member.Name))
		if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
			return err
		}
		return nil
	})
}
