package cli

import (
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Sets of shared flags that several commands list.
var (
	clusterFlags    = []string{"context", "selector", "kubeconfig", "hub", "config"}
	connectionFlags = []string{"as", "as-group", "timeout"}
	// fleetFlags matter to a command that works on the selected clusters in parallel.
	fleetFlags = slices.Concat(clusterFlags, connectionFlags, []string{"concurrency"})
	// sourceFlags say which manifests to read, and how.
	sourceFlags = []string{"filename", "kustomize", "bundle", "sops", "substitute"}
	// consentFlags unblock the changes of a plan. Only writing needs --allow-protected.
	consentFlags = []string{"allow-cascade", "allow-replace", "allow-empty", "adopt", "max-deletes"}
	planFlags    = slices.Concat(fleetFlags, sourceFlags, consentFlags,
		[]string{"namespace", "name", "create-namespace", "state-namespace", "thorough"})
)

// listing says how one command shows the shared flags in its help, its man page and its completions.
type listing struct {
	// flags are the ones that matter to the command. It accepts the others too.
	flags []string
	// usage replaces the help of the flags that mean something more exact for this command.
	usage map[string]string
}

const (
	usageObjectNamespace = "`namespace` of the object (default \"default\")"
	usageNamespaceFilter = "look only in this `namespace` (default all namespaces)"
	usageRevisionsPlace  = "`namespace` that holds the bundle's revisions, if the settings do not name it"
)

// listings has an entry for each command, by its name. A command without one lists no shared flag.
var listings = map[string]listing{
	"fleetdeck": {flags: with(planFlags, "allow-protected", "read-only")},
	"clusters":  {flags: slices.Concat(clusterFlags, connectionFlags, []string{"output"})},
	"workloads": {
		flags: with(fleetFlags, "namespace", "output"),
		usage: map[string]string{"namespace": usageNamespaceFilter},
	},
	"get": {
		flags: with(fleetFlags, "namespace", "output"),
		usage: map[string]string{"namespace": usageNamespaceFilter},
	},
	"compare": {
		flags: with(fleetFlags, "namespace", "output"),
		usage: map[string]string{"namespace": usageObjectNamespace},
	},
	"logs": {
		flags: slices.Concat(clusterFlags, connectionFlags, []string{"namespace", "output"}),
		usage: map[string]string{"namespace": usageObjectNamespace},
	},
	"kinds":        {flags: slices.Concat(fleetFlags, sourceFlags, []string{"output"})},
	"deprecations": {flags: slices.Concat(fleetFlags, sourceFlags, []string{"output"})},
	"render": {
		flags: slices.Concat(clusterFlags, sourceFlags, []string{"namespace", "output"}),
		usage: map[string]string{"output": "`format` of the results: text, which is YAML, or json"},
	},
	"plan": {
		flags: with(planFlags, "all", "output"),
		usage: map[string]string{"output": "`format` of the results: text, json or markdown"},
	},
	"apply": {flags: with(planFlags, "all", "allow-protected", "output")},
	"restart": {
		flags: with(fleetFlags, "all", "namespace", "allow-protected", "output"),
		usage: map[string]string{"namespace": usageObjectNamespace},
	},
	"scale": {
		flags: with(fleetFlags, "all", "namespace", "allow-protected", "allow-cascade", "output"),
		usage: map[string]string{
			"namespace":     usageObjectNamespace,
			"allow-cascade": "allow a scale-down that deletes a StatefulSet's volume claims",
		},
	},
	"bundles": {
		flags: with(fleetFlags, "namespace", "state-namespace", "output"),
		usage: map[string]string{
			"namespace":       "list only the Helm releases in this `namespace`",
			"state-namespace": "also look in this `namespace`, if you may not list ConfigMaps in all of them",
		},
	},
	"uninstall": {
		flags: with(fleetFlags, "all", "state-namespace", "allow-protected", "allow-cascade", "max-deletes", "output"),
		usage: map[string]string{"state-namespace": "`namespace` that holds the bundle's inventory, if there are several"},
	},
	"history": {
		flags: with(fleetFlags, "state-namespace", "output"),
		usage: map[string]string{"state-namespace": usageRevisionsPlace},
	},
	"undo": {
		flags: slices.Concat(fleetFlags, consentFlags, []string{"state-namespace", "allow-protected", "output"}),
		usage: map[string]string{"state-namespace": usageRevisionsPlace},
	},
	"keys":    {flags: []string{"output"}},
	"version": {flags: []string{"output"}},
}

func with(flags []string, more ...string) []string { return slices.Concat(flags, more) }

// listSharedFlags hides, in a command and all below it, the shared flags that do not matter to it.
// Cobra has one description of a flag for all that inherit it, so each command gets a copy, which sets the same variable.
func listSharedFlags(cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		listSharedFlags(child)
	}
	listed := listings[cmd.Name()]
	cmd.Root().PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		if cmd.HasParent() {
			flag = new(*flag)
			cmd.Flags().AddFlag(flag)
		}
		flag.Hidden = !slices.Contains(listed.flags, flag.Name)
		if usage, isReworded := listed.usage[flag.Name]; isReworded {
			flag.Usage = usage
		}
	})
}
