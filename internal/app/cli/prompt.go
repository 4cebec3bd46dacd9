package cli

import (
	"bufio"
	"context"
	"errors"
	"os"
	"runtime"
	"strings"

	"fleetdeck/internal/base/async"
)

var errNobodyToAsk = errors.New("there is nobody to ask, and nothing was written; add --yes, with --context, -l or --all")

// prompt asks the operator a question.
type prompt struct {
	stderr *output
	// stdinIsUsed is true if the manifests came from stdin, so that the answer must come from the terminal.
	stdinIsUsed bool
}

// ask returns the line that the operator types. An interrupt gives an empty answer, which counts as a no.
func (p prompt) ask(ctx context.Context, question string) (string, error) {
	input, err := p.openInput()
	if err != nil {
		return "", errNobodyToAsk
	}
	p.stderr.raw(question)
	typed := make(chan string, 1)
	go async.Guard(func() {
		line, _ := bufio.NewReader(input).ReadString('\n') // at the end of input the line is empty
		typed <- line
	})
	select {
	case line := <-typed:
		if line == "" {
			p.stderr.line("")
			return "", errNobodyToAsk
		}
		return strings.TrimSpace(line), nil
	case <-ctx.Done():
		p.stderr.line("")
		return "", nil
	}
}

func (p prompt) openInput() (*os.File, error) {
	switch {
	case !p.stdinIsUsed:
		return os.Stdin, nil
	case runtime.GOOS == "windows":
		return os.Open("CONIN$")
	}
	return os.Open("/dev/tty")
}
