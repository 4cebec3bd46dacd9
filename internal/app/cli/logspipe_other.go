//go:build !unix

package cli

import (
	"context"
	"os"
)

// stopWhenReaderGoes does nothing here, where only a write tells that a pipe is closed.
func stopWhenReaderGoes(context.Context, *os.File, func()) {}
