package kustomize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resource"
)

// defaultGitTimeout is kustomize's own, for each git command.
const defaultGitTimeout = 27 * time.Second

// DefaultRef is the Ref of an address that names none.
const DefaultRef = "HEAD"

// Repository is all that decides what a clone holds.
type Repository struct {
	URL, Ref   string
	Submodules bool
}

// RemoteBase is a folder of a git repository.
type RemoteBase struct {
	Repository Repository
	// Folder is relative to the top of the repository, and does not lead above it.
	Folder  string
	timeout time.Duration
}

// ParseRemoteBase reads an entry of a kustomization as kustomize does, and reports whether it is the address of a repository.
func ParseRemoteBase(entry string) (RemoteBase, bool) {
	origin := new(resource.Origin).Append(entry) // the only way to the library's parser
	if origin.Repo == "" {
		return RemoteBase{}, false
	}
	folder := origin.Path
	if first, rest, _ := strings.Cut(folder, string(filepath.Separator)); first == "notCloned" {
		folder = rest // the library's name for the top of a repository that it has not fetched
	}
	_, query, _ := strings.Cut(entry, "?")
	parameters, _ := url.ParseQuery(query)
	submodules, err := strconv.ParseBool(parameters.Get("submodules"))
	return RemoteBase{
		Repository: Repository{URL: origin.Repo, Ref: cmp.Or(origin.Ref, DefaultRef), Submodules: submodules || err != nil},
		Folder:     filepath.Clean(folder),
		timeout:    parseTimeout(parameters.Get("timeout")),
	}, true
}

// parseTimeout takes seconds, or a duration with its unit.
func parseTimeout(text string) time.Duration {
	for _, withUnit := range []string{text, text + "s"} {
		if timeout, err := time.ParseDuration(withUnit); err == nil && timeout > 0 {
			return timeout
		}
	}
	return defaultGitTimeout
}

// Clone fills an empty folder with the repository, by the commands that kustomize runs. Its error may hold the credentials
// of the address. Call it during a Build, where ForbidPrompts holds.
func (b RemoteBase) Clone(ctx context.Context, folder string) error {
	if _, err := exec.LookPath("git"); err != nil {
		return errors.New("git is not on PATH")
	}
	commands := [][]string{
		{"init"},
		{"remote", "add", "--", "origin", b.Repository.URL}, // a submodule's address may be relative to it
		{"fetch", "--depth=1", "--", b.Repository.URL, b.Repository.Ref},
		{"checkout", "FETCH_HEAD"},
	}
	if b.Repository.Submodules {
		commands = append(commands, []string{"submodule", "update", "--init", "--recursive"})
	}
	for _, args := range commands {
		if err := b.runGit(ctx, folder, args); err != nil {
			return explainPrompt(fmt.Errorf("git %s: %w", args[0], err))
		}
	}
	// These hold the address with its credentials, and the clone may stay for as long as a dashboard is open.
	return errors.Join(os.Remove(filepath.Join(folder, ".git", "config")), os.RemoveAll(filepath.Join(folder, ".git", "modules")))
}

// runGit leaves git the terminal, on which it may ask for a password.
func (b RemoteBase) runGit(ctx context.Context, folder string, args []string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, b.timeout,
		fmt.Errorf("it has not ended after %s; ?timeout= in the address gives it longer", b.timeout))
	defer cancel()
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir = folder
	cmd.Env = slices.DeleteFunc(cmd.Environ(), namesOtherRepository)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // so that it restores the terminal
	cmd.WaitDelay = time.Second
	output, err := cmd.CombinedOutput()
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay): // a shared ssh connection may outlive git
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return errors.New(cmp.Or(strings.TrimSpace(string(output)), err.Error()))
}

// namesOtherRepository is true for the variables that git gives a hook. With them, git would work in the user's repository.
func namesOtherRepository(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"}, name)
}

// HoldsObjects reports whether kustomize takes a text for manifests, and not for the web page of a repository.
func HoldsObjects(text []byte) bool {
	_, err := provider.NewDefaultDepProvider().GetResourceFactory().SliceFromBytes(text)
	return err == nil
}
