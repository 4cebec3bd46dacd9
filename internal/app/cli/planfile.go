package cli

import (
	"fmt"
	"os"

	"fleetdeck/internal/base/textfile"
	"fleetdeck/reconcile"
)

// maxPlanSize is the size in bytes of the largest saved plan that is read, and so of the largest that is written.
const maxPlanSize = 256 << 20

// writePlanFile saves a plan for --out.
func writePlanFile(path string, plan *reconcile.Plan) error {
	content, err := plan.Save()
	if err != nil {
		return err
	}
	if len(content) > maxPlanSize {
		return fmt.Errorf("--out %s: the plan is larger than the limit of %d MiB; plan fewer clusters or bundles at a time",
			path, maxPlanSize>>20)
	}
	if isDeviceOrPipe(path) { // a rename would replace it
		return os.WriteFile(path, content, 0o600)
	}
	if err := textfile.Replace(path, content); err != nil {
		return fmt.Errorf("--out %s: %w", path, textfile.Cause(err))
	}
	return nil
}

func isDeviceOrPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

// readPlanFile reads a saved plan for --plan. With withStdin it also reads the manifests that were given by `-f -`.
func readPlanFile(path string, withStdin bool) (*reconcile.SavedPlan, error) {
	content, err := textfile.ReadBytes(path, maxPlanSize)
	if err == nil {
		content, err = textfile.Decode(content)
	}
	if err != nil {
		return nil, fmt.Errorf("--plan %s: %w", path, textfile.Cause(err))
	}
	saved, err := reconcile.ReadPlan(content)
	if err != nil {
		return nil, fmt.Errorf("--plan %s %w", path, err)
	}
	if withStdin {
		saved.Stdin, err = readStdin()
	}
	return saved, err
}
