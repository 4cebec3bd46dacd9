package testbed

import (
	"context"
	"io"
	"net"
	"testing"

	"fleetdeck/internal/dev/sandbox"
)

// Port relays connections to a server, and can refuse them as a server that is down does.
// Its methods are for one goroutine at a time.
type Port struct {
	Address string

	t      testing.TB
	target string
	shut   func()
}

// NewPort listens on loopback until the test ends.
func NewPort(t testing.TB, target string) *Port {
	t.Helper()
	port := &Port{Address: sandbox.FreeAddress(), t: t, target: target}
	port.Open()
	t.Cleanup(port.Shut)
	return port
}

// Shut drops every connection, and stops listening.
func (p *Port) Shut() { p.shut() }

// Open listens again after Shut.
func (p *Port) Open() {
	p.t.Helper()
	listener, err := net.Listen("tcp", p.Address)
	Check(p.t, err)
	open, dropAll := context.WithCancel(context.Background())
	p.shut = func() {
		_ = listener.Close()
		dropAll()
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(open, client, p.target)
		}
	}()
}

// relay copies both ways, until either side or ctx ends.
func relay(ctx context.Context, client net.Conn, target string) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	ctx, end := context.WithCancel(ctx)
	defer end()
	forward := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		end()
	}
	go forward(server, client)
	go forward(client, server)
	<-ctx.Done()
}
