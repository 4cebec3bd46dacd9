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

	"fleetdeck/internal/base/collector"
	"fleetdeck/ui"
)

// Main runs the command that args name and returns its exit status.
func Main(args []string) int {
	collector.PaceForCommand()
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
		Long: `fleetdeck shows many Kubernetes clusters at once, and how each differs from your
manifests. It writes only the changes that you have seen and approved.

Without a command it opens the dashboard, on every context of your kubeconfig.
Manifests come from -f or -k, or from the bundles (named sets of manifests) in
./fleetdeck.yaml. Every command accepts the flags for clusters, manifests and
risky changes, but its help lists only those that matter to it.

Exit status: 0 yes, or done; 1 no (changes are pending, a requirement is unmet,
a cluster is not ready, or you declined); 2 an error or an incomplete answer.`,
		Example: `  # Browse all clusters, with approvals turned off
  fleetdeck --read-only

  # Review and approve a folder of manifests in the dashboard
  fleetdeck -f ./manifests

  # Print what would change in production, and write nothing
  fleetdeck plan -f ./manifests --context 'prod-*'`,
		SilenceErrors:     true,
		SilenceUsage:      true,
		DisableAutoGenTag: true,
		PersistentPreRunE: a.prepare,
		RunE:              trimmingJournal(a.stderr, dashboard.run),
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; `%s --help` lists the flags", err, cmd.CommandPath())
	})
	a.flags.declare(root.PersistentFlags())
	root.Flags().StringVar(&dashboard.planFile, "plan", "", "review the saved plan in this `file`, instead of planning live")
	root.Flags().StringVar(&dashboard.theme, "theme", "",
		"`name` of the colour theme: "+strings.Join(ui.Themes(), ", ")+" (default terminal)")
	root.Flags().BoolVar(&dashboard.ascii, "ascii", false, "draw with ASCII only")
	addCommandGroup(root, "Commands that look at clusters",
		newClustersCommand(a), newWorkloadsCommand(a), newGetCommand(a), newLogsCommand(a), newCompareCommand(a),
		newKindsCommand(a), newDeprecationsCommand(a), newBundlesCommand(a), newHistoryCommand(a))
	addCommandGroup(root, "Commands that preview manifests", newRenderCommand(a), newPlanCommand(a))
	addCommandGroup(root, "Commands that change clusters",
		newApplyCommand(a), newRestartCommand(a), newScaleCommand(a), newUninstallCommand(a), newUndoCommand(a))
	addCommandGroup(root, "Other commands",
		newKeysCommand(a), newVersionCommand(a), addCompletionCommand(root), addHelpCommand(root))
	root.SetUsageFunc(printUsage)
	listSharedFlags(root)
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	completer{flags: a.flags, settingsFile: a.settingsFile}.register(root)
	return root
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
