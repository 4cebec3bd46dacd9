package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/textfile"
	"fleetdeck/reconcile"
)

// savePlan replaces the file in one step, so that there is never half a plan.
func savePlan(path string, plan *reconcile.Plan) error {
	content, err := plan.Save()
	if err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return os.WriteFile(path, content, 0o600)
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".plan-*.tmp")
	if err == nil {
		defer func() { _ = os.Remove(file.Name()) }() // gone already if all went well
		_, err = file.Write(content)
		if err = errors.Join(err, file.Close()); err == nil {
			err = os.Rename(file.Name(), path)
		}
	}
	if err != nil {
		return fmt.Errorf("--out %s: %w", path, textfile.Cause(err))
	}
	return nil
}

// openSaved reads a saved plan, and connects to its members only.
func (a *app) openSaved(ctx context.Context, path string, live bool) (*reconcile.SavedPlan, *fleet.Fleet, error) {
	content, err := os.ReadFile(path)
	if err == nil {
		content, err = textfile.Decode(content)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("--plan %s: %w", path, textfile.Cause(err))
	}
	saved, err := reconcile.ReadPlan(content)
	if err != nil {
		return nil, nil, fmt.Errorf("--plan %s %w", path, err)
	}
	if a.readsStdin() {
		if saved.Stdin, err = textfile.ReadAll(os.Stdin); err != nil {
			return nil, nil, fmt.Errorf("stdin: %w", err)
		}
	}
	options, err := a.fleetOptions()
	if options.Live = live; err == nil && options.Select.IsZero() {
		options.Select, err = fleet.NewSelector(saved.Members(), "")
	}
	if err != nil {
		return nil, nil, err
	}
	members, err := openFleet(ctx, options)
	return saved, members, err
}

func (a *applying) applySaved(ctx context.Context, path string) error {
	saved, members, err := a.openSaved(ctx, path, false)
	if err != nil {
		return err
	}
	defer members.Close()
	engine := a.engine(members)
	plan, err := engine.Resume(ctx, saved)
	if err != nil {
		return err
	}
	return a.approve(ctx, engine, plan)
}
