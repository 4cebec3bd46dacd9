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
	"fleetdeck/internal/protection"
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

// openShell runs the operator's shell, in which kubectl acts on the member. The exit status of the shell is not an error.
func openShell(s *screen.State, member *fleet.Member) screen.Effect {
	if _, kubeconfigs := member.Kubeconfig(); len(kubeconfigs) == 0 {
		return refuseHubMember(member, "a shell")
	}
	shell := cmp.Or(os.Getenv("SHELL"), "/bin/sh")
	if runtime.GOOS == "windows" {
		shell = cmp.Or(os.Getenv("COMSPEC"), "cmd.exe")
	}
	greeting := shellGreeting(s, member)
	return runInTerminal(s, func(stdin io.Reader, stdout io.Writer) error {
		_, _ = io.WriteString(stdout, greeting)
		err := runOnMember(exec.Command(shell), member, stdin, stdout)
		if _, hasRun := errors.AsType[*exec.ExitError](err); hasRun {
			return nil
		}
		return err
	})
}

// shellGreeting says on what a shell acts, and which of fleetdeck's guards do not hold there.
func shellGreeting(s *screen.State, member *fleet.Member) string {
	greeting := "kubectl now acts on " + printable.Line(member.Name) + ". Leave this shell to get back to fleetdeck.\n"
	if why := protectionOf(s, member); why != "" {
		greeting += "! " + printable.Line(why) + ". Nothing in this shell asks before it writes.\n"
	}
	if s.ReadOnly {
		greeting += "! --read-only does not bind this shell.\n"
	}
	return greeting
}

// protectionOf says in a clause why writing to a member's cluster needs consent. It is empty if that needs none.
func protectionOf(s *screen.State, member *fleet.Member) string {
	var absent []fleet.AbsentAlias
	if member.RESTConfig() != nil { // an invalid member has no settings that another name could share
		absent = s.Fleet.AbsentAliases(member, nil)
	}
	switch protector, isCertain := protection.Protector(s.Fleet.Aliases(member), absent); {
	case member.Protected:
		return member.Name + " is protected"
	case isCertain:
		return member.Name + " is protected, as it is the same cluster as " + protector.Name
	case protector != nil:
		return member.Name + " is protected, as it may be the same cluster as " + protector.Name
	case s.Plan.Members[member.Name].Protected: // the plan also knows the names in the cluster's inventories
		return member.Name + " is protected under another of its names"
	}
	return ""
}

// openK9s runs k9s on the member.
func openK9s(s *screen.State, member *fleet.Member) screen.Effect {
	if _, kubeconfigs := member.Kubeconfig(); len(kubeconfigs) == 0 {
		return refuseHubMember(member, "k9s")
	}
	k9s, err := exec.LookPath("k9s")
	if err != nil {
		return screen.Effect{Message: "k9s is not installed, or not on your PATH. It is at https://k9scli.io."}
	}
	cmd := exec.Command(k9s, k9sArguments(s, member)...)
	return runInTerminal(s, func(stdin io.Reader, stdout io.Writer) error {
		if err := runOnMember(cmd, member, stdin, stdout); err != nil {
			return fmt.Errorf("k9s failed: %w; `k9s info` says where its log is", err)
		}
		return nil
	})
}

// k9sArguments give k9s the member's context and user. It is read-only on a protected cluster, since it cannot ask for consent.
// Each value is joined to its flag, so that a name which starts with a dash is never taken for another flag.
func k9sArguments(s *screen.State, member *fleet.Member) []string {
	contextName, _ := member.Kubeconfig()
	arguments := []string{"--context=" + contextName}
	if config := member.RESTConfig(); config != nil && config.Impersonate.UserName != "" {
		arguments = append(arguments, "--as="+config.Impersonate.UserName)
		for _, group := range config.Impersonate.Groups {
			arguments = append(arguments, "--as-group="+group)
		}
	}
	if s.ReadOnly || protectionOf(s, member) != "" {
		arguments = append(arguments, "--readonly")
	}
	return arguments
}

// refuseHubMember says why a program cannot be run on a member that comes from a hub's Secret.
func refuseHubMember(member *fleet.Member, program string) screen.Effect {
	const reason = " is in no kubeconfig file, and its credentials are not written to disk for "
	return screen.Effect{Message: member.Name + reason + program + "."}
}

// runOnMember runs a program with the member's files in $KUBECONFIG, and with its context as the current one.
func runOnMember(cmd *exec.Cmd, member *fleet.Member, stdin io.Reader, stdout io.Writer) error {
	folder, err := os.MkdirTemp("", "fleetdeck-shell-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	// kubectl and k9s take current-context from the first file, and write a new one there too.
	first := filepath.Join(folder, "kubeconfig")
	contextName, kubeconfigs := member.Kubeconfig()
	if err := writeCurrentContext(first, contextName); err != nil {
		return err
	}
	kubeconfigs = append([]string{first}, kubeconfigs...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+strings.Join(kubeconfigs, string(os.PathListSeparator)))
	cmd.Stdin = stdin
	cmd.Stdout = stdout
	cmd.Stderr = stdout
	return cmd.Run()
}

// writeCurrentContext writes a kubeconfig that holds nothing but the name of the current context.
// Without the empty list, a fleetdeck in the shell would not take the file for a kubeconfig.
func writeCurrentContext(path, contextName string) error {
	config := map[string]any{"apiVersion": "v1", "kind": "Config", "current-context": contextName, "contexts": []string{}}
	return os.WriteFile(path, kube.JSON(config), 0o600)
}
