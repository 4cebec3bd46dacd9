package cli

import (
	"bufio"
	"context"
	"errors"
	"os"
	"runtime"
	"strings"
)

var errNobodyToAsk = errors.New("there is nobody to ask, and nothing was written; add --yes, with --context, -l or --all")

// ask returns the line that the operator types.
func (a *app) ask(ctx context.Context, question string) (string, error) {
	input := os.Stdin
	if a.readsStdin() { // the manifests have used it up
		device := "/dev/tty"
		if runtime.GOOS == "windows" {
			device = "CONIN$"
		}
		var err error
		if input, err = os.Open(device); err != nil {
			return "", errNobodyToAsk
		}
	}
	a.err.raw(question)
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(input).ReadString('\n') // the end of input shows as no line
		typed <- line
	}()
	select {
	case line := <-typed:
		if line == "" {
			a.err.line("")
			return "", errNobodyToAsk
		}
		return strings.TrimSpace(line), nil
	case <-ctx.Done():
		a.err.line("")
		return "", nil // as good as a no
	}
}
