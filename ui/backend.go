package ui

import (
	"context"
	"fmt"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/app/review"
	"fleetdeck/internal/base/printable"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/changes"
	"fleetdeck/ui/internal/pods"
	"fleetdeck/ui/internal/rollout"
	"fleetdeck/ui/internal/screen"
)

// backend connects the dashboard to the fleet and the engine. It pulls their snapshots into the State, and starts runs.
type backend struct {
	// ctx ends when the dashboard does.
	ctx     context.Context
	options Options
	// restart is the latest run that has restarted a workload. Such a run has no undo.
	restart *reconcile.Run
}

// initialCommands returns the commands that fill the State with the fleet and the plan, and keep it current.
func (b *backend) initialCommands() []tea.Cmd {
	commands := []tea.Cmd{screen.Pull(b.ctx, b.options.Fleet.Next, storeFleet)}
	if b.options.Plan != nil {
		commands = append(commands, b.pullPlans())
	}
	if b.options.Saved != nil {
		commands = append(commands, b.loadSavedPlan())
	}
	return commands
}

func storeFleet(s *screen.State, snapshot *fleet.Snapshot) (revision uint64) {
	s.Fleet = snapshot
	return snapshot.Revision
}

// pullPlans returns a command that follows the live plan. Each is grouped in the background, with the work of the one before.
func (b *backend) pullPlans() tea.Cmd {
	var latest *review.Review
	next := func(ctx context.Context, after uint64) (*review.Review, error) {
		plan, err := b.options.Plan.Next(ctx, after)
		if err != nil {
			return nil, err
		}
		latest = review.New(plan, b.options.Fleet.Snapshot(), latest).Prepare()
		return latest, nil
	}
	return screen.Pull(b.ctx, next, func(s *screen.State, grouped *review.Review) (revision uint64) {
		s.SetPlan(grouped)
		return grouped.Plan.Revision
	})
}

// loadPlan returns a command that makes and groups a plan in the background. After an error, the plan holds only that.
func (b *backend) loadPlan(makePlan func() (*reconcile.Plan, error), show func(*screen.State, *review.Review)) tea.Cmd {
	read := func() (*review.Review, error) {
		return review.New(planOrError(makePlan()), b.options.Fleet.Snapshot(), nil).Prepare(), nil
	}
	return screen.Load(b.ctx, read, func(s *screen.State, grouped *review.Review, _ error) screen.Effect {
		show(s, grouped)
		return screen.Effect{}
	})
}

// loadSavedPlan returns a command that checks the saved plan against the fleet, and makes it the plan of the State.
func (b *backend) loadSavedPlan() tea.Cmd {
	read := func() (*reconcile.Plan, error) { return b.options.Engine.Resume(b.ctx, b.options.Saved) }
	return b.loadPlan(read, func(s *screen.State, grouped *review.Review) {
		s.SetPlan(grouped)
		s.Version++
	})
}

// refresh is a command that has files and clusters read again.
func (b *backend) refresh() tea.Msg {
	b.options.Fleet.Refresh()
	switch {
	case b.options.Plan != nil:
		b.options.Plan.Refresh()
	case b.options.Saved != nil:
		load := b.loadSavedPlan()
		return load()
	}
	return nil
}

// startRun starts the run of an approval from the Changes view.
func (b *backend) startRun(s *screen.State, approval reconcile.Approval) screen.Effect {
	if b.options.Plan == nil {
		return b.startReviewedRun(s, approval)
	}
	return b.start(s, approval, b.options.Plan.Apply)
}

// startReviewedRun starts the run of a saved plan, an undo, a restart or a scale. The settings say which members
// are protected, so it refuses while they cannot be read.
func (b *backend) startReviewedRun(s *screen.State, approval reconcile.Approval) screen.Effect {
	if s.Plan.Suspended != "" {
		return screen.Effect{Message: "Nothing was written: approvals are suspended: " + s.Plan.Suspended}
	}
	return b.start(s, approval, b.options.Engine.Apply)
}

// applyFunc is the Apply method of the engine or of a live plan.
type applyFunc func(context.Context, reconcile.Approval) (*reconcile.Run, error)

func (b *backend) start(s *screen.State, approval reconcile.Approval, apply applyFunc) screen.Effect {
	if s.Running() { // it may have started while the summary was open
		return screen.Effect{Message: "Nothing was written: another run is under way."}
	}
	approval.Attended = true
	run, err := apply(b.ctx, approval)
	if err != nil {
		return screen.Effect{Message: "Nothing was written: " + err.Error()}
	}
	return b.followRun(s, run)
}

