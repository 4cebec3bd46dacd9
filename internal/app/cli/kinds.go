package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/app/matrix"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/reconcile"
)

// maxUnmetMembers is how many members the message of an unmet --require names.
const maxUnmetMembers = 20

type kindsCommand struct {
	*app
	filter  kindFilter
	used    bool
	require []string
	schemas bool
	wide    bool
}

func newKindsCommand(a *app) *cobra.Command {
	c := &kindsCommand{app: a}
	cmd := &cobra.Command{
		Use:   "kinds [FILTER]",
		Short: "Show which API kinds and versions each cluster serves",
		Long: `Show which API kinds and versions each cluster serves, custom resources
included. FILTER is a part of a kind's name, or a short name such as hpa.

Exit status: 0 every cluster has answered; 1 a --require is not met; 2 a cluster
has not answered.`,
		Example: `  # Show only what differs between clusters
  fleetdeck kinds --differs

  # Find the clusters whose CRD has another schema
  fleetdeck kinds httproute --schemas

  # Check the kinds that your manifests use
  fleetdeck kinds --used -f ./manifests

  # Fail in CI unless every cluster serves these
  fleetdeck kinds --require apps/v1/StatefulSet --require v1/Pod`,
		Args: argumentCount(0, 1),
		RunE: c.run,
	}
	cmd.Flags().BoolVar(&c.filter.differs, "differs", false, "only the rows that differ between the clusters that answered")
	cmd.Flags().BoolVar(&c.filter.watchable, "watchable", false, "only the kinds that every cluster serves and can watch")
	cmd.Flags().BoolVar(&c.used, "used", false, "only the kinds that the manifests use")
	cmd.Flags().BoolVar(&c.schemas, "schemas", false, "also tell apart the clusters whose CRD has another schema")
	cmd.Flags().BoolVar(&c.wide, "wide", false, "print a column for each cluster, even if they do not fit")
	cmd.Flags().StringArrayVar(&c.require, "require", nil,
		"exit 1 unless every cluster serves this `group/version/Kind`, repeatable")
	return cmd
}

func (c *kindsCommand) run(cmd *cobra.Command, args []string) error {
	var required []schema.GroupVersionKind
	for _, name := range c.require {
		gvk, valid := parseKind(name)
		if !valid {
			return fmt.Errorf("--require %s: write group/version/Kind, such as apps/v1/StatefulSet or v1/Pod", name)
		}
		required = append(required, gvk)
	}
	if len(args) == 1 {
		c.filter.text = strings.ToLower(args[0])
	} else {
		c.filter.only = required
	}
	return c.withSettledFleet(cmd.Context(), func(_ *fleet.Fleet, snapshot *fleet.Snapshot) error {
		if resolved, err := inspect.ResolveKind(snapshot.Members, c.filter.text); err == nil {
			c.filter.named = resolved.GroupKind()
		}
		if c.used {
			used, err := c.usedKinds(cmd.Context(), snapshot)
			if err != nil {
				return err
			}
			c.filter.only = used
		}
		return c.print(cmd.Context(), snapshot, required)
	})
}

// usedKinds returns the kinds that the bundles would put on any member that is ready. The list is never nil.
func (c *kindsCommand) usedKinds(ctx context.Context, snapshot *fleet.Snapshot) ([]schema.GroupVersionKind, error) {
	spec, err := c.spec()
	if err != nil {
		return nil, err
	}
	ready := slices.DeleteFunc(slices.Clone(snapshot.Members), isNotReady)
	objects, _, err := reconcile.Render(ctx, spec.Bundles, ready)
	if err != nil {
		return nil, err
	}
	kinds := []schema.GroupVersionKind{}
	for _, object := range slices.Concat(objects...) {
		if gvk := object.GroupVersionKind(); !slices.Contains(kinds, gvk) {
			kinds = append(kinds, gvk)
		}
	}
	return kinds, nil
}

