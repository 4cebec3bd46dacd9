package main

import (
	"context"
	"fmt"

	"fleetdeck/internal/dev/sandbox"
	"fleetdeck/internal/dev/tty"
)

const (
	hugeMemberCount = 10_000
	// linksPerProcess keeps each process below 10,000 open files. A link that is in use takes three.
	linksPerProcess = 2500
)

// matrixKeys move through the matrix of servers without CRDs, whose first rows are Binding and ComponentStatus.
var matrixKeys = []keySequence{
	{title: "next and previous row", timed: []keyStep{{key: "j", shows: "ComponentStatus on"}, {key: "k", shows: "Binding on"}}},
	{title: "last and first row", timed: []keyStep{{key: "G", shows: "storage"}, {key: "g", shows: "Binding on"}}},
	{
		title:  "type a filter",
		before: []keyStep{{key: "/", shows: "accept"}, {key: "de", shows: "/de"}},
		timed:  []keyStep{{key: "p", shows: "dep" + cursorStart}, {key: backspace, shows: "de" + cursorStart}},
		after:  []keyStep{{key: "esc", shows: "Binding"}},
	},
}

// measureTenThousand measures how soon the matrix has 10,000 members ready, what it uses from then on, and its keys.
func measureTenThousand(env *environment) error {
	var contexts []sandbox.Context
	for len(contexts) < hugeMemberCount {
		links, err := startLinkProcess(env, linksPerProcess)
		if err != nil {
			return err
		}
		defer links.stop()
		for _, address := range links.addresses {
			name := fmt.Sprintf("member-%04d", len(contexts))
			contexts = append(contexts, sandbox.Context{Name: name, Address: address, User: timedUser})
		}
	}
	kubeconfig := env.writeFile("ten-thousand.kubeconfig", string(env.Kubeconfig(contexts...)))
	matrix := dashboardRun{
		title:        "dashboard, 10,000 members, with the matrix; the targets are 90 s, 1,500 MB and 16 ms for a key",
		cmd:          env.command(env.fleetdeckPath, "--kubeconfig", kubeconfig),
		viewKey:      kindsKey,
		goals:        []string{"Clusters 10000/10000"},
		measuresIdle: true,
		then:         measureMatrixKeys,
	}
	_, err := matrix.measure(env.ctx)
	return err
}

func measureMatrixKeys(ctx context.Context, terminal *tty.Terminal) error {
	if err := measureKeys(ctx, terminal, matrixKeys); err != nil {
		return err
	}
	fmt.Printf("  peak %d MB after the keys\n", peakMemory(terminal.Cmd.Process.Pid)>>20)
	return nil
}
