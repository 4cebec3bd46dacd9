package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/base/printable"
	"fleetdeck/ui"
)

// completer offers values for flags to a shell. It contacts no member, and offers nothing from what it cannot read.
type completer struct {
	flags        *flags
	settingsFile *settingsFile
}

// register sets the completions of the flags of a command, and of all commands below it. Other flags complete to nothing.
func (c completer) register(cmd *cobra.Command) {
	files := cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	completions := map[string]cobra.CompletionFunc{
		"context":    completeFrom(c.contexts),
		"hub":        completeFrom(c.contexts),
		"bundle":     completeFrom(c.bundles),
		"output":     completeFrom(func(context.Context) []string { return formatsOf(cmd) }),
		"theme":      completeFrom(func(context.Context) []string { return ui.Themes() }),
		"kustomize":  cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		"filename":   files,
		"kubeconfig": files,
		"config":     files,
		"plan":       files,
		"out":        files,
	}
	for flag, complete := range completions {
		_ = cmd.RegisterFlagCompletionFunc(flag, complete) // it fails only for a flag that this command lacks
	}
	for _, child := range cmd.Commands() {
		c.register(child)
	}
}

func (c completer) contexts(ctx context.Context) []string {
	members, err := fleet.Open(ctx, fleet.Options{Kubeconfigs: c.flags.kubeconfigs, ListOnly: true})
	if err != nil {
		return nil
	}
	defer members.Close()
	var names []string
	for _, member := range members.Snapshot().Members {
		names = append(names, member.Name)
	}
	return names
}

func (c completer) bundles(context.Context) []string {
	settings, _ := c.settingsFile.load()
	return bundleNames(settings)
}

// completeBundleArgument offers, for the first argument, the bundles of the settings and those that the journal's runs had.
func completeBundleArgument(a *app) cobra.CompletionFunc {
	return completeFirstArgument(func(ctx context.Context) []string {
		names := completer{flags: a.flags, settingsFile: a.settingsFile}.bundles(ctx)
		runs, _ := journal().List()
		for _, run := range runs {
			names = distinct.Append(names, run.Bundles...)
		}
		return names
	})
}

// completeFirstArgument is completeFrom for a command that takes one argument.
func completeFirstArgument(values func(context.Context) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return completeFrom(values)(cmd, args, typed)
	}
}

// runIDs lists the runs of the journal, the newest first.
func runIDs(context.Context) []string {
	runs, _ := journal().List()
	var ids []string
	for _, run := range slices.Backward(runs) {
		ids = append(ids, run.ID)
	}
	return ids
}

// completeFrom offers the values that start with what was typed, except those with control characters.
func completeFrom(values func(context.Context) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		var offered []string
		for _, value := range values(cmd.Context()) {
			if strings.HasPrefix(value, typed) && printable.Line(value) == value {
				offered = append(offered, value)
			}
		}
		return offered, cobra.ShellCompDirectiveNoFileComp
	}
}
