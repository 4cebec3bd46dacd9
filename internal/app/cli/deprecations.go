package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"fleetdeck/internal/app/report"
	"fleetdeck/internal/app/upgrade"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/base/roster"
	"fleetdeck/reconcile"
)

type deprecationsJSON struct {
	To       string              `json:"to"`
	Findings []deprecationJSON   `json:"findings"`
	Blocked  []string            `json:"blocked"`
	Unknown  []string            `json:"unknown"`
	Ready    []string            `json:"ready"`
	Warnings []reconcile.Problem `json:"warnings"`
	Errors   []reconcile.Problem `json:"errors"`
}

type deprecationJSON struct {
	Cluster string `json:"cluster"`
	reconcile.Ref
	RemovedIn        string           `json:"removedIn"`
	Replacement      string           `json:"replacement"`
	Evidence         upgrade.Evidence `json:"evidence"`
	By               string           `json:"by"`
	ReleaseNamespace string           `json:"releaseNamespace,omitempty"`
}

type deprecationsCommand struct {
	*app
	to string
}

func newDeprecationsCommand(a *app) *cobra.Command {
	c := &deprecationsCommand{app: a}
	cmd := &cobra.Command{
		Use:   "deprecations --to VERSION",
		Short: "Find what uses an API that a Kubernetes upgrade removes",
		Long: `Find what on each cluster uses an API that is removed in a given version of
Kubernetes, and so blocks the upgrade. It reads your manifests, Helm's release
records, the managedFields of live objects and, as a hint, the API server's
metrics.

Exit status: 0 nothing blocks the upgrade; 1 something does; 2 some of the
evidence could not be read.`,
		Example: `  # Check every cluster before an upgrade
  fleetdeck deprecations --to 1.32

  # Check production, and a folder of manifests too
  fleetdeck deprecations --to 1.32 -l env=prod -f ./manifests`,
		Args: argumentCount(0, 0),
		RunE: c.run,
	}
	cmd.Flags().StringVar(&c.to, "to", "", "the `version` of Kubernetes to upgrade to, such as 1.32")
	return cmd
}

func (c *deprecationsCommand) run(cmd *cobra.Command, _ []string) error {
	if c.to == "" {
		return errors.New("deprecations needs the version to upgrade to, as in --to 1.32")
	}
	target, err := upgrade.ParseTarget(c.to)
	if err != nil {
		return fmt.Errorf("--to: %w", err)
	}
	spec, err := c.spec()
	if err != nil && !errors.Is(err, errNoManifests) {
		return err
	}
	members, err := c.connect(cmd.Context())
	if err != nil {
		return err
	}
	defer members.Close()
	ctx, stop := context.WithCancel(cmd.Context())
	bundles, release := reconcile.NewPreviewer(ctx, spec.Bundles)
	defer release()
	defer stop()
	scan := upgrade.Start(ctx, members, upgrade.Options{Bundles: bundles, UpTo: target, AtOnce: c.flags.concurrency})
	survey, err := scan.Wait(ctx)
	if err != nil {
		return err
	}
	if err := requireMembers(members.Snapshot()); err != nil { // a hub may have listed none
		return err
	}
	return c.print(survey, survey.Assess(target), report.Roster(members.Snapshot().Members))
}

func (c *deprecationsCommand) print(survey *upgrade.Survey, assessment *upgrade.Assessment, names *roster.Roster) error {
	warnings, failures := deprecationProblems(survey, assessment)
	if c.flags.wantsJSON() {
		if err := printJSON(c.stdout, deprecationsAsJSON(assessment, warnings, failures)); err != nil {
			return err
		}
	} else {
		c.printFindings(survey, assessment, names)
		c.printVerdict(survey, assessment, names)
	}
	c.stderr.problems("warning", report.ProblemsToPrint(names, warnings))
	c.stderr.problems("error", report.ProblemsToPrint(names, failures))
	switch {
	case len(failures) > 0:
		return exitIncomplete
	case len(assessment.Blocked) > 0:
		return exitNo
	}
	return nil
}

