package cli

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"fleetdeck/internal/app/releases"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/reconcile"
)

type bundlesJSON struct {
	Bundles  []reconcile.InstalledBundle `json:"bundles"`
	Errors   []reconcile.Problem         `json:"errors"`
	Releases []releaseJSON               `json:"releases"`
	Warnings []reconcile.Problem         `json:"warnings"`
}

type bundlesCommand struct{ *app }

func newBundlesCommand(a *app) *cobra.Command {
	c := &bundlesCommand{app: a}
	return &cobra.Command{
		Use:   "bundles [BUNDLE]",
		Short: "List the bundles and Helm releases on the clusters",
		Long: `List the bundles and the Helm releases that are installed on the clusters. A
bundle is a named set of manifests that fleetdeck has applied. With BUNDLE, it
prints a row for each cluster that holds that one. It needs no manifests.

Exit status: 0 every cluster has answered; 2 one has not.`,
		Example: `  # List all that is installed
  fleetdeck bundles

  # See which production clusters hold one bundle
  fleetdeck bundles shop -l env=prod`,
		Args:              argumentCount(0, 1),
		ValidArgsFunction: completeBundleArgument(a),
		RunE:              c.run,
	}
}

func (c *bundlesCommand) run(cmd *cobra.Command, args []string) error {
	members, err := c.connect(cmd.Context())
	if err != nil {
		return err
	}
	defer members.Close()
	spec := c.specs.buildFromSettings(c.settings)
	installed, err := c.newEngine(members).Installed(cmd.Context(), spec)
	if err != nil {
		return err
	}
	names := slices.Concat(args, c.flags.bundles)
	all := members.Snapshot().Members
	survey := releases.Read(cmd.Context(), all, releases.Query{
		Namespace: c.flags.namespace,
		Fallbacks: namespacesOf(spec),
		Bundles:   installed.Bundles,
		KeptBy:    names,
		AtOnce:    c.flags.concurrency,
	})
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	bundles := slices.DeleteFunc(installed.Bundles, func(bundle reconcile.InstalledBundle) bool {
		return len(names) > 0 && !slices.Contains(names, bundle.Name)
	})
	notices := sortedByMember(installed.Notices, survey.Notices)
	failures := sortedByMember(installed.Errors, survey.Errors)
	everyone := report.Roster(all)
	switch {
	case c.flags.wantsJSON():
		result := bundlesJSON{Bundles: nonNil(bundles), Errors: failures, Releases: releasesJSON(survey), Warnings: notices}
		if err := printJSON(c.stdout, result); err != nil {
			return err
		}
	case len(args) > 0:
		c.stdout.table(tableByCluster(bundles))
		printReleases(c.stdout, survey, everyone)
	default:
		c.stdout.table(tableByBundle(bundles, len(all), everyone.Describe))
		printReleases(c.stdout, survey, everyone)
	}
	c.stderr.problems("warning", report.ProblemsToPrint(everyone, notices))
	c.stderr.problems("error", report.ProblemsToPrint(everyone, failures))
	if len(failures) > 0 {
		return exitIncomplete
	}
	return nil
}

// namespacesOf returns the namespaces of the bundles of a spec, except those that have variables.
func namespacesOf(spec reconcile.Spec) []string {
	var namespaces []string
	for _, bundle := range slices.Concat(spec.Bundles, spec.Others) {
		if bundle.Namespace != "" && !strings.Contains(bundle.Namespace, "${") {
			namespaces = distinct.Append(namespaces, bundle.Namespace)
		}
	}
	return namespaces
}

func tableByCluster(bundles []reconcile.InstalledBundle) [][]string {
	rows := [][]string{{"CLUSTER", "BUNDLE", "STATE NAMESPACE", "IN SETTINGS", "OBJECTS", "LAST RUN"}}
	for _, bundle := range bundles {
		rows = append(rows, []string{
			bundle.Member, bundle.Name, bundle.StateNamespace, inSettingsCell(bundle), strconv.Itoa(bundle.Objects), bundle.Run,
		})
	}
	return rows
}

// tableByBundle has one row for each bundle and state namespace, however many clusters hold it.
func tableByBundle(bundles []reconcile.InstalledBundle, clusters int, describe report.Describer) [][]string {
	type identity struct{ name, namespace string }
	groups := map[identity][]reconcile.InstalledBundle{}
	for _, bundle := range bundles {
		id := identity{name: bundle.Name, namespace: bundle.StateNamespace}
		groups[id] = append(groups[id], bundle)
	}
	ids := slices.SortedFunc(maps.Keys(groups), func(a, b identity) int {
		return cmp.Or(strings.Compare(a.name, b.name), strings.Compare(a.namespace, b.namespace))
	})
	rows := [][]string{{"BUNDLE", "STATE NAMESPACE", "IN SETTINGS", "OBJECTS", "LAST RUN", "ON", "CLUSTERS"}}
	for _, id := range ids {
		rows = append(rows, bundleRow(groups[id], clusters, describe))
	}
	return rows
}

// bundleRow sums up one bundle on the clusters that hold it. The names of runs sort by time.
func bundleRow(group []reconcile.InstalledBundle, clusters int, describe report.Describer) []string {
	var names, runs []string
	var counts []int
	for _, bundle := range group {
		names = append(names, bundle.Member)
		runs = distinct.Append(runs, bundle.Run)
		counts = append(counts, bundle.Objects)
	}
	objects := strconv.Itoa(slices.Min(counts))
	if most := slices.Max(counts); most > slices.Min(counts) {
		objects += "-" + strconv.Itoa(most)
	}
	lastRun := slices.Max(runs)
	if len(runs) > 1 {
		lastRun += " and " + strconv.Itoa(len(runs)-1) + " older"
	}
	first := group[0]
	share := strconv.Itoa(len(group)) + "/" + strconv.Itoa(clusters)
	return []string{first.Name, first.StateNamespace, inSettingsCell(first), objects, lastRun, share, describe(names)}
}

func inSettingsCell(bundle reconcile.InstalledBundle) string {
	if bundle.InSettings {
		return "yes"
	}
	return "no"
}
