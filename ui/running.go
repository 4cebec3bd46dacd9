package ui

import (
	"context"
	"errors"

	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/changes"
	"fleetdeck/ui/internal/rollout"
	"fleetdeck/ui/internal/screen"
)

type applier func(context.Context, reconcile.Approval) (*reconcile.Run, error)

// starter runs approvals through apply, and shows their progress.
func (m *model) starter(apply applier) changes.Starter {
	return func(s *screen.State, approval reconcile.Approval) screen.Effect {
		approval.Attended = true
		run, err := apply(m.ctx, approval)
		if err != nil {
			return screen.Effect{Say: "Nothing was written: " + err.Error()}
		}
		s.Run, s.Progress = run, run.Progress()
		return screen.Effect{Open: m.runView(), Cmd: screen.Pull(m.ctx, run.Next, func(s *screen.State, progress *reconcile.Progress) uint64 {
			if s.Run == run {
				s.Progress = progress
			}
			if progress.Finished {
				return 0
			}
			return progress.Revision
		})}
	}
}

func (m *model) runView() screen.Screen { return &rollout.View{Undo: m.undo} }

// undo opens the reverse of a run as a plan to approve, once that run has stopped.
func (m *model) undo(s *screen.State, id string) screen.Effect {
	review := changes.NewReview("Undo of run "+id, m.starter(m.applyReviewed))
	var running *reconcile.Run
	if s.Run != nil && s.Progress.Run == id {
		running = s.Run
	}
	if running != nil {
		running.Abort()
	}
	return screen.Effect{Open: review, Cmd: screen.Later(m.ctx, func() (*reconcile.Plan, error) {
		if running != nil {
			running.Wait()
		}
		return orErrors(m.options.Engine.Undo(m.ctx, id, m.options.StateNamespaces)), nil
	}, func(_ *screen.State, plan *reconcile.Plan) screen.Effect {
		review.Show(plan)
		return screen.Effect{}
	})}
}

// applyReviewed applies a plan that is not the live one. The settings say who is protected, so they must be readable.
func (m *model) applyReviewed(ctx context.Context, approval reconcile.Approval) (*reconcile.Run, error) {
	if why := m.state.Plan.Suspended; why != "" {
		return nil, errors.New("approvals are suspended: " + why)
	}
	return m.options.Engine.Apply(ctx, approval)
}

// resume checks the saved plan against the fleet, and shows it in place of a live one.
func (m *model) resume() tea.Cmd {
	return screen.Later(m.ctx, func() (*reconcile.Plan, error) {
		return orErrors(m.options.Engine.Resume(m.ctx, m.options.Saved)), nil
	}, func(s *screen.State, plan *reconcile.Plan) screen.Effect {
		s.Plan = plan
		s.Version++
		return screen.Effect{}
	})
}

func orErrors(plan *reconcile.Plan, err error) *reconcile.Plan {
	if err != nil {
		return &reconcile.Plan{Settled: true, Bundles: []string{""}, Errors: []reconcile.Problem{{Message: err.Error()}}}
	}
	return plan
}