func (c *deprecationsCommand) printFindings(survey *upgrade.Survey, assessment *upgrade.Assessment, names *roster.Roster) {
	if len(assessment.Findings) == 0 {
		return
	}
	rows := [][]string{{"OBJECT", "API VERSION", "REMOVED IN", "USE INSTEAD", "USED BY", "ON", "CLUSTERS"}}
	for _, finding := range assessment.Findings {
		instead := cmp.Or(finding.Replacement(assessment.Target), "none")
		if lacking := survey.LackingReplacement(finding, assessment.Target); len(lacking) == len(finding.Members) {
			instead += " (not served yet)"
		} else if len(lacking) > 0 {
			instead += " (not served yet by " + names.DescribeExactly(lacking) + ")"
		}
		rows = append(rows, []string{
			finding.Object(),
			finding.APIVersion(),
			finding.RemovedIn.String(),
			instead,
			finding.User(),
			fmt.Sprintf("%d/%d", len(finding.Members), assessment.MemberCount()),
			names.DescribeExactly(finding.Members),
		})
	}
	c.stdout.table(rows)
	c.stdout.line("")
}

func (c *deprecationsCommand) printVerdict(survey *upgrade.Survey, assessment *upgrade.Assessment, names *roster.Roster) {
	count := printable.Count(assessment.MemberCount(), "cluster")
	c.stdout.line(fmt.Sprintf("Upgrade to %s: %d of %s ready.", assessment.Target, len(assessment.Ready), count))
	if len(assessment.Blocked) > 0 {
		c.stdout.line(fmt.Sprintf("%d blocked: %s", len(assessment.Blocked), names.DescribeExactly(assessment.Blocked)))
	}
	if len(assessment.Unknown) > 0 {
		c.stdout.line(fmt.Sprintf("%d not fully read: %s", len(assessment.Unknown), names.DescribeExactly(assessment.Unknown)))
	}
	if !survey.HasBundles {
		c.stdout.line("No manifests were given, so only the clusters were read.")
	}
}

// deprecationProblems gives each gap once for each of its members, sorted by member.
func deprecationProblems(survey *upgrade.Survey, assessment *upgrade.Assessment) (warnings, failures []reconcile.Problem) {
	for _, notice := range assessment.Notices {
		warnings = append(warnings, reconcile.Problem{Message: notice})
	}
	for _, message := range survey.SourceProblems {
		failures = append(failures, reconcile.Problem{Message: message})
	}
	for _, gap := range assessment.Gaps {
		for _, name := range gap.Members {
			problem := reconcile.Problem{Member: name, Message: gap.String()}
			if gap.IsHint {
				warnings = append(warnings, problem)
			} else {
				failures = append(failures, problem)
			}
		}
	}
	return sortedByMember(warnings), sortedByMember(failures)
}

// deprecationsAsJSON has an item for each finding on each member, sorted by member.
func deprecationsAsJSON(assessment *upgrade.Assessment, warnings, failures []reconcile.Problem) deprecationsJSON {
	findings := []deprecationJSON{}
	for _, finding := range assessment.Findings {
		item := deprecationJSON{
			Ref: reconcile.Ref{
				APIVersion: finding.APIVersion(), Kind: finding.API.Kind, Namespace: finding.Namespace, Name: finding.Name,
			},
			RemovedIn:        finding.RemovedIn.String(),
			Replacement:      finding.Replacement(assessment.Target),
			Evidence:         finding.Evidence,
			By:               finding.By,
			ReleaseNamespace: finding.ReleaseNamespace,
		}
		for _, member := range finding.Members {
			item.Cluster = member
			findings = append(findings, item)
		}
	}
	slices.SortStableFunc(findings, func(a, b deprecationJSON) int { return strings.Compare(a.Cluster, b.Cluster) })
	return deprecationsJSON{
		To:       assessment.Target.String(),
		Findings: findings,
		Blocked:  nonNil(assessment.Blocked),
		Unknown:  nonNil(assessment.Unknown),
		Ready:    nonNil(assessment.Ready),
		Warnings: warnings,
		Errors:   failures,
	}
}
