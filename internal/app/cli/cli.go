// Package cli is the command line: it parses flags, wires the other packages together and prints results.
//
// Each command is a type in a file of its own, and what they share is an app. A command prints JSON only
// by passing a struct to printJSON, which is how internal/dev/compat finds the keys that must be kept.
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
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"fleetdeck/ui"
)

// Main runs the command that args name and returns its exit status.
func Main(args []string) int {
	klog.SetLogger(logr.Discard()) // client-go would write over the screen
	ctx, stop := cancelOnSignal(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A reader that goes away, as head does, must not kill a run halfway.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	a := newApp()
	log.SetOutput(a.stderr) // kustomize logs text from files
	root := newRootCommand(a)
	switch strings.TrimSuffix(filepath.Base(args[0]), ".exe") {
	case "kubectl_complete-fleetdeck": // how kubectl asks a plugin for completions
		args = slices.Insert(args, 1, cobra.ShellCompRequestCmd)
	case "kubectl-fleetdeck":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl fleetdeck"}
	}
	root.SetArgs(args[1:])

	err := root.ExecuteContext(ctx)
	a.stdout.drain(ctx)
	defer a.stderr.drain(ctx)
	if lost := a.stdout.failure(); lost != nil && !isReaderGone(lost) && !errors.Is(err, errNotShown) {
		err = fmt.Errorf("the results could not be written: %w", lost)
	}
	if err == nil {
		return 0
	}
	if status, isStatus := errors.AsType[exitStatus](err); isStatus {
		return int(status)
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	// Cobra indents its suggestions with a tab, which would be printed as an escape.
	a.stderr.text("fleetdeck: " + strings.ReplaceAll(err.Error(), "\n\t", "\n  "))
	return int(exitIncomplete)
}

// Command returns the tree of commands, for making man pages and completions from.
func Command() *cobra.Command { return newRootCommand(newApp()) }

func newRootCommand(a *app) *cobra.Command {
	dashboard := &dashboardCommand{app: a}
	root := &cobra.Command{
		Use:   "fleetdeck",
		Short: "See many Kubernetes clusters at once, and approve how they differ from your manifests",
		Long: "Without a command, fleetdeck opens the dashboard.\n\n" +
			"Exit status: 0 yes, or done; 1 no (changes are pending, a requirement is unmet, a cluster is\n" +
			"not ready, or you declined); 2 an error or an incomplete answer.",
		Example:           "  fleetdeck -f ./manifests\n  fleetdeck plan -f ./manifests --context 'prod-*'",
		SilenceErrors:     true,
		SilenceUsage:      true,
		DisableAutoGenTag: true,
		PersistentPreRunE: a.prepare,
		RunE:              dashboard.run,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; `%s --help` lists the flags", err, cmd.CommandPath())
	})
	a.flags.declare(root.PersistentFlags())
	root.Flags().StringVar(&dashboard.planFile, "plan", "", "review the saved plan in this `file`, in place of the live one")
	root.Flags().StringVar(&dashboard.theme, "theme", "",
		"`name` of the colours: "+strings.Join(ui.Themes(), ", ")+" (default terminal)")
	root.Flags().BoolVar(&dashboard.ascii, "ascii", false, "draw with ASCII only")
	completer{flags: a.flags, settingsFile: a.settingsFile}.register(root)
	root.AddCommand(
		newClustersCommand(a),
		newKindsCommand(a),
		newDeprecationsCommand(a),
		newWorkloadsCommand(a),
		newGetCommand(a),
		newCompareCommand(a),
		newLogsCommand(a),
		newRenderCommand(a),
		newPlanCommand(a),
		newApplyCommand(a),
		newRestartCommand(a),
		newScaleCommand(a),
		newBundlesCommand(a),
		newUninstallCommand(a),
		newHistoryCommand(a),
		newUndoCommand(a),
		newKeysCommand(a),
		newVersionCommand(a),
	)
	requireShell(root)
	return root
}

// requireShell makes `completion` fail without a known shell. Cobra would print its help, which the shell would then run.
func requireShell(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"}) // it has just been added
	completion.Args = cobra.ArbitraryArgs
	completion.RunE = func(*cobra.Command, []string) error {
		return errors.New("completion needs one of bash, zsh, fish and powershell")
	}
}

// argumentCount accepts from least to most arguments, and otherwise shows how the command is used.
func argumentCount(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing; the usage is: %s", cmd.UseLine())
		case len(args) > most && most > 0:
			return fmt.Errorf("unexpected argument %q; the usage is: %s", args[most], cmd.UseLine())
		case len(args) > most:
			return fmt.Errorf("unexpected argument %q; the usage is: %s (each path of manifests needs its own -f)",
				args[most], cmd.UseLine())
		}
		return nil
	}
}
