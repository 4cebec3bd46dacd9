package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/printable"
	"fleetdeck/reconcile"
)

type kindJSON struct {
	APIVersion string                       `json:"apiVersion"`
	Kind       string                       `json:"kind"`
	Namespaced bool                         `json:"namespaced"`
	Everywhere bool                         `json:"everywhere"`
	Watchable  bool                         `json:"watchable"`
	Clusters   map[string]discovery.Support `json:"clusters"`
}

// kindsQuery chooses rows of the matrix.
type kindsQuery struct {
	filter             string
	differs, watchable bool
	required           []schema.GroupVersionKind
	// only, unless it is nil, are all the rows that there are.
	only []schema.GroupVersionKind
}

func (a *app) kindsCommand() *cobra.Command {
	var query kindsQuery
	var required []string
	var used bool
	cmd := &cobra.Command{
		Use: "kinds [FILTER]", Short: "Print which kinds each cluster serves", Args: arguments(0, 1),
		Example: "  fleetdeck kinds --differs\n  fleetdeck kinds --require apps/v1/StatefulSet --require v1/Pod",
		RunE: func(cmd *cobra.Command, args []string) error {
			query.filter = strings.ToLower(strings.Join(args, ""))
			for _, name := range required {
				cut := strings.LastIndex(name, "/")
				version, err := schema.ParseGroupVersion(name[:max(cut, 0)])
				if err != nil || version.Version == "" || cut == len(name)-1 || version.Group == "" && version.Version != "v1" {
					return fmt.Errorf("--require %s: write group/version/Kind, such as apps/v1/StatefulSet or v1/Pod", name)
				}
				query.required = append(query.required, version.WithKind(name[cut+1:]))
			}
			if len(args) == 0 {
				query.only = query.required
			}
			return a.withSettledFleet(cmd.Context(), func(snapshot *fleet.Snapshot) error {
				var err error
				if used {
					if query.only, err = a.usedKinds(cmd.Context(), snapshot); err != nil {
						return err
					}
				}
				return a.printKinds(snapshot, query)
			})
		},
	}
	cmd.Flags().BoolVar(&query.differs, "differs", false, "only the rows that differ between the clusters that answered")
	cmd.Flags().BoolVar(&query.watchable, "watchable", false, "only the kinds that every cluster serves and can watch")
	cmd.Flags().BoolVar(&used, "used", false, "only the kinds that the bundles use")
	cmd.Flags().StringArrayVar(&required, "require", nil, "exit 1 unless every cluster serves this `group/version/Kind`, repeatable")
	return cmd
}

func (q kindsQuery) lists(row discovery.Row) bool {
	return strings.Contains(strings.ToLower(discovery.Name(row.GroupVersionKind)), q.filter) &&
		(row.Differs || !q.differs) && (row.Watchable || !q.watchable) && (q.only == nil || slices.Contains(q.only, row.GroupVersionKind))
}

func (a *app) printKinds(snapshot *fleet.Snapshot, query kindsQuery) error {
	var kinds []kindJSON
	rows := [][]string{{"APIVERSION", "KIND"}}
	for _, member := range snapshot.Members {
		if rows[0] = append(rows[0], member.Name); member.Hub {
			rows[0][len(rows[0])-1] += " (hub)"
		}
	}
	a.warnOfUnknownGroups(snapshot)
	for _, row := range snapshot.Catalogs().Matrix(slices.Concat(query.required, query.only)...) {
		if !query.lists(row) {
			continue
		}
		kind := kindJSON{row.GroupVersion().String(), row.Kind, row.Namespaced, row.Everywhere, row.Watchable, map[string]discovery.Support{}}
		cells := []string{kind.APIVersion, kind.Kind}
		for _, member := range snapshot.Members {
			support := member.Catalog.Support(row.GroupVersionKind)
			kind.Clusters[member.Name], cells = support, append(cells, string(support))
		}
		kinds, rows = append(kinds, kind), append(rows, cells)
	}
	unmet, unknown := requirements(snapshot, query.required)
	problems := slices.Concat(unanswered(snapshot), unknown)
	if !a.json() {
		a.out.table(rows)
	} else if err := printJSON(a.out, struct {
		Kinds  []kindJSON          `json:"kinds"`
		Errors []reconcile.Problem `json:"errors"`
	}{list(kinds), list(problems)}); err != nil {
		return err
	}
	a.err.problems("unmet", unmet)
	a.err.problems("error", problems)
	return verdict(len(problems) > 0, len(unmet) > 0)
}

func requirements(snapshot *fleet.Snapshot, required []schema.GroupVersionKind) (unmet, unknown []reconcile.Problem) {
	for _, gvk := range required {
		var lacking []string
		for _, member := range snapshot.Members {
			switch support := member.Catalog.Support(gvk); {
			case support == discovery.Unknown && member.State == fleet.Ready:
				unknown = append(unknown, reconcile.Problem{Member: member.Name, Message: "whether it serves " + discovery.Name(gvk) + " is unknown"})
			case support == discovery.Absent, support == discovery.OtherVersion:
				lacking = append(lacking, member.Name)
			}
		}
		if len(lacking) > 0 {
			unmet = append(unmet, reconcile.Problem{Message: discovery.Name(gvk) + " is not served by " + printable.Some(lacking, 20)})
		}
	}
	return unmet, unknown
}

// verdict ranks an incomplete answer above a no.
func verdict(incomplete, no bool) error {
	switch {
	case incomplete:
		return exitIncomplete
	case no:
		return exitNo
	}
	return nil
}
