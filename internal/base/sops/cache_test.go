package sops

import (
	"context"
	"errors"
	"strings"
	"testing"
)

func TestACallerThatHasGivenUpDoesNotFailTheNext(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	var cache Cache
	if _, err := cache.Decrypt(cancelled, "secret.yaml", []byte("text"), YAML); !errors.Is(err, context.Canceled) {
		t.Fatalf("the cancelled caller got %v", err)
	}
	_, err := cache.Decrypt(t.Context(), "secret.yaml", []byte("text"), YAML)
	if err == nil || !strings.Contains(err.Error(), "needs sops, which is not on PATH") {
		t.Fatalf("the next caller got %v, want the answer of its own attempt to run sops", err)
	}
}
