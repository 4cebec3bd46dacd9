package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/app/report"
	"fleetdeck/reconcile"
)

type objectsJSON struct {
	Objects []listedObjectJSON  `json:"objects"`
	Errors  []reconcile.Problem `json:"errors"`
}

type listedObjectJSON struct {
	Cluster string `json:"cluster"`
	reconcile.Ref
	Columns map[string]string `json:"columns"`
}

type getCommand struct {
	*app
	allNamespaces bool
}

func newGetCommand(a *app) *cobra.Command {
	c := &getCommand{app: a}
	cmd := &cobra.Command{
		Use:   "get KIND [NAME]",
		Short: "List objects of any kind, as kubectl get does",
		Long: `List the objects of any kind on all clusters, in the columns that kubectl shows.

KIND is any name that kubectl takes, a category such as "all", or several with
commas. Unlike kubectl, get looks in all namespaces unless -n names one, and -l
selects clusters, not objects.

Exit status: 0 every cluster has answered; 2 one has not, or none has the kind
or the NAME.`,
		Example: `  # List the pods of one namespace on every cluster
  fleetdeck get pods -n shop

  # Find one Deployment on the production clusters
  fleetdeck get deploy/web -l env=prod

  # List several kinds as JSON
  fleetdeck get all,ingress -n shop -o json`,
		Args:              argumentCount(1, 2),
		ValidArgsFunction: objectCompleter{app: a, listsKinds: true}.complete,
		RunE:              c.run,
	}
	cmd.Flags().BoolVarP(&c.allNamespaces, "all-namespaces", "A", false, "look in all namespaces even with -n, as kubectl does")
	return cmd
}

func (c *getCommand) run(cmd *cobra.Command, args []string) error {
	wanted, err := parseListArgument(args)
	if err != nil {
		return err
	}
	return c.withSettledFleet(cmd.Context(), func(_ *fleet.Fleet, snapshot *fleet.Snapshot) error {
		return c.list(cmd.Context(), snapshot, wanted)
	})
}

// parseListArgument reads the arguments KIND, KIND NAME or KIND/NAME. The kind may be a list.
func parseListArgument(args []string) (objectArgument, error) {
	kinds, _, hasName := strings.Cut(strings.Join(args, "/"), "/")
	if slices.Contains(strings.Split(kinds, ","), "") {
		return objectArgument{}, fmt.Errorf("%q lacks a kind; write one such as pods, or several such as pods,svc", args[0])
	}
	if hasName {
		return parseObjectArgument(args)
	}
	return objectArgument{kind: kinds}, nil
}

func (c *getCommand) list(ctx context.Context, snapshot *fleet.Snapshot, wanted objectArgument) error {
	warnOfDiscoveryFailures(c.stderr, snapshot)
	kinds, err := inspect.ResolveKinds(snapshot.Members, wanted.kind)
	if err != nil {
		return c.print(snapshot, nil, nil, problemsWithKind(snapshot, err))
	}
	query := inspect.ListQuery{Kinds: kinds, Name: wanted.name, MembersAtOnce: c.flags.concurrency}
	if !c.allNamespaces {
		query.Namespace = c.flags.namespace
	}
	found := inspect.ListAll(ctx, snapshot.Members, query)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	problems := append(fleetProblems(snapshot), report.InspectedProblems(found.Problems)...)
	if len(found.Rows) == 0 {
		message := nothingFoundMessage(wanted, query, len(problems) > 0)
		if wanted.name != "" {
			problems = append(problems, reconcile.Problem{Message: message})
		} else if !c.flags.wantsJSON() {
			c.stderr.line(message)
		}
	}
	return c.print(snapshot, kinds, found.Rows, problems)
}

// nothingFoundMessage claims nothing of the members that were not read.
func nothingFoundMessage(wanted objectArgument, query inspect.ListQuery, isIncomplete bool) string {
	what := fmt.Sprintf("objects of the kind %q", wanted.kind)
	if wanted.name != "" {
		what = wanted.kind + "/" + wanted.name
	}
	hasNamespaces := slices.ContainsFunc(query.Kinds, func(kind inspect.ResolvedKind) bool { return kind.Namespaced })
	if query.Namespace != "" && hasNamespaces {
		what += " in namespace " + query.Namespace
	}
	if isIncomplete {
		return "no cluster that was read has " + what
	}
	return "no cluster has " + what
}

func (c *getCommand) print(
	snapshot *fleet.Snapshot, kinds []inspect.ResolvedKind, rows []inspect.MemberRow, problems []reconcile.Problem,
) error {
	problems = sortedByMember(problems)
	if c.flags.wantsJSON() {
		if err := printJSON(c.stdout, objectsJSON{Objects: objectsAsJSON(rows), Errors: problems}); err != nil {
			return err
		}
	} else {
		c.printTables(kinds, rows)
	}
	c.stderr.problems("error", report.ProblemsToPrint(report.Roster(snapshot.Members), problems))
	if len(problems) > 0 {
		return exitIncomplete
	}
	return nil
}

// printTables prints a table for each kind that has objects.
func (c *getCommand) printTables(kinds []inspect.ResolvedKind, rows []inspect.MemberRow) {
	rowsByKind := map[schema.GroupKind][]inspect.MemberRow{}
	for _, row := range rows {
		rowsByKind[row.GroupKind()] = append(rowsByKind[row.GroupKind()], row)
	}
	isFirst := true
	for _, kind := range kinds {
		ofKind := rowsByKind[kind.GroupKind()]
		if len(ofKind) == 0 {
			continue
		}
		if !isFirst {
			c.stdout.line("")
		}
		isFirst = false
		namePrefix := ""
		if len(kinds) > 1 {
			namePrefix = strings.ToLower(kind.GroupKind().String()) + "/"
		}
		c.stdout.table(objectsTable(ofKind, kind.Namespaced, namePrefix))
	}
}

// objectsTable lines up the rows of one kind by their headings. A dash stands for an empty cell.
func objectsTable(rows []inspect.MemberRow, isNamespaced bool, namePrefix string) [][]string {
	var headings []string
	for _, row := range rows {
		headings = inspect.MergeHeadings(headings, row.Headings)
	}
	nameColumn := slices.Index(headings, inspect.NameHeading)
	table := [][]string{append([]string{"CLUSTER", "NAMESPACE"}, headings...)}
	for _, row := range rows {
		cells := row.CellsUnder(headings)
		if nameColumn >= 0 {
			cells[nameColumn] = namePrefix + cells[nameColumn]
		}
		line := append([]string{row.Member, row.Namespace}, cells...)
		for i := range line {
			line[i] = cmp.Or(line[i], "-")
		}
		table = append(table, line)
	}
	if !isNamespaced {
		for i := range table {
			table[i] = slices.Delete(table[i], 1, 2)
		}
	}
	return table
}

func objectsAsJSON(rows []inspect.MemberRow) []listedObjectJSON {
	objects := []listedObjectJSON{}
	for _, row := range rows {
		ref := reconcile.Ref{APIVersion: row.GroupVersion().String(), Kind: row.Kind, Namespace: row.Namespace, Name: row.Name}
		columns := map[string]string{}
		for i, heading := range row.Headings {
			columns[heading] = row.Cells[i]
		}
		objects = append(objects, listedObjectJSON{Cluster: row.Member, Ref: ref, Columns: columns})
	}
	return objects
}
