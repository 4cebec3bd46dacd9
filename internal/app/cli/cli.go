// Package cli is the commands and their printers. It wires the other packages together.
package cli

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"fleetdeck/discovery"
	"fleetdeck/internal/app/config"
	"fleetdeck/internal/base/filewatch"
	"fleetdeck/reconcile/manifest"
	"fleetdeck/ui"
)

// exit is a command's answer once all that there is to say has been printed.
type exit int

const (
	exitNo         exit = 1
	exitIncomplete exit = 2
)

func (e exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// app is one invocation.
type app struct {
	flags
	out, err     *output
	settings     config.Settings
	configStamps filewatch.Stamps
	registry     *discovery.Registry
	// source is what -f and -k give, read once.
	source  func() (manifest.Source, error)
	display display
}

// Main runs the command that args name and returns its exit status.
func Main(args []string) int {
	klog.SetLogger(logr.Discard()) // client-go would write over the screen
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	// A reader that goes away, as head does, must not kill a run halfway.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	a := &app{out: &output{file: os.Stdout}, err: &output{file: os.Stderr}, registry: discovery.NewRegistry()}
	a.source = sync.OnceValues(a.readSource)
	log.SetOutput(a.err) // kustomize logs text from files
	root := a.rootCommand()
	switch strings.TrimSuffix(filepath.Base(args[0]), ".exe") {
	case "kubectl_complete-fleetdeck": // how kubectl asks a plugin for completions
		args = slices.Insert(args, 1, cobra.ShellCompRequestCmd)
	case "kubectl-fleetdeck":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl fleetdeck"}
	}
	root.SetArgs(args[1:])
	err := root.ExecuteContext(ctx)
	if a.out.failure != nil && !errors.Is(a.out.failure, syscall.EPIPE) {
		err = fmt.Errorf("the results could not be written: %w", a.out.failure)
	}
	if status, ok := errors.AsType[exit](err); ok || err == nil {
		return int(status)
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	a.err.text("fleetdeck: " + strings.ReplaceAll(err.Error(), "\n\t", "\n  ")) // a tab that only indents is not spelled out
	return int(exitIncomplete)
}

// Command returns the tree of commands, for making man pages and completions from.
func Command() *cobra.Command { return new(app).rootCommand() }

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "fleetdeck",
		Short: "See many Kubernetes clusters at once, and approve how they differ from your manifests",
		Long: "Without a command, fleetdeck opens the dashboard.\n\n" +
			"Exit status: 0 yes, or done; 1 no (changes are pending, a requirement is unmet, a cluster is\n" +
			"not ready, or you declined); 2 an error or an incomplete answer.",
		Example:       "  fleetdeck -f ./manifests\n  fleetdeck plan -f ./manifests --context 'prod-*'",
		SilenceErrors: true, SilenceUsage: true, DisableAutoGenTag: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return a.prepare(cmd) },
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.dashboard(cmd.Context()) },
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; `%s --help` lists the flags", err, cmd.CommandPath())
	})
	a.declare(root.PersistentFlags())
	root.Flags().StringVar(&a.planFile, "plan", "", "review the saved plan in this `file`, in place of the live one")
	root.Flags().StringVar(&a.theme, "theme", "", "`name` of the colours: "+strings.Join(ui.Themes(), ", ")+" (default terminal)")
	root.Flags().BoolVar(&a.ascii, "ascii", false, "draw with ASCII only")
	a.offerCompletions(root)
	root.AddCommand(a.clustersCommand(), a.kindsCommand(), a.workloadsCommand(), a.renderCommand(), a.planCommand(), a.applyCommand(), a.historyCommand(), a.undoCommand(),
		a.keysCommand(), a.versionCommand())
	requireShell(root)
	return root
}

// requireShell makes completion fail without a known shell. Cobra would print its help, for the shell to run.
func requireShell(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"}) // it has just been added
	completion.Args = cobra.ArbitraryArgs
	completion.RunE = func(*cobra.Command, []string) error {
		return errors.New("completion needs one of bash, zsh, fish and powershell")
	}
}

// prepare checks the flags and reads the settings, for the commands that have any use for them.
func (a *app) prepare(cmd *cobra.Command) (err error) {
	if err := a.check(cmd); err != nil {
		return err
	}
	if !slices.Contains([]string{"version", "help", "keys", "completion", cobra.ShellCompRequestCmd}, cmd.Name()) && (!cmd.HasParent() || cmd.Parent().Name() != "completion") {
		if a.settings, err = a.loadSettings(); err == nil {
			a.registerWorkloads(a.settings)
		}
	}
	return err
}

// arguments accepts between least and most, and otherwise shows how the command is used.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing; the usage is: %s", cmd.UseLine())
		case len(args) > most:
			return fmt.Errorf("unexpected argument %q; the usage is: %s (each path of manifests needs its own -f)", args[most], cmd.UseLine())
		}
		return nil
	}
}
