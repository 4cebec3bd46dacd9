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

// answers reads what the operator types.
type answers struct {
	reader *bufio.Reader
	prompt *output
}

func (a *app) openAnswers() (*answers, error) {
	input := os.Stdin
	if a.readsStdin() { // the manifests have used it up
		device := "/dev/tty"
		if runtime.GOOS == "windows" {
			device = "CONIN$"
		}
		var err error
		if input, err = os.Open(device); err != nil {
			return nil, errNobodyToAsk
		}
	}
	return &answers{reader: bufio.NewReader(input), prompt: a.err}, nil
}

func (a *answers) ask(ctx context.Context, question string) (string, error) {
	a.prompt.raw(question)
	typed := make(chan string, 1)
	go func() {
		line, _ := a.reader.ReadString('\n') // the end of input shows as no line
		typed <- line
	}()
	select {
	case line := <-typed:
		if line == "" {
			a.prompt.line("")
			return "", errNobodyToAsk
		}
		return strings.TrimSpace(line), nil
	case <-ctx.Done():
		a.prompt.line("")
		return "", nil // as good as a no
	}
}
