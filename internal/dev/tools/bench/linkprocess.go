package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"

	"fleetdeck/internal/dev/sandbox"
)

// linksMode, as the first argument, has this program serve links for another run of it.
const linksMode = "-serve-links"

// linkProcess serves the links of some members, for which one process may not open enough files.
type linkProcess struct {
	addresses []string
	cmd       *exec.Cmd
	// input ends the process when it is closed, and so also when this one dies.
	input io.Closer
}

func startLinkProcess(env *environment, count int) (*linkProcess, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p := &linkProcess{cmd: env.command(self, linksMode, strconv.Itoa(count))}
	for _, server := range env.servers {
		p.cmd.Args = append(p.cmd.Args, server.Address)
	}
	p.cmd.Stderr = os.Stderr
	p.input, err = p.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	for lines := bufio.NewScanner(output); lines.Scan(); {
		p.addresses = append(p.addresses, lines.Text())
		if len(p.addresses) == count {
			return p, nil
		}
	}
	p.stop()
	return nil, fmt.Errorf("only %d of %d links could be opened; raise `ulimit -n`", len(p.addresses), count)
}

func (p *linkProcess) stop() {
	_ = p.input.Close()
	_ = p.cmd.Wait() // it has printed any error itself
}

// serveLinks is the other process. It prints the address of each link, and serves until its input ends.
func serveLinks(countText string, servers []string) error {
	count, err := strconv.Atoi(countText)
	if err != nil {
		return err
	}
	for i := range count {
		link, err := sandbox.NewLink(servers[i%len(servers)], roundTrip)
		if err != nil {
			return err
		}
		fmt.Println(link.Address)
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}
