package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/printable"
	"fleetdeck/ui"
)

// offerCompletions contacts no cluster, and offers nothing where something cannot be read.
func (a *app) offerCompletions(root *cobra.Command) {
	for flag, names := range map[string]func(context.Context) []string{
		"context": a.contextNames, "hub": a.contextNames, "bundle": a.bundleNames,
		"output": func(context.Context) []string { return []string{"text", "json", "markdown"} },
		"theme":  func(context.Context) []string { return ui.Themes() },
	} {
		_ = root.RegisterFlagCompletionFunc(flag, completing(names)) // it fails only for a flag that is not declared
	}
}

func completing(names func(context.Context) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return slices.DeleteFunc(names(cmd.Context()), func(name string) bool {
			return !strings.HasPrefix(name, typed) || printable.Line(name) != name
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

func (a *app) contextNames(ctx context.Context) (names []string) {
	members, err := fleet.Open(ctx, fleet.Options{Kubeconfigs: a.kubeconfigs, ListOnly: true})
	if err != nil {
		return nil
	}
	defer members.Close()
	for _, member := range members.Snapshot().Members {
		names = append(names, member.Name)
	}
	return names
}

func (a *app) bundleNames(context.Context) (names []string) {
	settings, _ := a.loadSettings()
	for _, bundle := range settings.Bundles {
		names = append(names, bundle.Name)
	}
	return names
}

func runNames(context.Context) (names []string) {
	runs, _ := journal().List()
	for _, run := range slices.Backward(runs) {
		names = append(names, run.ID)
	}
	return names
}
