package reconcile

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"fleetdeck/internal/base/child"
	"fleetdeck/reconcile/history"
)

// record journals an approval before any of it is written.
func (r *Run) record(approval Approval) error {
	entry := history.Run{}
	for _, c := range approval.Changes {
		change := history.Change{Action: string(c.Action), Bundle: c.Bundle, Object: history.Object(c.Ref), Members: c.Members, Reason: c.Reason}
		if c.Needs != 0 && c.Needs&^approval.Allow == 0 {
			change.Action = string(c.Held)
		}
		for _, field := range c.Fields {
			change.Fields = append(change.Fields, history.Field(field))
		}
		if c.Action == Create && len(c.Members) > 0 {
			_, change.Manifest = c.YAML(c.Members[0])
		}
		entry.Changes = append(entry.Changes, change)
		r.head.Members = append(r.head.Members, c.Members...)
		if c.Bundle != "" && len(c.steps) > 0 {
			r.head.Bundles, r.head.Namespaces = addMissing(r.head.Bundles, c.Bundle), addMissing(r.head.Namespaces, c.steps[0].unit.bundle.stateNamespace())
		}
	}
	slices.Sort(r.head.Members)
	slices.Sort(r.head.Bundles)
	if r.head.Members = slices.Compact(r.head.Members); len(entry.Changes) == 0 {
		return nil
	}
	r.head.Commit, r.head.Undoes = approval.Plan.commit(), approval.Plan.undoes
	changes := entry.Changes
	entry, entry.Changes = r.head, changes
	return r.journal(entry)
}

func (r *Run) journal(entry history.Run) error {
	if r.engine.options.Journal == "" {
		return nil
	}
	if err := r.engine.options.Journal.Append(entry); err != nil {
		r.unjournalled.Store(true)
		return fmt.Errorf("the journal cannot be written: %w", err)
	}
	return nil
}

// recordResult stops the run if its record cannot be kept.
func (r *Run) recordResult(result Result) {
	if r.unjournalled.Load() {
		return
	}
	recorded := history.Result{Member: result.Member, Action: string(result.Action), Object: history.Object(result.Ref), Outcome: string(result.Outcome), Message: result.Message}
	if err := r.journal(history.Run{ID: r.id, Results: []history.Result{recorded}}); err != nil {
		r.report(Problem{Message: err.Error()})
		r.Abort()
	}
}

func (r *Run) recordEnd() {
	if len(r.head.Members) == 0 || r.unjournalled.Load() {
		return
	}
	progress := *r.Progress()
	progress.Finished = true
	switch {
	case progress.Succeeded():
		r.head.Outcome = "done"
	case progress.Halted != "":
		r.head.Outcome = "halted"
	case r.ctx.Err() != nil:
		r.head.Outcome = "aborted"
	default:
		r.head.Outcome = "failed"
	}
	for _, problem := range progress.Errors {
		r.head.Errors = append(r.head.Errors, problem.String())
	}
	r.report(problems("", r.journal(r.head))...)
}

// commit returns the git commit of the plan's manifests, if they have one.
func (p *Plan) commit() string {
	if p.fixedCommit != nil {
		return *p.fixedCommit
	}
	var commits []string
	asked := map[*Bundle]bool{}
	for _, u := range p.units {
		if source := u.bundle.Manifests; !asked[u.bundle] {
			paths := slices.Concat(source.Paths, source.Kustomizations)
			if asked[u.bundle] = true; source.Chart != nil && source.Chart.Path != "" {
				paths = append(paths, source.Chart.Path)
			}
			if len(paths) > 0 {
				commits = addMissing(commits, gitCommit(paths[0]))
			}
		}
	}
	return sentence(" ", commits...)
}

func gitCommit(path string) string {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	folder, part := path, "."
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		folder, part = filepath.Dir(path), filepath.Base(path)
	}
	git := func(args ...string) string {
		cmd := child.Command(ctx, "git", append([]string{"-c", "core.fsmonitor=false", "--no-optional-locks", "--literal-pathspecs"}, args...)...)
		cmd.Dir = folder
		output, _ := cmd.Output() // no git, or no repository, means no commit
		return strings.TrimSpace(string(output))
	}
	commit := git("rev-parse", "--verify", "--quiet", "HEAD")
	if commit != "" && git("status", "--porcelain", "--", part) != "" {
		commit += "-dirty"
	}
	return commit
}
