package kustomize

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"sync/atomic"
)

var promptsForbidden atomic.Bool

// ForbidPrompts keeps the git that fetches a remote base, and its ssh, from asking anything on the terminal.
// It is for a program that draws there, and holds for all later builds.
func ForbidPrompts() { promptsForbidden.Store(true) }

// suppressPrompts changes the environment of the process, since the library starts git itself.
// That lasts only for a build, so that a shell which the program opens between builds does not inherit it.
func suppressPrompts() (restore func()) {
	if !promptsForbidden.Load() {
		return func() {}
	}
	restorers := []func(){
		setVariable("GIT_TERMINAL_PROMPT", "0"),
		// ssh then asks a program in place of the terminal, and "false" declines.
		setVariable("SSH_ASKPASS_REQUIRE", "force"),
		setVariable("SSH_ASKPASS", cmp.Or(os.Getenv("SSH_ASKPASS"), "false")),
	}
	return func() {
		for _, restoreOne := range restorers {
			restoreOne()
		}
	}
}

// setVariable takes a name and a value that are valid, and so cannot fail.
func setVariable(name, value string) (restore func()) {
	old, wasSet := os.LookupEnv(name)
	_ = os.Setenv(name, value)
	if wasSet {
		return func() { _ = os.Setenv(name, old) }
	}
	return func() { _ = os.Unsetenv(name) }
}

// declinedPrompt matches what git and ssh say when they would have asked.
var declinedPrompt = regexp.MustCompile(`terminal prompts disabled|Host key verification failed|Permission denied \(`)

// explainPrompt adds advice to the error of a build that may have failed for want of a prompt.
func explainPrompt(err error) error {
	if !promptsForbidden.Load() || !declinedPrompt.MatchString(err.Error()) {
		return err
	}
	return fmt.Errorf("git cannot ask for input here; give it a credential helper, or ssh an agent and the host's key: %w", err)
}
