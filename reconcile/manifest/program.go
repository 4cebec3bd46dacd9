package manifest

import (
	"bytes"
	"context"
	"errors"
	"os/exec"
	"strings"
	"time"

	"fleetdeck/internal/base/child"
	"fleetdeck/internal/base/textfile"
)

const (
	helmTimeout = 2 * time.Minute
	// maxHelmMessage is how many bytes of helm's message are kept.
	maxHelmMessage = 64 << 10
)

// runHelm returns what helm prints, held to the limits of a file. If helm fails, the error is its own message.
func runHelm(ctx context.Context, args []string, stdin []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, helmTimeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := child.Command(ctx, "helm", args...)
	cmd.Stdin = bytes.NewReader(stdin)
	cmd.Stdout = &limitedWriter{buffer: &stdout, limit: textfile.MaxSize}
	cmd.Stderr = &limitedWriter{buffer: &stderr, limit: maxHelmMessage}
	err := cmd.Run()
	_, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case stdout.Len() > textfile.MaxSize:
		return nil, errors.New("its output is larger than the limit of 64 MiB")
	case exited && ctx.Err() == nil:
		message, _, _ := strings.Cut(stderr.String(), "\nUse --debug")
		if stderr.Len() > maxHelmMessage {
			message += "…"
		}
		return nil, errors.New(strings.TrimSpace(strings.TrimPrefix(message, "Error: ")))
	case err != nil:
		return nil, errors.Join(err, ctx.Err())
	}
	return textfile.Decode(stdout.Bytes())
}

// limitedWriter keeps one byte more than limit, by which the excess shows, and discards the rest.
type limitedWriter struct {
	buffer *bytes.Buffer
	limit  int
}

func (w *limitedWriter) Write(chunk []byte) (int, error) {
	room := w.limit + 1 - w.buffer.Len()
	w.buffer.Write(chunk[:min(room, len(chunk))])
	return len(chunk), nil
}
