// Package reconcile plans how members differ from the manifests, and writes what is approved.
//
// Every rule about what may be written lives here and in the packages below. A front end
// shows a Plan, hands an Approval to Engine.Apply, and follows the Run.
package reconcile

import (
	"context"

	"fleetdeck/fleet"
	"fleetdeck/reconcile/history"
)

// Engine plans and applies on one fleet. Its methods are safe from many goroutines.
type Engine struct {
	_   [0]func() // rules out ==, so that a later release can add any field
	env *environment
}

// New returns an engine for a fleet.
func New(members *fleet.Fleet, options Options) *Engine {
	return &Engine{env: newEnvironment(members, options)}
}

// ReadOnly reports whether the engine refuses every run.
func (e *Engine) ReadOnly() bool { return e.env.options.ReadOnly }

// Plan waits until every member has been planned or has failed. The faults of
// members and bundles are in the plan; the error is that of ctx.
func (e *Engine) Plan(ctx context.Context, spec Spec) (*Plan, error) {
	live := startLive(ctx, e.env, spec, planOnce)
	defer live.Close()
	return live.awaitSettled(ctx)
}

// Watch starts a live plan. It does not wait for any file or member.
func (e *Engine) Watch(ctx context.Context, spec Spec) *Live {
	return startLive(ctx, e.env, spec, keepWatching)
}

// Apply starts a run. Ending ctx stops new writes, as Run.Abort does.
func (e *Engine) Apply(ctx context.Context, approval Approval) (*Run, error) {
	approval, err := approval.checked()
	if err != nil {
		return nil, err
	}
	return startRun(ctx, e.env, approval.OnResult, func(run *Run) { rollOut(run, approval, nil) })
}

// Converge plans a spec and applies all of it, for a caller that has approved in advance. Only
// approval's settings are used. A member that is slow to answer holds up no other: unless there are
// waves, it follows in a plan of its own. Each plan is passed to show before anything in it is written.
func (e *Engine) Converge(ctx context.Context, spec Spec, approval Approval, show func(*Plan)) (*Run, error) {
	return startRun(ctx, e.env, approval.OnResult, func(run *Run) { converge(run, spec, approval, show) })
}

// Resume checks a saved plan against the fleet. Each change that would no longer be
// exactly as saved says so in its Reason, and ends as Stale if it is approved.
func (e *Engine) Resume(ctx context.Context, saved *SavedPlan) (*Plan, error) {
	return restorePlan(ctx, e.env, saved)
}

// Undo plans the reverse of a run, from the revisions in the members or, for a scale, from the journal. The plan has no
// waves: what is broken should not wait for a soak. See History for namespaces.
func (e *Engine) Undo(ctx context.Context, id string, namespaces []string) (*Plan, error) {
	return planUndo(ctx, e.env, id, namespaces)
}

// History lists runs. namespaces are where to look for revisions on a member that does not let us look everywhere.
func (e *Engine) History(ctx context.Context, namespaces []string) (*Past, error) {
	return listRuns(ctx, e.env, namespaces)
}

// Recall returns one run. One that only the members know of has its results, but no diffs.
func (e *Engine) Recall(ctx context.Context, id string, namespaces []string) (history.Run, error) {
	return readRun(ctx, e.env, id, namespaces)
}

// Installed lists the bundles that the members hold. It reads no file. The spec, which may be empty, tells which are in
// the settings, and with Options.StateNamespaces where to look on a member that does not let us look everywhere.
func (e *Engine) Installed(ctx context.Context, spec Spec) (*Installed, error) {
	return listInstalled(ctx, e.env, spec)
}

// FollowInstalled calls report with the bundles that a member holds, and again whenever an inventory changes there. It
// returns when ctx ends. After an error, which it passes to report, it tries again. InSettings is true for the bundles in
// Options.StateNamespaces.
func (e *Engine) FollowInstalled(ctx context.Context, member *fleet.Member, report func([]InstalledBundle, error)) {
	followInstalled(ctx, e.env, member, report)
}

// Uninstall plans the removal of all that a bundle holds, from its inventories. The spec, which need not have the bundle,
// gives the waves and the other bundles, whose objects are spared. It is an error if neither it nor a member has the bundle.
func (e *Engine) Uninstall(ctx context.Context, spec Spec, request Uninstall) (*Plan, error) {
	return planUninstall(ctx, e.env, spec, request)
}

// Restart plans new pods for a workload, as `kubectl rollout restart` would. The spec, which may be empty, gives the
// waves. A member that lacks the workload is named in the notices, and it is an error if all do. The plan cannot be saved.
func (e *Engine) Restart(ctx context.Context, spec Spec, workload Workload) (*Plan, error) {
	return planRestart(ctx, e.env, spec, workload)
}

// Scale is like Restart, and plans a number of replicas. The notices say who would take that back, the
// spec's bundles included. Undo reverses its run from Options.Journal, since it leaves no revision.
func (e *Engine) Scale(ctx context.Context, spec Spec, workload Workload, replicas int32) (*Plan, error) {
	return planScale(ctx, e.env, spec, workload, replicas)
}
