package cli

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"fleetdeck/internal/app/report"
	"fleetdeck/reconcile"
)

// applying holds the flags that apply and undo share.
type applying struct {
	*app
	yes, wait   bool
	waitTimeout time.Duration
}

func (a *applying) declare(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&a.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&a.wait, "wait", false, "wait until what was changed is healthy, on clusters in no wave too")
	cmd.Flags().DurationVar(&a.waitTimeout, "wait-timeout", 5*time.Minute, "how long --wait waits")
}

func (a *app) applyCommand() *cobra.Command {
	job := &applying{app: a}
	cmd := &cobra.Command{
		Use: "apply", Short: "Plan, show the plan, ask, and write it", Args: arguments(0, 0),
		Example: "  fleetdeck apply -f ./manifests\n  fleetdeck apply -f ./manifests --context 'staging-*' --yes",
		RunE:    func(cmd *cobra.Command, _ []string) error { return job.apply(cmd.Context()) },
	}
	job.declare(cmd)
	cmd.Flags().StringVar(&a.planFile, "plan", "", "apply the saved plan in this `file`, and nothing else")
	return cmd
}

func (a *applying) apply(ctx context.Context) error {
	if a.readOnly {
		return errors.New("apply cannot work with --read-only; `fleetdeck plan` shows the changes")
	}
	if a.planFile != "" {
		return a.applySaved(ctx, a.planFile)
	}
	spec, err := a.spec()
	if err != nil {
		return err
	}
	if a.yes && !a.namesMembers() && slices.ContainsFunc(spec.Bundles, func(b reconcile.Bundle) bool { return b.Target.IsZero() }) {
		return errors.New("apply --yes does not guess which clusters you mean; add --context GLOB, -l SELECTOR or --all, or give each bundle a match or selector")
	}
	members, err := a.openFleet(ctx, false)
	if err != nil {
		return err
	}
	defer members.Close()
	engine := a.engine(members)
	if a.yes {
		run, err := engine.Converge(ctx, spec, a.approval(), a.show)
		return a.follow(run, err)
	}
	plan, err := engine.Plan(ctx, spec)
	if err != nil {
		return err
	}
	return a.approve(ctx, engine, plan)
}

func (a *applying) approval() reconcile.Approval {
	approval := reconcile.Approval{Wait: a.wait, WaitTimeout: a.waitTimeout}
	if !a.json() {
		approval.OnResult = func(result reconcile.Result) { a.above(func() { a.out.line(result.String()) }) }
	}
	return approval
}

// show prints a plan where it does not get in the way of JSON.
func (a *applying) show(plan *reconcile.Plan) {
	a.above(func() {
		if a.json() {
			printPlan(a.err, plan)
		} else {
			printPlan(a.out, plan)
		}
		a.err.problems("warning", plan.Notices)
	})
}

// approve shows a plan, asks unless told not to, and applies it.
func (a *applying) approve(ctx context.Context, engine *reconcile.Engine, plan *reconcile.Plan) error {
	a.show(plan)
	approval := a.approval()
	approval.Plan, approval.Changes = plan, plan.Changes
	if writable := slices.DeleteFunc(slices.Clone(plan.Changes), isBlocked); !a.yes && len(writable) > 0 {
		a.err.problems("error", plan.Errors)
		question, agreeing := "Write these changes? [y/N] ", []string{"y", "yes"}
		if len(report.Protected(plan, writable)) > 0 && a.consent()&reconcile.AllowProtected == 0 {
			question, agreeing = "This writes to protected clusters. Type "+report.ProtectedWord+" to confirm: ", []string{report.ProtectedWord}
			approval.Allow = reconcile.AllowProtected
		}
		answer, err := a.ask(ctx, question)
		if err != nil {
			return err
		}
		if !slices.Contains(agreeing, strings.ToLower(answer)) {
			return a.declined()
		}
	}
	return a.follow(engine.Apply(ctx, approval))
}

func (a *applying) declined() error {
	if a.err.line("Nothing was written."); a.json() {
		if err := a.printOutcome(&reconcile.Progress{Finished: true}); err != nil {
			return err
		}
	}
	return exitNo
}