func (c *kindsCommand) print(ctx context.Context, snapshot *fleet.Snapshot, required []schema.GroupVersionKind) error {
	warnOfDiscoveryFailures(c.stderr, snapshot)
	var readings matrix.Readings
	if c.schemas {
		var reader matrix.SchemaReader
		readings = reader.ReadAll(ctx, snapshot.Members, c.flags.concurrency, c.filter.matchesKind)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	kinds := matrix.ListKinds(snapshot.Members, slices.Concat(required, c.filter.only), nil)
	answers := matrix.New(kinds, snapshot.Members, readings)
	rows := slices.DeleteFunc(slices.Clone(answers.Rows), func(row *matrix.Row) bool { return !c.filter.matches(row) })

	unmet, unknown := checkRequiredKinds(snapshot, required)
	problems := slices.Concat(fleetProblems(snapshot), unknown, schemaProblems(snapshot.Members, readings))
	if c.flags.wantsJSON() {
		result := kindsAsJSON(answers, rows, c.schemas)
		result.Errors = nonNil(problems)
		if err := printJSON(c.stdout, result); err != nil {
			return err
		}
	} else {
		printKinds(c.stdout, answers, rows, c.wide)
	}
	isNamed := func(row *matrix.Row) bool { return c.filter.matchesKind(row.GroupVersionKind) }
	if c.filter.text != "" && len(snapshot.Members) > 0 && !slices.ContainsFunc(answers.Rows, isNamed) {
		c.stderr.line(fmt.Sprintf("warning: no kind matches %q", c.filter.text))
	}
	c.stderr.problems("unmet", unmet)
	c.stderr.problems("error", report.ProblemsToPrint(answers.Roster(), problems))
	switch {
	case len(problems) > 0:
		return exitIncomplete
	case len(unmet) > 0:
		return exitNo
	}
	return nil
}

// kindFilter chooses the rows to print.
type kindFilter struct {
	// text is a part of the kind's name, in lower case.
	text string
	// named is the kind for which kubectl would take the text, as for "hpa". It is empty if there is none.
	named     schema.GroupKind
	differs   bool
	watchable bool
	// only lists the kinds to choose from. If it is nil, that is all of them.
	only []schema.GroupVersionKind
}

func (f kindFilter) matches(row *matrix.Row) bool {
	switch {
	case f.differs && !row.MayDiffer():
		return false
	case f.watchable && !row.Watchable:
		return false
	}
	return f.matchesKind(row.GroupVersionKind)
}

// matchesKind is the part of the filter that does not depend on the members' answers.
func (f kindFilter) matchesKind(gvk schema.GroupVersionKind) bool {
	isListed := f.only == nil || slices.Contains(f.only, gvk)
	return isListed && (gvk.GroupKind() == f.named || strings.Contains(strings.ToLower(discovery.Name(gvk)), f.text))
}

// parseKind reads "apps/v1/StatefulSet" or "v1/Pod".
func parseKind(name string) (gvk schema.GroupVersionKind, valid bool) {
	slash := strings.LastIndex(name, "/")
	if slash < 0 {
		return gvk, false
	}
	groupVersion, err := schema.ParseGroupVersion(name[:slash])
	if err != nil {
		return gvk, false
	}
	gvk = groupVersion.WithKind(name[slash+1:])
	// The core group has only v1, so "apps/Deployment" is a group without its version.
	lacksVersion := gvk.Version == "" || gvk.Group == "" && gvk.Version != "v1"
	return gvk, gvk.Kind != "" && !lacksVersion
}

// checkRequiredKinds returns a problem for each kind that some member does not serve,
// and one for each ready member on which that could not be found out.
func checkRequiredKinds(snapshot *fleet.Snapshot, required []schema.GroupVersionKind) (unmet, unknown []reconcile.Problem) {
	for _, gvk := range required {
		name := discovery.Name(gvk)
		var lacking []string
		for _, member := range snapshot.Members {
			switch support := member.Catalog.Support(gvk); {
			case support == discovery.Unknown && member.State == fleet.Ready:
				message := "whether it serves " + name + " is unknown"
				unknown = append(unknown, reconcile.Problem{Member: member.Name, Message: message})
			case support == discovery.Absent, support == discovery.OtherVersion:
				lacking = append(lacking, member.Name)
			}
		}
		if len(lacking) > 0 {
			message := name + " is not served by " + printable.FirstFew(lacking, maxUnmetMembers)
			unmet = append(unmet, reconcile.Problem{Message: message})
		}
	}
	return unmet, unknown
}

// schemaProblems says, for each member, why some of its schemas could not be read.
func schemaProblems(members []*fleet.Member, readings matrix.Readings) []reconcile.Problem {
	var problems []reconcile.Problem
	for _, member := range members {
		for _, cause := range readings[member.Name].Problems() {
			problems = append(problems, reconcile.Problem{Member: member.Name, Message: "schemas are unknown: " + cause})
		}
	}
	return problems
}
