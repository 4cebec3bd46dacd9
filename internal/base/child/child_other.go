//go:build !unix

// Package child starts programs so that they cannot outlive their context.
package child

import (
	"context"
	"os/exec"
	"time"
)

// Command is exec.CommandContext that does not wait for the program's own children.
func Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.WaitDelay = time.Second
	return cmd
}
