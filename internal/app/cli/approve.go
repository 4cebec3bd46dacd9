package cli

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/report"
	"fleetdeck/reconcile"
)

// approvalFlags are those that the commands which write share.
type approvalFlags struct {
	yes         bool
	summary     bool
	wait        bool
	waitTimeout time.Duration
}

func (f *approvalFlags) declare(set *pflag.FlagSet) {
	set.BoolVarP(&f.yes, "yes", "y", false, "write without asking")
	set.BoolVar(&f.summary, "summary", false, summaryUsage)
	set.BoolVar(&f.wait, "wait", false, "wait until the changed objects are healthy, also on clusters that are in no wave")
	set.DurationVar(&f.waitTimeout, "wait-timeout", 5*time.Minute, "time limit for --wait, and for any dependencies and hooks")
}

// approver takes a plan from the operator's answer to the end of its run.
type approver struct {
	approvalFlags
	// consent is what the flags permit already.
	consent reconcile.Consent
	members *fleet.Fleet
	engine  *reconcile.Engine
	printer *runPrinter
	prompt  prompt
}

func newApprover(a *app, given approvalFlags, members *fleet.Fleet, engine *reconcile.Engine) *approver {
	decouple(a.stdout, a.stderr)
	return &approver{
		approvalFlags: given,
		consent:       a.flags.consent(),
		members:       members,
		engine:        engine,
		printer:       a.newRunPrinter(),
		prompt:        prompt{stderr: a.stderr, stdinIsUsed: a.flags.readsStdin()},
	}
}

// newApproval returns an approval that names no changes yet.
func (a *approver) newApproval() reconcile.Approval {
	approval := reconcile.Approval{Wait: a.wait, WaitTimeout: a.waitTimeout}
	if !a.printer.json {
		approval.OnResult = a.printer.printResult
	}
	return approval
}

func (a *approver) show(plan *reconcile.Plan) shownPlan {
	shown := newShownPlan(plan, a.members.Snapshot(), a.summary)
	a.printer.showPlan(shown)
	return shown
}

// converge plans and applies without asking, so a slow member need not hold up the others.
func (a *approver) converge(ctx context.Context, spec reconcile.Spec) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	run, err := a.engine.Converge(ctx, spec, a.newApproval(), func(plan *reconcile.Plan) {
		a.show(plan)
		if err := a.printer.checkShownInAdvance(ctx); err != nil {
			abort(err)
		}
	})
	if err != nil {
		return err
	}
	err = a.printer.follow(run)
	if cause := context.Cause(ctx); errors.Is(cause, errNotShown) {
		return cause
	}
	return err
}

// approve shows a plan, asks unless --yes was given or nothing can be written, and applies it.
func (a *approver) approve(ctx context.Context, plan *reconcile.Plan) error {
	shown := a.show(plan)
	if err := a.printer.checkShownInAdvance(ctx); err != nil {
		return err
	}
	approval := a.newApproval()
	approval.Plan = plan
	approval.Changes = plan.Changes
	writable := writableChanges(plan)
	isAllBlocked := len(writable) == 0 && shown.hasBlocked()
	if isAllBlocked && !a.yes && !a.printer.json { // JSON lists each change as a skipped result, which takes a run
		a.printer.stderr.problems("error", shown.errors())
		a.printer.stderr.line("Nothing was written, since every change is blocked.")
		return exitIncomplete
	}
	if !a.yes && len(writable) > 0 {
		a.printer.stderr.problems("error", shown.errors())
		if err := a.printer.checkShownForAnswer(ctx); err != nil {
			return err
		}
		missing := plan.ConsentFor(writable) &^ a.consent
		approval.Allow = missing & reconcile.AllowProtected
		question, agreeing := questionFor(approval.Allow != 0, len(plan.Sweeps(writable)) > 0)
		answer, err := a.prompt.ask(ctx, question)
		if err != nil {
			return err
		}
		if !slices.Contains(agreeing, strings.ToLower(answer)) {
			return a.printer.printDeclined()
		}
	}
	run, err := a.engine.Apply(ctx, approval)
	if err != nil {
		return err
	}
	return a.printer.follow(run)
}

// questionFor returns what to ask before a plan is written, and the answers that agree.
func questionFor(protected, sweeping bool) (question string, agreeing []string) {
	const sweep = "This deletes all or most of what a bundle holds"
	const typeDelete = ". Type " + report.DeleteWord + " to confirm: "
	switch {
	case sweeping && protected:
		return sweep + ", and writes to protected clusters" + typeDelete, []string{report.DeleteWord}
	case sweeping:
		return sweep + typeDelete, []string{report.DeleteWord}
	case protected:
		return "This writes to protected clusters. Type " + report.ProtectedWord + " to confirm: ", []string{report.ProtectedWord}
	}
	return "Write these changes? [y/N] ", []string{"y", "yes"}
}