// followRun makes a run the latest one, opens its screen, and pulls its progress until it has finished.
func (b *backend) followRun(s *screen.State, run *reconcile.Run) screen.Effect {
	s.Run = run
	s.Progress = run.Progress()
	storeProgress := func(s *screen.State, progress *reconcile.Progress) uint64 {
		if s.Run == run {
			s.Progress = progress
		}
		if progress.Finished {
			return screen.StopPulling
		}
		return progress.Revision
	}
	return screen.Effect{Open: b.newRunScreen(), Cmd: screen.Pull(b.ctx, run.Next, storeProgress)}
}

func (b *backend) newRunScreen() screen.Screen {
	return &rollout.View{Undo: b.openUndo, CanUndo: b.canUndoLatest, Pods: b.forPods()}
}

func (b *backend) canUndoLatest(s *screen.State) bool { return b.restart == nil || s.Run != b.restart }

// forPods returns what the screens of a workload need.
func (b *backend) forPods() pods.Backend {
	return pods.Backend{Fleet: b.options.Fleet, Registry: b.options.Registry, Restart: b.openRestart, Scale: b.askScale}
}

// openUndo opens the reverse of a run as a plan to approve.
// If that run is the latest, it is aborted, and the plan is made once it has stopped.
func (b *backend) openUndo(s *screen.State, runID string) screen.Effect {
	var aborted *reconcile.Run
	if s.Run != nil && s.Progress.Run == runID {
		if !b.canUndoLatest(s) {
			return screen.Effect{Message: "A restart has nothing to undo."}
		}
		aborted = s.Run
		aborted.Abort()
	}
	planUndo := func() (*reconcile.Plan, error) {
		if aborted != nil {
			aborted.Wait()
		}
		return b.options.Engine.Undo(b.ctx, runID, b.options.StateNamespaces)
	}
	view := changes.NewReview("Undo of run "+runID, b.startReviewedRun)
	show := func(_ *screen.State, grouped *review.Review) { view.Show(grouped) }
	return screen.Effect{Open: view, Cmd: b.loadPlan(planUndo, show)}
}

// openRestart opens the restart of a workload on some members as a plan to approve.
func (b *backend) openRestart(_ *screen.State, workload inspect.Ref, members []string) screen.Effect {
	start := func(s *screen.State, approval reconcile.Approval) screen.Effect {
		earlier := s.Run
		effect := b.startReviewedRun(s, approval)
		if s.Run != earlier {
			b.restart = s.Run
		}
		return effect
	}
	return b.openWorkloadReview("Restart of "+workload.String(), start, func(spec reconcile.Spec) (*reconcile.Plan, error) {
		return b.options.Engine.Restart(b.ctx, spec, workloadOn(workload, members))
	})
}

// askScale asks for a number of replicas, and opens that scale of a workload on some members as a plan to approve.
func (b *backend) askScale(_ *screen.State, workload inspect.Ref, members []string) screen.Effect {
	open := func(_ *screen.State, text string) screen.Effect {
		replicas, err := report.ParseReplicas(strings.TrimSpace(text))
		if err != nil {
			return screen.Effect{Message: fmt.Sprintf("Not scaled to %q: %v.", text, err)}
		}
		title := fmt.Sprintf("Scale of %s to %s", workload, printable.Count(int(replicas), "replica"))
		return b.openWorkloadReview(title, b.startReviewedRun, func(spec reconcile.Spec) (*reconcile.Plan, error) {
			return b.options.Engine.Scale(b.ctx, spec, workloadOn(workload, members), replicas)
		})
	}
	prompt := fmt.Sprintf("Replicas of %s on %s: ", workload.Name, printable.Count(len(members), "cluster"))
	return screen.Effect{Ask: &screen.Question{Prompt: prompt, OnAnswer: open}}
}

// openWorkloadReview plans in the background, with the settings that are in force now.
func (b *backend) openWorkloadReview(
	title string, start changes.Starter, makePlan func(reconcile.Spec) (*reconcile.Plan, error),
) screen.Effect {
	plan := func() (*reconcile.Plan, error) {
		if b.options.Plan != nil {
			return makePlan(b.options.Plan.Spec())
		}
		return makePlan(b.options.Spec)
	}
	view := changes.NewWorkloadReview(title, start)
	show := func(_ *screen.State, grouped *review.Review) { view.Show(grouped) }
	return screen.Effect{Open: view, Cmd: b.loadPlan(plan, show)}
}

func workloadOn(ref inspect.Ref, members []string) reconcile.Workload {
	return reconcile.Workload{Kind: ref.GroupVersionKind, Namespace: ref.Namespace, Name: ref.Name, Members: members}
}

// planOrError returns the plan, or after an error a plan that holds nothing but that error.
func planOrError(plan *reconcile.Plan, err error) *reconcile.Plan {
	if err == nil {
		return plan
	}
	return &reconcile.Plan{
		Settled: true,
		Bundles: []string{""}, // without a bundle, the Changes view would say that there are no manifests
		Errors:  []reconcile.Problem{{Message: err.Error()}},
	}
}
